/* Works out each zone's servers and limits from upstream, forward and the zone sections. */
#pragma once

#include "config/resolv_conf.h"
#include "config/scope.h"

/* Whether the settings name servers for this very zone. */
bool nd_zones_have_servers(const struct nd_scopes *scopes, const struct nd_name *zone);

/* Fills config->zones, once config->listen is set. resolv_conf gives the root's servers unless the
 * settings do. Returns 0, -ENOMEM, or -EINVAL with *error filled in. */
int nd_zones_build(struct nd_config *config, const struct nd_scopes *scopes,
                   const struct nd_resolv_conf *resolv_conf, struct nd_config_error *error);
