/* Dropping many entries without holding up queries: a purge hides its entries at once, and then
 * removes them a few at a time. */
#include <errno.h>
#include <stdlib.h>

#include "resolver/internal.h"

#define PURGE_STEP 1024

struct purge {
    struct nd_list link;
    struct nd_suffixes doomed;
    size_t cursor;
};

static bool spares(void *ctx, struct nd_entry *entry)
{
    const struct purge *purge = ctx;
    return !nd_suffixes_find(&purge->doomed, entry->answer.body);
}

static void end_purge(struct purge *purge)
{
    nd_list_remove(&purge->link);
    free(purge->doomed.rows);
    free(purge);
}

int nd_purge_start(struct nd_resolver *r, struct nd_suffixes *doomed)
{
    bool needed = false;
    for (size_t i = 0; i < doomed->count; i++)
        needed |= doomed->rows[i].value != NULL;

    struct purge *purge = needed ? calloc(1, sizeof(*purge)) : NULL;
    if (!purge) {
        free(doomed->rows);
        return needed ? -ENOMEM : 0;
    }
    purge->doomed = *doomed;
    nd_suffixes_sort(&purge->doomed);
    nd_list_append(&r->purges, &purge->link);
    return 0;
}

bool nd_purge_covers(const struct nd_resolver *r, struct nd_entry *entry)
{
    ND_LIST_FOR_EACH (struct purge, purge, &r->purges, link)
        if (!spares(purge, entry))
            return true;
    return false;
}

void nd_purge_step(struct nd_resolver *r)
{
    struct purge *purge = ND_LIST_FIRST(&r->purges, struct purge, link);
    if (purge && !nd_cache_walk(r->cache, &purge->cursor, PURGE_STEP, spares, purge))
        end_purge(purge);
}

void nd_purges_free(struct nd_resolver *r)
{
    ND_LIST_FOR_EACH (struct purge, purge, &r->purges, link)
        end_purge(purge);
}
