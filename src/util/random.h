/* A stream of random numbers. It is unpredictable if its seed is secret, and repeatable if its seed
 * is known, as in tests. */
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#include "util/hash.h"

/* Gets up to 256 random bytes from the kernel, for a seed or a key. Aborts on failure, because the
 * daemon cannot run safely without them. */
static inline void nd_random_fill(void *bytes, size_t len)
{
    if (getentropy(bytes, len) < 0)
        abort();
}

struct nd_random {
    struct nd_secret secret;
    uint64_t drawn;
};

static inline uint64_t nd_random_next(struct nd_random *random)
{
    random->drawn++;
    return nd_hash(&random->secret, &random->drawn, sizeof(random->drawn));
}

/* From 0 to bound - 1. */
static inline uint32_t nd_random_below(struct nd_random *random, uint32_t bound)
{
    return (nd_random_next(random) >> 32) * bound >> 32;
}
