#include "daemon/commands/busiest.h"

#include <stdbool.h>
#include <string.h>

#define WAYS 8

/* Returns the row that has this hash, or else the row with the least weight in the set for this
 * hash. */
static struct nd_busy_row *place(struct nd_busiest *table, uint64_t full_hash)
{
    uint32_t hash = full_hash >> 32;
    struct nd_busy_row *set = &table->rows[full_hash % (ND_BUSIEST_ROWS / WAYS) * WAYS], *row = set;

    for (size_t way = 0; way < WAYS && row->hash != hash; way++)
        if (set[way].hash == hash || set[way].weight < row->weight)
            row = &set[way];
    return row;
}

static bool holds(const struct nd_busy_row *row, uint64_t full_hash, const void *key, size_t len)
{
    return row->hash == full_hash >> 32 && memcmp(row->key, key, len) == 0;
}

struct nd_busy_row *nd_busiest_add(struct nd_busiest *table, const struct nd_secret *secret,
                                   const void *key, size_t len, uint32_t queries)
{
    uint64_t hash = nd_hash(secret, key, len);
    struct nd_busy_row *row = place(table, hash);

    if (!holds(row, hash, key, len)) {
        *row = (struct nd_busy_row){ .weight = row->weight, .hash = hash >> 32 };
        memcpy(row->key, key, len);
    }
    row->weight += queries;
    row->queries += queries;
    return row;
}

struct nd_busy_row *nd_busiest_find(struct nd_busiest *table, const struct nd_secret *secret,
                                    const void *key, size_t len)
{
    uint64_t hash = nd_hash(secret, key, len);
    struct nd_busy_row *row = place(table, hash);
    return holds(row, hash, key, len) ? row : NULL;
}

size_t nd_busiest_rank(const struct nd_busiest *table, const struct nd_busy_row **out, size_t most)
{
    size_t count = 0;
    for (const struct nd_busy_row *row = table->rows; row < table->rows + ND_BUSIEST_ROWS; row++) {
        if (!row->queries || (count == most && row->queries <= out[most - 1]->queries))
            continue;

        size_t at = count < most ? count++ : most - 1;
        for (; at > 0 && out[at - 1]->queries < row->queries; at--)
            out[at] = out[at - 1];
        out[at] = row;
    }
    return count;
}
