#include "resolver/purge.h"

#include <errno.h>
#include <stdlib.h>

#include "resolver/local.h"

#define PURGE_STEP 1024

void nd_purges_init(struct nd_purges *purges, struct nd_cache *cache)
{
    purges->cache = cache;
    nd_list_init(&purges->running);
    nd_list_init(&purges->held);
    nd_list_init(&purges->local.link);
    nd_list_init(&purges->revision.link);
    nd_list_init(&purges->overridden.link);
}

static bool covers_question(const struct nd_purge *purge, const struct nd_key *key)
{
    switch (purge->kind) {
    case ND_PURGE_FLUSHED:
        return nd_selection_has(&purge->flushed.names, key->question);
    case ND_PURGE_MOVED:
        return nd_suffixes_find(&purge->moved, nd_deciding_name(key->question));
    case ND_PURGE_OVERRIDDEN:
        return nd_overrides_find(purge->overridden.table, key);
    default:
        return nd_local_covers(purge->local.records, key,
                               nd_zones_find(purge->local.zones, key->question)->options.name.wire);
    }
}

static bool covers(const struct nd_purge *purge, const struct nd_answer *answer)
{
    if (purge->kind == ND_PURGE_REVISION)
        return purge->revision.drops(purge->revision.ctx, answer);

    struct nd_chain chain;
    nd_chain_start(&chain, answer);
    do {
        if (covers_question(purge, &chain.key))
            return true;
    } while (purge->kind != ND_PURGE_OVERRIDDEN && nd_chain_step(&chain, answer));
    return false;
}

static int start(struct nd_purges *purges, struct nd_purge plan)
{
    struct nd_purge *purge = malloc(sizeof(*purge));
    if (!purge)
        return -ENOMEM;
    *purge = plan;
    nd_list_append(&purges->running, &purge->link);
    return 0;
}

static void end(struct nd_purge *purge)
{
    nd_list_remove(&purge->link);
    if (purge->kind == ND_PURGE_FLUSHED && purge->flushed.done)
        purge->flushed.done(purge->flushed.ctx, purge->dropped);
    if (purge->kind == ND_PURGE_MOVED)
        free(purge->moved.rows);
    if (purge->kind == ND_PURGE_FLUSHED || purge->kind == ND_PURGE_MOVED)
        free(purge);
}

int nd_purges_flush(struct nd_purges *purges, const struct nd_selection *names,
                    nd_resolver_flushed_fn *done, void *ctx)
{
    return start(purges,
                 (struct nd_purge){ .kind = ND_PURGE_FLUSHED, .flushed = { *names, done, ctx } });
}

int nd_purges_drop_moved(struct nd_purges *purges, struct nd_suffixes *moved)
{
    bool needed = false;
    for (size_t i = 0; i < moved->count; i++)
        needed |= moved->rows[i].value != NULL;

    int ret =
        needed ? start(purges, (struct nd_purge){ .kind = ND_PURGE_MOVED, .moved = *moved }) : 0;
    if (!needed || ret < 0)
        free(moved->rows);
    return ret;
}

void nd_purges_drop_local(struct nd_purges *purges, const struct nd_records *records,
                          const struct nd_zones *zones)
{
    nd_list_remove(&purges->local.link);
    if (!records->count)
        return;
    purges->local = (struct nd_purge){ .kind = ND_PURGE_LOCAL, .local = { records, zones } };
    nd_list_append(&purges->running, &purges->local.link);
}

bool nd_purge_is_local(const struct nd_records *records, const struct nd_zones *zones,
                       const struct nd_answer *answer)
{
    return covers(&(struct nd_purge){ .kind = ND_PURGE_LOCAL, .local = { records, zones } },
                  answer);
}

void nd_purges_drop_overridden(struct nd_purges *purges, const struct nd_overrides *table,
                               const struct nd_resolver_io *io)
{
    nd_list_remove(&purges->overridden.link);
    if (!table->count || !nd_cache_usage(purges->cache).entries)
        return;
    purges->overridden =
        (struct nd_purge){ .kind = ND_PURGE_OVERRIDDEN, .overridden = { table, io } };
    nd_list_append(&purges->running, &purges->overridden.link);
}

void nd_purges_revise(struct nd_purges *purges, struct nd_revision revision)
{
    nd_list_remove(&purges->revision.link);
    purges->revision = (struct nd_purge){ .kind = ND_PURGE_REVISION, .revision = revision };
    nd_list_append(&purges->running, &purges->revision.link);
}

void nd_purges_hold(struct nd_purges *purges, bool held)
{
    purges->holds = held;
    if (held)
        return;
    ND_LIST_FOR_EACH (struct nd_purge, purge, &purges->held, link)
        end(purge);
}

static struct nd_purge *find_covering(const struct nd_purges *purges, const struct nd_entry *entry)
{
    ND_LIST_FOR_EACH (struct nd_purge, purge, &purges->running, link)
        if (covers(purge, &entry->answer))
            return purge;
    return NULL;
}

bool nd_purges_cover(const struct nd_purges *purges, const struct nd_entry *entry)
{
    return find_covering(purges, entry);
}

bool nd_purges_take(struct nd_purges *purges, struct nd_entry *entry)
{
    struct nd_purge *purge = find_covering(purges, entry);
    if (purge) {
        purge->dropped++;
        nd_cache_remove(purges->cache, entry);
    }
    return purge;
}

static void withdraw_if_altered(const struct nd_purge *purge, struct nd_entry *entry)
{
    const struct nd_resolver_io *io = purge->overridden.io;
    if (io->stored && nd_overrides_alter(purge->overridden.table, &entry->answer))
        io->stored(io->ctx, entry, 0);
}

static bool spare(void *ctx, struct nd_entry *entry)
{
    struct nd_purge *purge = ctx;
    bool covered = covers(purge, &entry->answer);
    purge->dropped += covered;
    if (!covered && purge->kind == ND_PURGE_REVISION)
        purge->revision.revise(purge->revision.ctx, entry);
    if (!covered && purge->kind == ND_PURGE_OVERRIDDEN)
        withdraw_if_altered(purge, entry);
    return !covered;
}

void nd_purges_step(struct nd_purges *purges)
{
    struct nd_purge *purge = ND_LIST_FIRST(&purges->running, struct nd_purge, link);
    if (!purge || nd_cache_walk(purges->cache, &purge->cursor, PURGE_STEP, spare, purge))
        return;

    if (purges->holds) {
        nd_list_remove(&purge->link);
        nd_list_append(&purges->held, &purge->link);
    } else {
        end(purge);
    }
}

void nd_purges_deinit(struct nd_purges *purges)
{
    nd_purges_hold(purges, false);
    ND_LIST_FOR_EACH (struct nd_purge, purge, &purges->running, link)
        end(purge);
}
