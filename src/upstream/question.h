/* The form in which c-ares is shown a query or a reply: a header and one question, without records.
 *
 * c-ares 1.34 rewrites the records of what it sends and receives, adds a cookie wherever it finds
 * OPT, and fails every query on a socket when it cannot parse one reply, even a legal one. 1.18
 * cuts long replies short. The header and the question are all that it needs to match a reply. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "util/hash.h"
#include "wire/query.h"

/* Writes a message in that form, and returns its length.
 *
 * If c-ares 1.34 would reject the question's name or class, the message gets a stand-in question
 * made from a hash of the real question. So c-ares still matches a reply only to a query with the
 * same question. The secret keeps a forger from finding two questions with the same stand-in. */
size_t nd_question_write(const struct nd_key *key, uint16_t id, uint16_t flags,
                         const struct nd_secret *secret, uint8_t out[static ND_QUERY_WRITE_MAX]);
