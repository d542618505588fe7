/* An inquiry is the part of a fetch that puts the question to the zone's servers, with one attempt
 * (attempt.h) for each server. The servers are asked in their configured order, because a later
 * server may not know the names that an earlier server does. A server's rank is its position in
 * that order, from 0. */
#pragma once

#include "resolver/attempt.h"
#include "resolver/context.h"

struct nd_inquiry {
    struct nd_zone *zone;
    uint32_t serial;    /* a result with another serial belongs to an earlier inquiry */
    bool asks_everyone; /* a client has given up on the earlier servers */
    struct nd_attempt attempts[ND_ZONE_MAX_SERVERS];
    struct nd_key key;
};

/* inquiry->key must be set already. */
void nd_inquiry_begin(struct nd_inquiry *inquiry, struct nd_zone *zone, uint32_t serial);

/* Sends the queries that are due, and returns when to call it again, or ND_NEVER. `urgent` says
 * that the fetch has a waiter. */
uint64_t nd_inquiry_advance(struct nd_context *cx, struct nd_inquiry *inquiry, bool urgent);

/* Returns whether the result is an answer, which is then in cx->parsed and *facts. */
bool nd_inquiry_result(struct nd_context *cx, struct nd_inquiry *inquiry, size_t rank,
                       const struct nd_exchange *exchange, const struct nd_result *result,
                       struct nd_answer_facts *facts);

/* Records that another query has joined the fetch. The servers are asked again for it once they
 * have been sent nothing for ND_PASS_ON_MS. */
void nd_inquiry_note_query(const struct nd_context *cx, struct nd_inquiry *inquiry);

/* For a zone whose servers are all down: restarts the attempt of each server that may be sent a
 * query now. */
void nd_inquiry_try_again(const struct nd_context *cx, struct nd_inquiry *inquiry);

/* Restarts the attempt of a server that is up again, since what was sent during its outage is
 * probably lost. */
void nd_inquiry_note_recovery(struct nd_inquiry *inquiry, size_t rank);

/* Whether any server before that rank may still answer. */
bool nd_inquiry_is_open_before(const struct nd_inquiry *inquiry, size_t rank);

/* Whether each server before that rank has had a fair chance to answer. A server that has sent a
 * truncated reply has records for the name, so it is always worth waiting for. */
bool nd_inquiry_had_chance_before(const struct nd_context *cx, const struct nd_inquiry *inquiry,
                                  size_t rank);

/* Whether an answer from the server of that rank is final, because no earlier server is worth
 * waiting for. */
bool nd_inquiry_is_settled_by(const struct nd_context *cx, const struct nd_inquiry *inquiry,
                              size_t rank);

/* Returns the failure to report to a client that gets no answer. */
struct nd_failure nd_inquiry_failure(const struct nd_inquiry *inquiry);
