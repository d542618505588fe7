/* A derived answer is made from the answer to another question, which is called its source. There
 * are two kinds, and one answer may be of both:
 *
 * - The answer for a local alias that leads to a forwarded name. The source is the same question
 *   about the forwarded name.
 * - The empty AAAA answer under `filter-aaaa`. The source is the A question for the same name,
 *   whose answer says whether the name exists.
 *
 * Only the source is fetched, refreshed, saved in snapshots and used as a stale answer. */
#pragma once

#include "resolver/freshness.h"

/* Returns whether the question has a source, and if so sets *source. A source never has a source of
 * its own. */
bool nd_derived_source(const struct nd_context *cx, const struct nd_key *key,
                       struct nd_key *source);

/* Returns an answer that holds only the local aliases from the question to a forwarded name, or
 * NULL if there are none.
 *
 * This function and nd_derived_answer both lower *ttl_s to the TTL of those aliases and overwrite
 * cx->message. Their result is valid until either is called again. */
const struct nd_answer *nd_derived_aliases(struct nd_context *cx, const struct nd_key *key,
                                           uint32_t *ttl_s);

/* Makes the answer to `key` from its source's answer. Returns NULL if the result would be too long,
 * or if the aliases have changed since the source was chosen. */
const struct nd_answer *nd_derived_answer(struct nd_context *cx, const struct nd_key *key,
                                          const struct nd_answer *source, uint32_t *ttl_s);

/* Returns a fresh cache entry for `key`, making it from the source's entry if need be, or returns
 * NULL. The entry expires no later than its source. It exists because the kernel cache can only
 * serve answers that are in the cache. The call may move or evict `source`. */
struct nd_entry *nd_derived_entry(struct nd_context *cx, const struct nd_key *key,
                                  const struct nd_entry *source);

/* Returns the entry of a derived entry's source, or NULL. It removes nothing. */
struct nd_entry *nd_derived_source_entry(struct nd_context *cx, const struct nd_entry *entry);
