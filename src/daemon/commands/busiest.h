/* Finds the most frequent keys in a stream of short keys, such as names or addresses, in fixed
 * memory. A table of all zeroes is empty.
 *
 * Each key can live in one small set of rows. A new key replaces the row of that set with the least
 * weight, and inherits the weight (the Space-Saving algorithm), so a busy key is not pushed out by
 * many rare keys. `queries` is not inherited, so a reported count may be too low but is never too
 * high. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "util/hash.h"

#define ND_BUSIEST_ROWS 2048

struct nd_busy_row {
    uint64_t weight;
    uint32_t hash, queries;
    uint32_t misses, nxdomain, errors, steps, max_us; /* kept by the caller; 0 in a new row */
    uint8_t key[255];
};

struct nd_busiest {
    struct nd_busy_row rows[ND_BUSIEST_ROWS];
};

/* Counts queries for the key, and returns its row. */
struct nd_busy_row *nd_busiest_add(struct nd_busiest *table, const struct nd_secret *secret,
                                   const void *key, size_t len, uint32_t queries);

/* Returns the key's row, or NULL if it has none. */
struct nd_busy_row *nd_busiest_find(struct nd_busiest *table, const struct nd_secret *secret,
                                    const void *key, size_t len);

/* Fills `out` with the rows that have the most queries, busiest first, and returns how many it
 * filled. */
size_t nd_busiest_rank(const struct nd_busiest *table, const struct nd_busy_row **out, size_t most);
