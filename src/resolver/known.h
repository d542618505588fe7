/* The names near the top of a cluster's domain that are known to exist, or to have a record below
 * them. None of them may be a witness. It is a Bloom filter, so it may know a name by mistake,
 * which only costs a witness. A name is forgotten one to two hours after it was last noted. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "util/hash.h"

#define ND_KNOWN_BITS (1 << 19) /* 20,000 names make one mistake in 200 */

/* Set the secret, and zero the rest. */
struct nd_known {
    struct nd_secret secret;
    uint64_t generation;
    uint8_t bits[2][ND_KNOWN_BITS / 8]; /* of even and odd generations */
};

/* In the functions below, `name` is `domain` or lies below it. */

void nd_known_note(struct nd_known *known, const uint8_t *name, const uint8_t *domain,
                   uint64_t now_ms);

bool nd_known_has(const struct nd_known *known, const uint8_t *name);

/* Returns the shortest ancestor that could be the name's witness, as a suffix of `name`, or NULL.
 */
const uint8_t *nd_known_find_witness(const struct nd_known *known, const uint8_t *name,
                                     const uint8_t *domain);
