/* The life of a fetch: who may wait for it, what each waiter is given and when, and how it ends. */
#pragma once

#include "resolver/pending.h"

/* Gets the answer to a question for which the cache has nothing fresh. The caller fills in the
 * first group of the waiter's fields. */
void nd_fetch_wait(struct nd_pending *table, struct nd_zone *zone, const struct nd_key *key,
                   struct nd_waiter *waiter);

/* What is left to give when no answer can be had: expired data, or else the failure. */
struct nd_delivery nd_fetch_fallback(struct nd_context *cx, const struct nd_zone *zone,
                                     const struct nd_key *key, struct nd_failure failure);

/* Whether the question is being asked already, or its last failure is still held. */
bool nd_fetch_is_blocked(struct nd_pending *table, const struct nd_key *key);

/* Begins a fetch without a waiter, for a question that is not blocked. */
void nd_fetch_begin(struct nd_pending *table, struct nd_zone *zone, const struct nd_key *key,
                    enum nd_purpose purpose);

void nd_fetch_result(struct nd_pending *table, size_t rank, const struct nd_exchange *exchange,
                     const struct nd_result *result);

/* Each of these deals with one timer that is due, and returns false if there is none. */
bool nd_fetch_run_timer(struct nd_pending *table);
bool nd_fetch_run_deadline(struct nd_pending *table);

/* Something has changed about one of the zone's servers. */
void nd_fetches_wake(struct nd_zone *zone, uint64_t now_ms);

/* The server of that rank is up again, so what it has left unanswered is not held against it. */
void nd_fetches_note_recovery(struct nd_zone *zone, size_t rank);

/* Moves the fetches that no longer belong to the zone. */
void nd_fetches_rehome(struct nd_zone *zone);

/* Forgets failures, and asks again where a reply is on its way. */
void nd_fetches_flush(struct nd_zone *zone, const struct nd_selection *names);
