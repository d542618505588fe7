/* The most frequent of a stream of short keys, in fixed memory. All zeroes is empty.
 *
 * A newcomer takes the place of the lightest of a few rows, and inherits its weight (the
 * Space-Saving algorithm). So a busy key stays, and is reported with only what it surely had. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "util/hash.h"

#define ND_BUSIEST_ROWS 1024

struct nd_busy_row {
    uint64_t weight;
    uint32_t hash, queries, misses, max_us;
    uint8_t key[255];
};

struct nd_busiest {
    struct nd_busy_row rows[ND_BUSIEST_ROWS];
};

/* Returns the key's row. */
struct nd_busy_row *nd_busiest_add(struct nd_busiest *table, const struct nd_secret *secret,
                                   const void *key, size_t len, uint32_t queries);

/* Fills `out` with the rows that have most queries, in order, and returns how many. */
size_t nd_busiest_rank(const struct nd_busiest *table, const struct nd_busy_row **out, size_t most);
