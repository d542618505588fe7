/* Whatever waits for the answer to a question: a client's query, or a fetch that follows an alias.
 */
#pragma once

#include "resolver/attempt.h"
#include "resolver/io.h"
#include "util/list.h"
#include "util/timers.h"

struct nd_fetch;

/* What a waiter is given. The answer is borrowed. */
struct nd_delivery {
    enum nd_outcome outcome;
    const struct nd_answer *answer; /* NULL for a failure */
    uint32_t ttl_s;
    unsigned turn; /* of address rotation */
    struct nd_failure failure;

    bool waited;
    uint32_t slot_ms; /* the part of the wait in which the fetch had no slot */
};

struct nd_waiter {
    /* Called once, perhaps before nd_fetch_wait returns, and with NULL if the resolver is being
     * freed. It may free the waiter, but must not change the cache or start or end a fetch. */
    void (*done)(struct nd_waiter *waiter, const struct nd_delivery *delivery);
    uint32_t max_wait_ms;
    const union nd_addr *client;        /* or NULL */
    const struct nd_fetch *follower_of; /* NULL for a client */
    uint16_t query_id;                  /* with which a stub resolver asks again */

    /* For the fetch alone. */
    struct nd_fetch *fetch; /* NULL unless it is waiting */
    struct nd_list link;
    struct nd_timer deadline;
    uint64_t arrived_ms;
    uint32_t client_id;
    bool asks_again;
};
