/* Dropping many entries without holding up queries: a purge hides its entries at once, and then
 * removes them a few at a time. An entry goes with any name on its chain of aliases, unless that
 * name is only overridden. */
#pragma once

#include "cache/cache.h"
#include "resolver/io.h"
#include "resolver/overrides.h"
#include "resolver/zones.h"
#include "util/list.h"
#include "wire/records.h"

/* Drops some entries, and is shown the others, which it may change but not remove. */
struct nd_revision {
    bool (*drops)(void *ctx, const struct nd_answer *answer);
    void (*revise)(void *ctx, struct nd_entry *entry);
    void *ctx;
};

struct nd_purge {
    struct nd_list link;
    size_t cursor, dropped;

    enum {
        ND_PURGE_FLUSHED,
        ND_PURGE_MOVED, /* to another first server */
        ND_PURGE_LOCAL, /* answered by local records */
        ND_PURGE_OVERRIDDEN,
        ND_PURGE_REVISION,
    } kind;
    union {
        struct {
            struct nd_selection names;
            nd_resolver_flushed_fn *done;
            void *ctx;
        } flushed;
        struct nd_suffixes moved;
        struct nd_revision revision;
        struct {
            const struct nd_records *records;
            const struct nd_zones *zones;
        } local;
        struct {
            const struct nd_overrides *table;
            const struct nd_resolver_io *io;
        } overridden;
    };
};

struct nd_purges {
    struct nd_cache *cache;
    struct nd_list running;
    struct nd_list held; /* over, and yet to be reported */
    bool holds;

    /* Embedded, so that a reload or an override cannot fail halfway for want of memory. */
    struct nd_purge local, overridden, revision;
};

void nd_purges_init(struct nd_purges *purges, struct nd_cache *cache);

/* Reports every flush as done. */
void nd_purges_deinit(struct nd_purges *purges);

/* Returns 0 or -ENOMEM. */
int nd_purges_flush(struct nd_purges *purges, const struct nd_selection *names,
                    nd_resolver_flushed_fn *done, void *ctx);

/* Takes a table from nd_zones_find_moved, even on failure. Returns 0 or -ENOMEM. */
int nd_purges_drop_moved(struct nd_purges *purges, struct nd_suffixes *moved);

/* Borrows both until the next call. */
void nd_purges_drop_local(struct nd_purges *purges, const struct nd_records *records,
                          const struct nd_zones *zones);

/* Whether that purge would drop the answer. */
bool nd_purge_is_local(const struct nd_records *records, const struct nd_zones *zones,
                       const struct nd_answer *answer);

/* Drops the entries whose own question is overridden. An alias that leads to such a name stays,
 * since its upstream may be failing, but `io` is told that only the resolver may serve it. Borrows
 * both. */
void nd_purges_drop_overridden(struct nd_purges *purges, const struct nd_overrides *table,
                               const struct nd_resolver_io *io);

/* Takes the place of any revision that is under way. */
void nd_purges_revise(struct nd_purges *purges, struct nd_revision revision);

void nd_purges_hold(struct nd_purges *purges, bool held);

static inline bool nd_purges_are_running(const struct nd_purges *purges)
{
    return !nd_list_empty(&purges->running);
}

bool nd_purges_cover(const struct nd_purges *purges, const struct nd_entry *entry);

/* Removes the entry if a purge covers it, and returns whether it did. */
bool nd_purges_take(struct nd_purges *purges, struct nd_entry *entry);

void nd_purges_step(struct nd_purges *purges);
