/* Keeps the listener's sockets in step with the `listen` setting. `except` may be NULL. */
#pragma once

#include <jansson.h>

#include "config/config.h"

struct nd_daemon;

/* Listens on those addresses of config that `except` lacks: on all of them, or on none. Returns 0,
 * or a negative errno with *error filled in. */
int nd_addresses_add(struct nd_daemon *daemon, const struct nd_config *config,
                     const struct nd_config *except, struct nd_config_error *error);

/* Also closes every other socket that `except` does not name. */
void nd_addresses_remove(struct nd_daemon *daemon, const struct nd_config *config,
                         const struct nd_config *except);

bool nd_addresses_include(const struct nd_config *config, const union nd_addr *addr);

json_t *nd_addresses_json(const struct nd_config *config);
