/* A purge drops many cache entries without holding up queries: it hides them at once, and then
 * removes them a few at a time. A purge covers an entry if it covers any name on the entry's chain
 * of aliases. The exception is the purge for overrides, which looks only at the entry's
 * question. */
#pragma once

#include "cache/cache.h"
#include "resolver/io.h"
#include "resolver/overrides.h"
#include "resolver/zones.h"
#include "util/list.h"
#include "wire/records.h"

/* A purge that is defined by callbacks. `drops` selects the entries to remove. `revise` is called
 * for every other entry, and may change it but not remove it. */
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
        ND_PURGE_MOVED, /* names whose zone has another first server now */
        ND_PURGE_LOCAL, /* names that local records answer now */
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
    struct nd_list held; /* purges that have finished, but whose end is not to be reported yet */
    bool holds;

    /* These three purges are not allocated, so that a reload or an override cannot fail halfway for
     * lack of memory. */
    struct nd_purge local, overridden, revision;
};

void nd_purges_init(struct nd_purges *purges, struct nd_cache *cache);

/* Reports every flush as done. */
void nd_purges_deinit(struct nd_purges *purges);

/* Returns 0 or -ENOMEM. */
int nd_purges_flush(struct nd_purges *purges, const struct nd_selection *names,
                    nd_resolver_flushed_fn *done, void *ctx);

/* Takes ownership of a table from nd_zones_find_moved, even on failure. Returns 0 or -ENOMEM. */
int nd_purges_drop_moved(struct nd_purges *purges, struct nd_suffixes *moved);

/* Drops the entries that local records now answer. Borrows `records` and `zones` until the next
 * call. */
void nd_purges_drop_local(struct nd_purges *purges, const struct nd_records *records,
                          const struct nd_zones *zones);

/* Whether nd_purges_drop_local would drop the answer. */
bool nd_purge_is_local(const struct nd_records *records, const struct nd_zones *zones,
                       const struct nd_answer *answer);

/* Drops the entries whose own question is overridden. An entry whose aliases lead to an overridden
 * name stays, because its upstream may be failing and the chain is needed to apply the override.
 * io->stored withdraws such an entry from the kernel cache. Borrows `table` and `io`. */
void nd_purges_drop_overridden(struct nd_purges *purges, const struct nd_overrides *table,
                               const struct nd_resolver_io *io);

/* Starts a revision, replacing any revision that is under way. */
void nd_purges_revise(struct nd_purges *purges, struct nd_revision revision);

/* See nd_resolver_hold_flushes. */
void nd_purges_hold(struct nd_purges *purges, bool held);

static inline bool nd_purges_are_running(const struct nd_purges *purges)
{
    return !nd_list_empty(&purges->running);
}

bool nd_purges_cover(const struct nd_purges *purges, const struct nd_entry *entry);

/* Removes the entry if a purge covers it, and returns whether it did. */
bool nd_purges_take(struct nd_purges *purges, struct nd_entry *entry);

void nd_purges_step(struct nd_purges *purges);
