/* Answers by question, within a byte budget. No I/O and no clock; not thread-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "cache/provenance.h"
#include "util/hash.h"
#include "util/timers.h"
#include "wire/answer.h"
#include "wire/query.h"

/* Packed tightly: this is most of what a cached name costs. The cache owns `next` and the fields
 * about eviction; the rest is for the resolver, and passes from an entry to its replacement. */
struct nd_entry {
    struct nd_entry *next;
    struct nd_timer refresh;

    uint64_t expires_ms : 40;
    uint64_t ttl_s : 12;        /* the length of this lifetime */
    uint64_t rank : 3;          /* which of its zone's servers gave it */
    uint64_t use_pattern : 2;   /* whether, and how long, it counts as in use */
    uint64_t hits : 4;          /* recent ones; stops at its maximum */
    uint64_t counting_down : 1; /* the upstream is a cache, whose copy ends with ours */
    uint64_t published : 1;     /* for the observer; clear in a new entry */
    uint64_t reused : 1;        /* eviction: asked for more than once */

    uint32_t asked_s : 23; /* eviction: when it was last asked for; wraps */
    uint32_t guessed : 1;  /* fetched for a client that has yet to ask for it */
    union {
        uint8_t turn;       /* of address rotation, if the answer has addresses */
        uint8_t trust_ends; /* for a denied name: the period in which witnesses stop; wraps */
    };
    struct nd_packed_provenance provenance; /* unknown in a new entry */

    struct nd_answer answer;
};

_Static_assert(sizeof(void *) + offsetof(struct nd_entry, answer) + sizeof(struct nd_answer) < 56,
               "an entry's overhead, with its bucket, stays under 56 bytes");

#define ND_ENTRY_MAX_HITS 15

struct nd_cache;

/* Told of an entry just before it is replaced, moved or removed. Must not add or remove entries. */
typedef void nd_cache_observer_fn(void *ctx, struct nd_entry *entry);

/* Given each entry of a walk; returns whether to keep it. Must not add or remove entries. */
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

/* A smaller budget is reached by nd_cache_trim, and as entries are stored. */
void nd_cache_resize(struct nd_cache *cache, size_t max_bytes);

bool nd_cache_needs_trim(const struct nd_cache *cache);

/* Evicts a few entries if the cache is over its budget, and gives back some unused memory. */
void nd_cache_trim(struct nd_cache *cache, uint64_t now_ms);

struct nd_cache_usage nd_cache_usage(const struct nd_cache *cache);

/* Returns NULL, or an entry, expired or not. It is borrowed until the cache next changes. */
struct nd_entry *nd_cache_find(struct nd_cache *cache, const struct nd_key *key);

/* Records that a client asked for the entry, which protects it from eviction. */
void nd_cache_touch(struct nd_cache *cache, struct nd_entry *entry, uint64_t now_ms);

/* Whole seconds since the entry was last touched, or else first stored. */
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

/* Copies an answer in, in place of any other to its question. The entry has no refresh time.
 * Returns NULL, and holds no answer to that question, if there is no room or memory for it. */
struct nd_entry *nd_cache_store(struct nd_cache *cache, const struct nd_answer *answer,
                                uint32_t ttl_s, uint64_t now_ms);

/* Set it once the entry has its expiry. */
void nd_cache_set_provenance(struct nd_cache *cache, struct nd_entry *entry,
                             const struct nd_provenance *provenance);
struct nd_provenance nd_cache_provenance(const struct nd_cache *cache,
                                         const struct nd_entry *entry);

void nd_cache_remove(struct nd_cache *cache, struct nd_entry *entry);

/* Sets when an entry is due for a refresh, or ND_NEVER. Short of memory, it is never due. */
void nd_cache_set_due(struct nd_cache *cache, struct nd_entry *entry, uint64_t due_ms);

uint64_t nd_cache_next_due_ms(const struct nd_cache *cache);

/* Returns an entry that is due, or NULL. It stays due until nd_cache_set_due. */
struct nd_entry *nd_cache_due(const struct nd_cache *cache, uint64_t now_ms);

/* Visits about `count` more entries, and returns whether any are left. *cursor starts at 0. The
 * cache may change between calls: an entry that stays throughout is visited, perhaps twice. */
bool nd_cache_walk(struct nd_cache *cache, size_t *cursor, size_t count, nd_cache_visit_fn *visit,
                   void *ctx);
