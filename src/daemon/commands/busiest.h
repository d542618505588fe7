/* The most frequent of a stream of short keys, in fixed memory. All zeroes is empty.
 *
 * A newcomer takes the place of the lightest of a few rows, and inherits its weight (the
 * Space-Saving algorithm). So a busy key stays, and is reported with only what it surely had. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "util/hash.h"

#define ND_BUSIEST_ROWS 2048

struct nd_busy_row {
    uint64_t weight;
    uint32_t hash, queries;
    uint32_t misses, nxdomain, errors, steps, max_us; /* the caller's, and zero in a new row */
    uint8_t key[255];
};

struct nd_busiest {
    struct nd_busy_row rows[ND_BUSIEST_ROWS];
};

/* Returns the key's row. */
struct nd_busy_row *nd_busiest_add(struct nd_busiest *table, const struct nd_secret *secret,
                                   const void *key, size_t len, uint32_t queries);

/* Returns the key's row, or NULL if it has none. */
struct nd_busy_row *nd_busiest_find(struct nd_busiest *table, const struct nd_secret *secret,
                                    const void *key, size_t len);

/* Fills `out` with the rows that have most queries, in order, and returns how many. */
size_t nd_busiest_rank(const struct nd_busiest *table, const struct nd_busy_row **out, size_t most);
