/* The set of names near the top of a cluster's domain that are known to exist, or to have a record
 * below them. Such a name cannot be a witness. The set is a Bloom filter, so it may hold a name by
 * mistake, which only means that some denials are refreshed one by one. A name is forgotten one to
 * two hours after it was last noted. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "util/hash.h"

#define ND_KNOWN_BITS (1 << 19) /* with 20,000 names, 1 lookup in 200 is a false positive */

/* Set the secret, and zero the rest. */
struct nd_known {
    struct nd_secret secret;
    uint64_t generation;
    uint8_t bits[2][ND_KNOWN_BITS / 8]; /* one filter for even generations and one for odd */
};

/* In the functions below, `name` is `domain` or lies below it. */

/* Records that `name` exists, and with it its ancestors below `domain`. */
void nd_known_note(struct nd_known *known, const uint8_t *name, const uint8_t *domain,
                   uint64_t now_ms);

bool nd_known_has(const struct nd_known *known, const uint8_t *name);

/* Returns the shortest ancestor of `name` that could be its witness, as a pointer into `name`, or
 * NULL. */
const uint8_t *nd_known_find_witness(const struct nd_known *known, const uint8_t *name,
                                     const uint8_t *domain);
