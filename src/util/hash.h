/* A hash with a secret key, so that clients cannot construct names that collide in a table. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct nd_secret {
    uint64_t k0, k1;
};

/* SipHash-1-3. */
uint64_t nd_hash(const struct nd_secret *secret, const void *data, size_t len);
