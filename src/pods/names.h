/* Which pod has which address. neardns-node writes this list to a file, and the daemon reads it.
 *
 * Each line is "ADDRESS NAMESPACE/NAME". Two releases overlap in a rollout, so the reader skips a
 * line that it does not understand. */
#pragma once

#include "util/addr.h"

#define ND_POD_NAMES_PARENT "/run/neardns"
#define ND_POD_NAMES_DIR ND_POD_NAMES_PARENT "/pods"
#define ND_POD_NAMES_FILE "names"

/* neardns-node rewrites the file every REWRITE_S seconds, even if nothing has changed. The daemon
 * ignores a file that is older than TRUSTED_S, because its writer has stopped and its addresses may
 * have gone to other pods. */
#define ND_POD_NAMES_REWRITE_S 5
#define ND_POD_NAMES_TRUSTED_S 30

/* Kubernetes allows 63 characters for a namespace and 253 for a name. */
#define ND_POD_NAME_MAX (63 + 1 + 253)
#define ND_POD_ADDRESSES_MAX 4096
#define ND_POD_NAMES_MAX_BYTES (ND_POD_ADDRESSES_MAX * (INET6_ADDRSTRLEN + ND_POD_NAME_MAX + 1))

/* All zeroes is an empty table. */
struct nd_pod_names {
    size_t count; /* of addresses */
    struct nd_pod_slot *slots;
    unsigned slot_bits;
    char *text;
};

/* Whether the text is NAMESPACE/NAME, made only of letters, digits, dots, hyphens and underscores.
 * Such a name needs no escaping on a terminal or in JSON. */
bool nd_pod_name_is_valid(const char *name);

/* Builds a table from the file's bytes. Returns 0 or -ENOMEM. */
int nd_pod_names_parse(const char *bytes, size_t len, struct nd_pod_names *out);

/* Leaves the table empty. */
void nd_pod_names_deinit(struct nd_pod_names *names);

/* Returns NAMESPACE/NAME, or NULL if the address has no name. The port is ignored. The daemon
 * replaces its table between callbacks of the event loop, so copy the name if it must outlast the
 * current callback. */
const char *nd_pod_names_find(const struct nd_pod_names *names, const union nd_addr *addr);

/* Whether every address in `names` has the same name in `other`. */
bool nd_pod_names_within(const struct nd_pod_names *names, const struct nd_pod_names *other);
