/* Writes replies to clients. In both functions, `out` must have room for query->max_reply bytes,
 * and the result is the reply's length. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "wire/answer.h"
#include "wire/query.h"

/* Writes an answer as a reply. Every record gets the TTL ttl_s, and the addresses are rotated by
 * `turn` places. If the reply is too large, parts are left out in this order: the extended error,
 * the additional section, optional authority records, and finally needed records, which sets TC. */
size_t nd_reply_answer(const struct nd_query *query, const struct nd_answer *answer, uint32_t ttl_s,
                       unsigned turn, enum nd_ede ede, uint8_t *out);

/* Writes a reply without records, which is never longer than ND_UDP_PLAIN_MAX. With ND_NOERROR, the
 * reply lacks the RA flag, like a lame server's, so that a stub resolver does not take it to mean
 * that the name has no data. */
size_t nd_reply_error(const struct nd_query *query, enum nd_rcode rcode, enum nd_ede ede,
                      uint8_t *out);
