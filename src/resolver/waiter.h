/* A waiter waits for the answer that a fetch will bring. It is a client's query, or another fetch
 * that is following an alias. */
#pragma once

#include "resolver/attempt.h"
#include "resolver/io.h"
#include "util/list.h"
#include "util/timers.h"

struct nd_fetch;

/* What a waiter is given. The answer is valid only during the call to `done`. */
struct nd_delivery {
    enum nd_outcome outcome;
    const struct nd_answer *answer; /* NULL for a failure */
    uint32_t ttl_s;
    unsigned turn; /* how far to rotate the answer's addresses */
    struct nd_failure failure;

    bool waited;
    uint32_t slot_ms; /* the part of the wait in which the fetch was queued */
};

static inline struct nd_delivery nd_delivery_of(enum nd_outcome outcome,
                                                const struct nd_answer *answer, uint32_t ttl_s)
{
    return (struct nd_delivery){ .outcome = outcome, .answer = answer, .ttl_s = ttl_s };
}

struct nd_waiter {
    /* Called exactly once, perhaps before nd_fetch_wait returns. `delivery` is NULL if the resolver
     * is being freed. The function may free the waiter, but must not change the cache, or start or
     * end a fetch. */
    void (*done)(struct nd_waiter *waiter, const struct nd_delivery *delivery);
    uint32_t max_wait_ms;
    const union nd_addr *client;        /* NULL if the waiter is a fetch */
    const struct nd_fetch *follower_of; /* the fetch that waits, or NULL for a client */
    uint16_t query_id;                  /* for recognising a stub resolver's retry */

    /* The remaining fields are private to fetch.c and pending.c. */
    struct nd_fetch *fetch; /* NULL unless it is waiting */
    struct nd_list link;
    struct nd_timer deadline;
    uint64_t arrived_ms;
    uint32_t client_id;
    bool asks_again;
};
