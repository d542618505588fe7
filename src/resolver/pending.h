/* The table of fetches and their waiters. It finds, counts, queues and frees them. What a fetch
 * does in each state is decided in fetch.c and follow.c. */
#pragma once

#include "resolver/freshness.h"
#include "resolver/inquiry.h"
#include "resolver/waiter.h"

#define ND_FETCH_BUCKETS 16384

enum nd_fetch_state {
    ND_FETCH_QUEUED,    /* waiting for a slot in its zone; see load.h */
    ND_FETCH_ASKING,    /* asking its zone's servers */
    ND_FETCH_FOLLOWING, /* waiting for another fetch, for the target of an alias */
    ND_FETCH_FOLLOWED,  /* `kept` has the final answer, to be delivered at the next tick */
    ND_FETCH_HELD,      /* it failed, and stays so that the failure is remembered */
};

/* The work of getting the answer to one question, shared by all who wait for that answer. */
struct nd_fetch {
    struct nd_pending *table;
    struct nd_fetch *next_in_bucket;
    struct nd_list link; /* in the zone's list for its state */
    enum nd_fetch_state state;
    struct nd_timer timer; /* always set while the fetch exists */
    struct nd_list waiters;

    enum nd_purpose purpose;
    uint8_t depth;      /* how many fetches followed aliases to reach this question */
    uint32_t client_id; /* the client whose share of the zone it counts towards */
    uint64_t began_ms;
    uint64_t asked_ms; /* when a query last joined it */
    uint64_t slot_ms;  /* when it got its slot */
    uint64_t stale_ms; /* when its waiters get the stale answer, or ND_NEVER */
    bool counted_slow;
    bool saw_flush; /* a name was flushed meanwhile, and the reply's aliases may lead to it */

    /* An answer that cannot be delivered yet: a later server's denial, or a chain of aliases that
     * is being followed. kept.answer is from malloc, or NULL. */
    struct nd_found kept;
    uint64_t kept_ms;
    size_t kept_aliases; /* how many of the chain's aliases lead to the target */
    struct nd_waiter follower;

    uint8_t failures; /* how many fetches for the question have failed in a row */
    uint64_t failed_ms;
    struct nd_failure failure;

    struct nd_inquiry inquiry; /* holds the fetch's zone and key */
};

struct nd_pending {
    struct nd_context *cx;
    uint32_t last_serial;
    struct nd_timers fetch_timers, deadlines;
    struct nd_fetch *buckets[ND_FETCH_BUCKETS];
};

static inline bool nd_fetch_is_running(const struct nd_fetch *fetch)
{
    return fetch && fetch->state != ND_FETCH_HELD;
}

/* Frees every fetch, after calling each waiter's `done` with NULL. */
void nd_pending_deinit(struct nd_pending *table);

struct nd_fetch *nd_pending_find(struct nd_pending *table, const struct nd_key *key);

/* Starts a fetch, reusing the held fetch for that question if there is one. If `waiter` is NULL,
 * its purpose is a refresh. Nothing is sent yet. Returns NULL if there is no memory. */
struct nd_fetch *nd_pending_begin(struct nd_pending *table, struct nd_zone *zone,
                                  const struct nd_key *key, const struct nd_waiter *waiter);

/* Restarts a fetch that has a slot. Replies to its earlier sends will be ignored. */
void nd_pending_ask_again(struct nd_fetch *fetch);

/* Restarts any running fetch in another zone. Call nd_pending_fill_slots for the old zone
 * afterwards. */
void nd_pending_move(struct nd_fetch *fetch, struct nd_zone *zone);
void nd_pending_fill_slots(struct nd_zone *zone);

/* The fetch must have no waiters. Both functions give its slot to the next fetch in the queue. */
void nd_pending_hold(struct nd_fetch *fetch);
void nd_pending_free(struct nd_fetch *fetch);

void nd_pending_wake_at(struct nd_fetch *fetch, uint64_t due_ms);

/* Copies an answer into fetch->kept. If there is no memory, it changes nothing and returns
 * false. */
bool nd_pending_keep(struct nd_fetch *fetch, const struct nd_found *found);

/* Returns false if there is no memory. */
bool nd_pending_add_waiter(struct nd_fetch *fetch, struct nd_waiter *waiter, uint64_t deadline_ms);

void nd_pending_set_deadline(struct nd_waiter *waiter, uint64_t deadline_ms);

/* Does nothing if the waiter is not waiting. */
void nd_pending_remove_waiter(struct nd_waiter *waiter);
