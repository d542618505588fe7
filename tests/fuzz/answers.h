/* The rules for an answer, whether it came from a server, a snapshot or a local record. */
#pragma once

#include "wire/answer.h"

/* A client can be given it whole, and it can be shown as text. */
void check_answer(const struct nd_answer *answer);

/* The reply to this query fits, is well formed, and leaves nothing out unannounced. */
void check_reply(const struct nd_query *query, const struct nd_answer *answer, unsigned turn,
                 enum nd_ede ede);

/* A query for the key, which asks for AD. */
struct nd_query query_for(const struct nd_key *key, uint16_t max_reply, bool edns);
