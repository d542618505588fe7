/* A fetch gets the answer to one question from a zone's servers, for all the queries that wait for
 * it. This module decides which queries may wait, what each waiter is given and when, and how the
 * fetch ends. */
#pragma once

#include "resolver/pending.h"

/* Has the waiter wait for the answer to a question for which the cache has nothing fresh, and
 * starts a fetch if none is running. The caller fills in the waiter's fields from `done` to
 * `query_id`. */
void nd_fetch_wait(struct nd_pending *table, struct nd_zone *zone, const struct nd_key *key,
                   struct nd_waiter *waiter);

/* Returns what a waiter gets when there is no fresh answer: a stale answer if the cache has one, or
 * else `failure`. */
struct nd_delivery nd_fetch_fallback(struct nd_context *cx, const struct nd_zone *zone,
                                     const struct nd_key *key, struct nd_failure failure);

/* Whether a background fetch for the question must not start: because a fetch is already running,
 * the last fetch has just failed, or the name is overridden. */
bool nd_fetch_is_blocked(struct nd_pending *table, const struct nd_key *key);

/* Begins a fetch that has no waiter. nd_fetch_is_blocked must be false for the question. */
void nd_fetch_begin(struct nd_pending *table, struct nd_zone *zone, const struct nd_key *key,
                    enum nd_purpose purpose);

void nd_fetch_result(struct nd_pending *table, size_t rank, const struct nd_exchange *exchange,
                     const struct nd_result *result);

/* Each of these handles one timer that is due, a fetch's or a waiter's, and returns false if no
 * such timer is due. */
bool nd_fetch_run_timer(struct nd_pending *table);
bool nd_fetch_run_deadline(struct nd_pending *table);

/* Has each of the zone's active fetches reconsider what to do, after a change in a server's
 * state. */
void nd_fetches_wake(struct nd_zone *zone, uint64_t now_ms);

/* Call this when the server of that rank is up again. Active fetches ask it anew, and the zone's
 * remembered failures are forgotten. */
void nd_fetches_note_recovery(struct nd_zone *zone, size_t rank);

/* After a change of settings, moves each of the zone's fetches to the zone that now has its
 * name. */
void nd_fetches_rehome(struct nd_zone *zone);

/* For a flush of `names`: forgets their remembered failures, and restarts their running fetches so
 * that a reply from before the flush is not cached. */
void nd_fetches_flush(struct nd_zone *zone, const struct nd_selection *names);
