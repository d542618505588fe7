/* Builds each zone's servers and limits, and the local records, from the settings that have been
 * read. The two build functions return 0, -ENOMEM, or -EINVAL with config->error set. */
#pragma once

#include "config/scope.h"

/* Whether a flag, or any file that has been read so far, names servers for exactly this zone.
 * Servers of an enclosing zone do not count. */
bool nd_zones_have_servers(const struct nd_config *config, const struct nd_name *zone);

/* Whether --upstream or --forward names servers for exactly this zone. */
bool nd_zones_set_by_flags(const struct nd_config *config, const struct nd_name *zone);

/* Returns the first server that was named for a zone of config->zones, or NULL if the zone has no
 * servers of its own. *is_given is true if a flag or a settings file names the server for that
 * zone, and false if it comes from resolv.conf, the kube-dns ConfigMap or cluster-dns. */
const struct nd_value *nd_zones_first_named(const struct nd_config *config,
                                            const struct nd_zone_options *zone, bool *is_given);

/* Fills config->zones. config->listen must be set first. An unusable entry of config->servers is
 * skipped with a warning. */
int nd_zones_build(struct nd_config *config);

/* Adds the settings `record` and `local-zone` to config->records, which already holds the records
 * of the hosts files, and makes the table ready for lookups. config->zones must be built first. */
int nd_local_build(struct nd_config *config);
