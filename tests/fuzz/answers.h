/* Checks that hold for every answer, whether it came from a server, a snapshot or a local
 * record. */
#pragma once

#include "wire/answer.h"

/* Checks that the answer can be sent whole to a client, and can be shown as text. */
void check_answer(const struct nd_answer *answer);

/* Checks that the reply to this query fits, is well formed, and has TC if it omits needed
 * records. */
void check_reply(const struct nd_query *query, const struct nd_answer *answer, unsigned turn,
                 enum nd_ede ede);

/* Returns a query for the key, with AD set. */
struct nd_query query_for(const struct nd_key *key, uint16_t max_reply, bool edns);
