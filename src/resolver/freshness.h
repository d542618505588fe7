/* The policy for cache entries: how long an entry is fresh, whether it is in use, and when its
 * refresh is due. */
#pragma once

#include "cache/snapshot.h"
#include "resolver/context.h"

/* Why an answer is fetched. */
enum nd_purpose {
    ND_FOR_QUERY,
    ND_FOR_REFRESH, /* also for the target of an alias that is being refreshed */
    ND_FOR_GUESS,   /* a later step of a search walk, or a witness, until a query joins the fetch */
};

/* An answer, and where it came from. */
struct nd_found {
    const struct nd_answer *answer;
    struct nd_answer_facts facts;
    size_t rank;       /* its server's position in the zone's list */
    bool lacks_dnssec; /* the question has DO, but had to be asked without EDNS */
    struct nd_provenance provenance;
};

/* Returns the key's entry, even if it has expired, or NULL. If a purge covers the entry, it removes
 * the entry and returns NULL. */
struct nd_entry *nd_entry_find(struct nd_context *cx, const struct nd_key *key);

/* Like nd_entry_find, but it removes nothing, so it may be called during nd_cache_walk. */
struct nd_entry *nd_entry_peek(struct nd_context *cx, const struct nd_key *key);

/* Like nd_entry_find, but it returns NULL if the entry expired more than `max-stale` ago. */
struct nd_entry *nd_entry_find_stale(struct nd_context *cx, const struct nd_zone *zone,
                                     const struct nd_key *key);

/* Returns the entry's expiry, plus a short grace period if the entry is waiting for an upstream
 * cache to renew its copy. */
uint64_t nd_entry_fresh_until_ms(const struct nd_entry *entry);

/* Whether the entry may be served without asking a server. */
bool nd_entry_is_fresh(const struct nd_context *cx, const struct nd_entry *entry);

bool nd_entry_is_in_use(const struct nd_context *cx, const struct nd_entry *entry);

/* Records that the entry was needed, so that it is refreshed if it keeps being needed. This does
 * not count as a hit. */
void nd_entry_use(struct nd_context *cx, struct nd_entry *entry);

/* Records a client's query for the entry, and returns whether the entry is fresh. */
bool nd_entry_note_query(struct nd_context *cx, struct nd_entry *entry);

/* Returns the TTL for a reply from a fresh entry. It is rounded down, so that a client does not
 * keep a record much past its expiry, but never to 0, which some clients take for an error. */
static inline uint32_t nd_entry_ttl_s(const struct nd_context *cx, const struct nd_entry *entry)
{
    uint64_t expires_ms = entry->expires_ms;
    return expires_ms >= cx->now_ms + 1000 ? (expires_ms - cx->now_ms) / 1000 : 1;
}

/* Returns until when the kernel cache may serve the entry, or 0 if it may not. A later server's
 * answer expires as soon as an earlier server is back, which only the resolver would notice. */
static inline uint64_t nd_entry_servable_until_ms(const struct nd_entry *entry)
{
    return entry->rank == 0 ? entry->expires_ms : 0;
}

/* For an NXDOMAIN entry, returns the latest expiry that a witness may give it. */
uint64_t nd_entry_trusted_until_ms(const struct nd_entry *entry);

/* Keeps the entry fresh for as long as its witness is. */
void nd_entry_extend(struct nd_context *cx, struct nd_entry *entry, const struct nd_entry *witness);

/* Removes the question's entry, because a newer answer has come that is not to be cached. */
void nd_entry_invalidate(struct nd_context *cx, struct nd_zone *zone, const struct nd_key *key,
                         const struct nd_found *found);

/* Caches a fetched answer if policy allows it, and returns the TTL for replies with that answer. */
uint32_t nd_entry_update(struct nd_context *cx, struct nd_zone *zone, const struct nd_key *key,
                         const struct nd_found *found, enum nd_purpose purpose);

/* Caches a derived answer (see derived.h) for ttl_s, but not past until_ms. Such an entry is never
 * refreshed or saved. Returns NULL if there is no room. */
struct nd_entry *nd_entry_store_derived(struct nd_context *cx, const struct nd_answer *answer,
                                        uint32_t ttl_s, uint64_t until_ms);

static inline bool nd_entry_is_derived(const struct nd_entry *entry)
{
    return entry->answer.flags & ND_ANSWER_DERIVED;
}

/* Starts a pass over the cache that applies the current `filter-aaaa`, `min-ttl` and `rotate` to
 * every entry, and drops all derived entries. */
void nd_entries_revise(struct nd_context *cx);

/* For an entry whose refresh is due: returns whether to refresh it now, and if so charges its
 * zone's budget. Either way the entry is no longer due. `blocked` is the result of
 * nd_fetch_is_blocked. */
bool nd_entry_claim_refresh(struct nd_context *cx, struct nd_zone *zone, struct nd_entry *entry,
                            bool blocked);

/* These three implement nd_resolver_entry_status, nd_resolver_save and nd_resolver_restore. */
struct nd_entry_status nd_entry_status_of(struct nd_context *cx, struct nd_entry *entry);
bool nd_entry_save(struct nd_context *cx, struct nd_entry *entry, struct nd_saved_entry *out);
void nd_entry_restore(struct nd_context *cx, const struct nd_zone *zone, const struct nd_key *key,
                      const struct nd_saved_entry *saved);
