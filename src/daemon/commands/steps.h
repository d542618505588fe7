/* Recognises the steps of a pod's search walk by their form: NAME.NAMESPACE.svc.DOMAIN,
 * NAME.svc.DOMAIN and NAME.DOMAIN. */
#pragma once

#include "config/config.h"
#include "wire/name.h"

#define ND_ROOT_NAME ((const uint8_t *)"")

/* Returns the cluster's domain: the name of the first zone with `kubernetes = true`, or else
 * cluster.local. The name belongs to `config`. */
const uint8_t *nd_cluster_domain(const struct nd_config *config);

/* For each suffix of the search list, the number of bytes of a name that come before it, or 0 if
 * the name does not have that suffix. The form alone does not say which suffix a resolver added, if
 * any: web.prod.svc.cluster.local may stand for `web`, for `web.prod`, or for itself. */
struct nd_stems {
    size_t before_namespace, before_svc, before_domain;
};

struct nd_stems nd_stems_of(const uint8_t *name, const uint8_t *domain);

/* Fills `out` with the names that a resolver may ask for next if it added a suffix to make `name`,
 * and returns how many there are. The last of them has no suffix. Each is shorter than `name`. */
#define ND_NEXT_STEPS_MAX 3
size_t nd_next_steps(const uint8_t *name, const uint8_t *domain,
                     struct nd_name out[static ND_NEXT_STEPS_MAX]);
