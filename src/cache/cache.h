/* The cache: answers stored under their question, within a budget of bytes. It decides what to
 * evict, and leaves every other decision to the resolver. It does no I/O, reads no clock and is not
 * thread-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "cache/provenance.h"
#include "cache/slabs.h"
#include "util/hash.h"
#include "util/timers.h"
#include "wire/answer.h"
#include "wire/query.h"

/* One cached answer. The fields are packed tightly, because they are most of the memory that a name
 * costs. The cache owns `next`, `reused` and `asked_s`. The other fields belong to the resolver,
 * and those about its use are copied to the entry that replaces this entry. */
struct nd_entry {
    nd_slab_ref next;                       /* in its bucket of the index */
    struct nd_packed_provenance provenance; /* unknown in a new entry */
    struct nd_timer refresh;

    uint64_t expires_ms : 40;
    uint64_t ttl_s : 12;        /* the TTL that the entry was stored with */
    uint64_t rank : 3;          /* its server's position in the zone's list, from 0 */
    uint64_t use_pattern : 2;   /* how long a query keeps it in use; see freshness.c */
    uint64_t hits : 4;          /* since its last refresh, up to ND_ENTRY_MAX_HITS */
    uint64_t counting_down : 1; /* the upstream is a cache, whose copy expires with this entry */
    uint64_t published : 1;     /* for the observer's own use; clear in a new entry */
    uint64_t reused : 1;        /* it has been asked for more than once */

    uint32_t asked_s : 23; /* when it was last asked for; wraps */
    uint32_t guessed : 1;  /* fetched ahead of a query that has not come yet */
    union {
        uint8_t turn;       /* with addresses: how far to rotate them in the next reply */
        uint8_t trust_ends; /* with NXDOMAIN: when witnesses may no longer extend it; wraps */
    };

    struct nd_answer answer;
};

_Static_assert(offsetof(struct nd_entry, answer.body) == 42, "the size of an entry's header");

#define ND_ENTRY_MAX_HITS 15

struct nd_cache;

/* Called just before an entry is replaced, moved or removed. It must not add or remove entries. */
typedef void nd_cache_observer_fn(void *ctx, struct nd_entry *entry);

/* Called for each entry by nd_cache_walk, and returns whether to keep the entry. It must not add or
 * remove entries itself. */
typedef bool nd_cache_visit_fn(void *ctx, struct nd_entry *entry);

struct nd_cache_usage {
    size_t entries, bytes, max_bytes;
    uint64_t evictions;
};

/* Returns 0 or -ENOMEM. */
int nd_cache_new(size_t max_bytes, const struct nd_secret *secret, struct nd_cache **out);

/* Accepts NULL. */
void nd_cache_free(struct nd_cache *cache);

void nd_cache_observe(struct nd_cache *cache, nd_cache_observer_fn *observer, void *ctx);

/* Sets the budget, to at most ND_SLABS_MAX_BYTES, and evicts nothing. A cache that is now too large
 * shrinks in nd_cache_trim, and as entries are stored. */
void nd_cache_resize(struct nd_cache *cache, size_t max_bytes);

bool nd_cache_needs_trim(const struct nd_cache *cache);

/* Evicts a few entries if the cache is over its budget, and gives back some unused memory. */
void nd_cache_trim(struct nd_cache *cache, uint64_t now_ms);

struct nd_cache_usage nd_cache_usage(const struct nd_cache *cache);

/* Returns the key's entry, even if it has expired, or NULL. The pointer is valid until the cache
 * next changes. */
struct nd_entry *nd_cache_find(struct nd_cache *cache, const struct nd_key *key);

/* Records that a client asked for the entry, which protects it from eviction. */
void nd_cache_touch(struct nd_cache *cache, struct nd_entry *entry, uint64_t now_ms);

/* Returns the whole seconds since the entry was last touched, or since it was first stored if it
 * never has been. */
static inline uint32_t nd_entry_idle_s(const struct nd_entry *entry, uint64_t now_ms)
{
    /* The caller's reading of the clock may be a moment older than the touch. */
    uint32_t idle_s = (now_ms / 1000 - entry->asked_s) & 0x7fffff;
    return idle_s == 0x7fffff ? 0 : idle_s;
}

static inline unsigned nd_entry_next_turn(struct nd_entry *entry)
{
    return entry->answer.address_count ? entry->turn++ : 0;
}

/* Stores a copy of the answer, replacing any entry for the same question. The new entry has no
 * refresh time. If there is no room or memory, it returns NULL, and the old entry is gone too. */
struct nd_entry *nd_cache_store(struct nd_cache *cache, const struct nd_answer *answer,
                                uint32_t ttl_s, uint64_t now_ms);

/* Call this after setting the entry's expiry, because the time of the fetch is stored relative to
 * the expiry. */
void nd_cache_set_provenance(struct nd_cache *cache, struct nd_entry *entry,
                             const struct nd_provenance *provenance);
struct nd_provenance nd_cache_provenance(const struct nd_cache *cache,
                                         const struct nd_entry *entry);

void nd_cache_remove(struct nd_cache *cache, struct nd_entry *entry);

/* Sets when the entry is due for a refresh; ND_NEVER cancels the refresh. If there is no memory for
 * the timer, the entry never becomes due. */
void nd_cache_set_due(struct nd_cache *cache, struct nd_entry *entry, uint64_t due_ms);

uint64_t nd_cache_next_due_ms(const struct nd_cache *cache);

/* Returns an entry whose refresh is due, or NULL. The entry stays due until nd_cache_set_due
 * changes its time. */
struct nd_entry *nd_cache_due(const struct nd_cache *cache, uint64_t now_ms);

/* Visits about `count` more entries, and returns whether any are left. Set *cursor to 0 before the
 * first call. The cache may change between calls: an entry that exists for the whole walk is
 * visited at least once, and perhaps twice. */
bool nd_cache_walk(struct nd_cache *cache, size_t *cursor, size_t count, nd_cache_visit_fn *visit,
                   void *ctx);
