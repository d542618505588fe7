#include "resolver/overrides.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "util/macro.h"
#include "util/timers.h"

/* A name in wire form ends with a zero byte, so comparing the length of one name is enough. While
 * any override is set, every hit searches the table, and most steps end at the first byte. */
static int compare(const struct nd_override *row, enum nd_override_kind kind, const uint8_t *name)
{
    if (row->name.wire[0] != name[0])
        return row->name.wire[0] - name[0];
    return memcmp(row->name.wire, name, nd_name_len(name)) ?: (int)row->kind - (int)kind;
}

/* Returns the index at which the override is, or would be inserted. */
static size_t place_of(const struct nd_overrides *table, enum nd_override_kind kind,
                       const uint8_t *name)
{
    size_t low = 0, high = table->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (compare(&table->rows[middle], kind, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct nd_override *nd_overrides_get(const struct nd_overrides *table,
                                           enum nd_override_kind kind, const uint8_t *name)
{
    size_t at = place_of(table, kind, name);
    return at < table->count && compare(&table->rows[at], kind, name) == 0 ? &table->rows[at]
                                                                           : NULL;
}

static int make_room(struct nd_overrides *table, size_t at)
{
    if (table->count == ND_OVERRIDES_MAX)
        return -ENOSPC;
    struct nd_override *rows = reallocarray(table->rows, table->count + 1, sizeof(*rows));
    if (!rows)
        return -ENOMEM;

    memmove(&rows[at + 1], &rows[at], (table->count++ - at) * sizeof(*rows));
    table->rows = rows;
    return 0;
}

int nd_overrides_put(struct nd_overrides *table, const struct nd_override *override)
{
    const uint8_t *name = override->name.wire;
    size_t at = place_of(table, override->kind, name);
    int ret = nd_overrides_get(table, override->kind, name) ? 0 : make_room(table, at);
    if (ret < 0)
        return ret;

    table->rows[at] = *override;
    table->changes++;
    return 0;
}

void nd_overrides_remove(struct nd_overrides *table, const struct nd_override *row)
{
    size_t at = row - table->rows;
    memmove(&table->rows[at], &table->rows[at + 1], (--table->count - at) * sizeof(*row));
    table->changes++;
}

void nd_overrides_deinit(struct nd_overrides *table)
{
    free(ND_MOVE(table->rows));
    table->count = 0;
}

const struct nd_override *nd_overrides_block_over(const struct nd_overrides *table,
                                                  const uint8_t *name)
{
    for (; *name; name += 1 + *name) {
        const struct nd_override *block = nd_overrides_get(table, ND_BLOCK, name);
        if (block)
            return block;
    }
    return NULL;
}

const struct nd_override *nd_overrides_next_to_end(const struct nd_overrides *table)
{
    const struct nd_override *next = NULL;
    for (size_t i = 0; i < table->count; i++)
        if (table->rows[i].ends_ms < (next ? next->ends_ms : ND_NEVER))
            next = &table->rows[i];
    return next;
}

static bool may_lead_to_addresses(uint16_t type)
{
    return type == ND_TYPE_A || type == ND_TYPE_AAAA || type == ND_TYPE_CNAME ||
           type == ND_TYPE_SVCB || type == ND_TYPE_HTTPS || type == ND_TYPE_ANY;
}

/* A pinned name exists even in a blocked domain, so there it gets "no data" for other types instead
 * of NXDOMAIN. Questions in class CH are about the server and not about a domain, so they are never
 * overridden. */
const struct nd_override *nd_overrides_find(const struct nd_overrides *table,
                                            const struct nd_key *key)
{
    if (!table->count || nd_key_class(key) == ND_CLASS_CH)
        return NULL;

    const struct nd_override *block = nd_overrides_block_over(table, key->question);
    const struct nd_override *pin = nd_overrides_get(table, ND_PIN, key->question);
    return pin && (block || may_lead_to_addresses(nd_key_type(key))) ? pin : block;
}

/* A question of type CNAME is answered by the first alias alone, so an override of the alias's
 * target does not apply. */
const struct nd_override *nd_overrides_find_on_chain(const struct nd_overrides *table,
                                                     const struct nd_answer *answer,
                                                     struct nd_chain *chain)
{
    nd_chain_start(chain, answer);
    const struct nd_override *found = nd_overrides_find(table, &chain->key);
    while (!found && nd_key_type(&chain->key) != ND_TYPE_CNAME && nd_chain_step(chain, answer))
        found = nd_overrides_find(table, &chain->key);
    return found;
}
