/* Works out what follows from the sources: each zone's servers and limits, and the local records.
 * The builders return 0, -ENOMEM, or -EINVAL with config->error set. */
#pragma once

#include "config/scope.h"

/* Whether any source that has been read, or a flag, names servers for this very zone. */
bool nd_zones_have_servers(const struct nd_config *config, const struct nd_name *zone);
bool nd_zones_set_by_flags(const struct nd_config *config, const struct nd_name *zone);

/* Returns the first server that was named for a zone of config->zones, or NULL if it has none of
 * its own. *is_given says whether the settings name it for that zone. */
const struct nd_value *nd_zones_first_named(const struct nd_config *config,
                                            const struct nd_zone_options *zone, bool *is_given);

/* Fills config->zones, once config->listen is set. What is wrong in config->servers is skipped with
 * a warning. */
int nd_zones_build(struct nd_config *config);

/* Adds to config->records, which holds those of the hosts files, and finishes the table. Needs
 * config->zones. */
int nd_local_build(struct nd_config *config);
