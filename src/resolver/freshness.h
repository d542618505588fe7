/* How long an entry lives, whether it is in use, and when its refresh is due. */
#pragma once

#include "cache/snapshot.h"
#include "resolver/context.h"

/* Why an answer is fetched. */
enum nd_purpose {
    ND_FOR_QUERY,
    ND_FOR_REFRESH, /* or follows an alias for one */
    ND_FOR_GUESS,   /* a later step of a search walk, or a witness; until a query joins it */
};

/* An answer, and where it came from. */
struct nd_found {
    const struct nd_answer *answer;
    struct nd_answer_facts facts;
    size_t rank;       /* of its server */
    bool lacks_dnssec; /* the question has DO, but had to be asked without EDNS */
    struct nd_provenance provenance;
};

/* The cache's entry, unless it is being purged. It may be expired. */
struct nd_entry *nd_entry_find(struct nd_context *cx, const struct nd_key *key);

/* The same, but it removes nothing, so it may be called in a walk. */
struct nd_entry *nd_entry_peek(struct nd_context *cx, const struct nd_key *key);

/* The same, but NULL if the entry is too old to be given even in a fault. */
struct nd_entry *nd_entry_find_stale(struct nd_context *cx, const struct nd_zone *zone,
                                     const struct nd_key *key);

uint64_t nd_entry_fresh_until_ms(const struct nd_entry *entry);

/* Whether it may be given without asking a server. */
bool nd_entry_is_fresh(const struct nd_context *cx, const struct nd_entry *entry);

bool nd_entry_is_in_use(const struct nd_context *cx, const struct nd_entry *entry);

/* Notes that the entry is needed, so that it is refreshed if that goes on. It is no hit. */
void nd_entry_use(struct nd_context *cx, struct nd_entry *entry);

/* Notes that the entry was asked for, and returns whether it is fresh. */
bool nd_entry_note_query(struct nd_context *cx, struct nd_entry *entry);

/* The TTL to give a fresh entry. It is rounded down, so that a client does not keep a record much
 * past its expiry, but never to 0, which some clients take for an error. */
static inline uint32_t nd_entry_ttl_s(const struct nd_context *cx, const struct nd_entry *entry)
{
    uint64_t expires_ms = entry->expires_ms;
    return expires_ms >= cx->now_ms + 1000 ? (expires_ms - cx->now_ms) / 1000 : 1;
}

/* Until when others may give the entry without asking us, or 0. A later server's answer may end at
 * any moment, which only we would notice. */
static inline uint64_t nd_entry_servable_until_ms(const struct nd_entry *entry)
{
    return entry->rank == 0 ? entry->expires_ms : 0;
}

/* For a denied name: the latest expiry that a witness may give it. */
uint64_t nd_entry_trusted_until_ms(const struct nd_entry *entry);

/* Keeps the entry fresh for as long as its witness is. */
void nd_entry_extend(struct nd_context *cx, struct nd_entry *entry, const struct nd_entry *witness);

/* Removes the question's entry, because an answer has come that is not to be cached. */
void nd_entry_invalidate(struct nd_context *cx, struct nd_zone *zone, const struct nd_key *key,
                         const struct nd_found *found);

/* Caches an answer as far as policy allows, and returns the TTL to give it. */
uint32_t nd_entry_update(struct nd_context *cx, struct nd_zone *zone, const struct nd_key *key,
                         const struct nd_found *found, enum nd_purpose purpose);

/* Caches an answer that was made from another entry, for ttl_s but not past until_ms. Such an entry
 * is never refreshed or saved. Returns NULL if there is no room. */
struct nd_entry *nd_entry_store_derived(struct nd_context *cx, const struct nd_answer *answer,
                                        uint32_t ttl_s, uint64_t until_ms);

static inline bool nd_entry_is_derived(const struct nd_entry *entry)
{
    return entry->answer.flags & ND_ANSWER_DERIVED;
}

/* Starts a purge that brings every entry into line with the settings as they are now. */
void nd_entries_revise(struct nd_context *cx);

/* Returns whether an entry that has come due is to be refreshed now, and if so charges its zone.
 * Either way the entry is no longer due. `blocked` says that its question cannot be asked now. */
bool nd_entry_claim_refresh(struct nd_context *cx, struct nd_zone *zone, struct nd_entry *entry,
                            bool blocked);

/* These three do what their namesakes in resolver.h promise. */
struct nd_entry_status nd_entry_status_of(struct nd_context *cx, struct nd_entry *entry);
bool nd_entry_save(struct nd_context *cx, struct nd_entry *entry, struct nd_saved_entry *out);
void nd_entry_restore(struct nd_context *cx, const struct nd_zone *zone, const struct nd_key *key,
                      const struct nd_saved_entry *saved);
