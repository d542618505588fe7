/* Answers the questions that are never forwarded: those for local records, for the special-use
 * names that no server can answer better, and for `id.server`. docs/local-records.md gives the
 * rules. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "wire/query.h"
#include "wire/records.h"

/* In class CH, this name asks who the server itself is (RFC 4892), so it is never forwarded. */
#define ND_ID_SERVER ((const uint8_t *)"\002id\006server")

/* In these functions, `records` may be NULL, and `zone` is the name of the configured zone that the
 * question would be forwarded to. */

/* Whether the question is answered locally for a client on this host. A server's answer to such a
 * question must never be cached, even if it was fetched for a remote client. */
bool nd_local_covers(const struct nd_records *records, const struct nd_key *key,
                     const uint8_t *zone);

/* Whether the question is about a local alias that leads to a name without local records. If so,
 * *target is the same question about that name. */
bool nd_local_alias_leads_out(const struct nd_records *records, const struct nd_key *key,
                              const uint8_t *zone, struct nd_key *target);

/* Writes the local answer in the form of a server's reply, for nd_answer_parse, and returns its
 * length. Returns 0 if the question is to be forwarded, or is about a local alias whose target is.
 * `remote` is the field of struct nd_client, and `out` must have room for any message. */
size_t nd_local_reply(const struct nd_records *records, const struct nd_key *key,
                      const uint8_t *zone, bool remote, uint8_t *out);
