/* The callbacks through which the resolver acts, and the types in which it reports. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "cache/cache.h"
#include "wire/route.h"

enum nd_outcome {
    ND_OUTCOME_HIT,
    ND_OUTCOME_LOCAL,
    ND_OUTCOME_BAD_QUERY,
    ND_OUTCOME_BLOCKED,
    ND_OUTCOME_PINNED,
    ND_OUTCOME_FETCHED, /* this outcome and the two below are cache misses */
    ND_OUTCOME_STALE,
    ND_OUTCOME_FAILED,
};

struct nd_reply {
    const struct nd_client *client;
    const struct nd_query *query;
    const uint8_t *msg;
    size_t len;
    enum nd_outcome outcome;
    enum nd_rcode rcode;
    const struct nd_answer *answer; /* what msg was written from, or NULL for an error */
    struct nd_entry *entry;         /* the entry of a cache hit, or NULL */
    uint64_t servable_until_ms;     /* until when the kernel cache may serve that entry, or 0 */
    bool waited;                    /* the query waited for a fetch */
    uint32_t slot_ms;               /* the part of that wait in which the fetch was queued */
};

/* An event that the daemon should log for the operator. */
struct nd_notice {
    enum {
        ND_NOTICE_SERVER_DOWN, /* error is a negative errno; -ETIMEDOUT for silence */
        ND_NOTICE_SERVER_UP,
        ND_NOTICE_SERVER_LOOPS,
        ND_NOTICE_SERVER_FAILED_QUERY, /* error is an rcode or a negative errno */
        ND_NOTICE_ZONE_FULL,
        ND_NOTICE_CLIENT_OVER_SHARE,
        ND_NOTICE_BLOCK_ENDED, /* its time ran out; `zone` is the overridden name */
        ND_NOTICE_PIN_ENDED,
    } kind;
    const uint8_t *zone;
    const union nd_addr *addr; /* of the server or the client */
    const struct nd_key *key;  /* or NULL */
    int error;
};

/* The arguments are valid only during the call. Except as noted, a callback must not call into the
 * resolver. */
struct nd_resolver_io {
    void *ctx;
    void (*reply)(void *ctx, const struct nd_reply *reply);
    void (*send)(void *ctx, const struct nd_exchange *exchange);
    void (*notice)(void *ctx, const struct nd_notice *notice);

    /* Called when an entry is new, has a new expiry, or must leave the kernel cache
     * (servable_until_ms is then 0). This callback may be NULL, and may call nd_resolver_save. */
    void (*stored)(void *ctx, struct nd_entry *entry, uint64_t servable_until_ms);
};

typedef void nd_resolver_flushed_fn(void *ctx, size_t entries);

struct nd_entry_status {
    enum {
        ND_ENTRY_FRESH,
        ND_ENTRY_STALE,   /* expired, but can be served if the upstream fails */
        ND_ENTRY_EXPIRED, /* expired more than `max-stale` ago */
        ND_ENTRY_DROPPED, /* covered by a purge, and about to be removed */
    } state;
    bool in_use;
    int32_t ttl_s; /* negative once expired */
    struct nd_provenance provenance;
    uint64_t failed_ms; /* when a recent fetch failed to replace the entry, or 0 */

    /* The name of the witness that keeps this denial fresh, or NULL. The pointer is valid until the
     * cache next changes. */
    const uint8_t *witness;
};
