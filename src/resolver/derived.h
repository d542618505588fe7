/* Answers that are made from the answer to another question, their source. There are two kinds, and
 * one answer may be both:
 *
 * - A local alias that leads to a forwarded name. The source is the same question about that name.
 * - AAAA under `filter-aaaa`. The source is A for the same name, which says whether it exists.
 *
 * Only the source is fetched, refreshed, saved and given when stale. */
#pragma once

#include "resolver/freshness.h"

/* Returns whether the question has a source, and if so sets *source. A source has none itself. */
bool nd_derived_source(const struct nd_context *cx, const struct nd_key *key,
                       struct nd_key *source);

/* The local aliases alone that lead out from the question, or NULL if there are none. This and the
 * next lower *ttl_s to the TTL of those aliases, use cx->message, and give a result that lasts
 * until either is called again. */
const struct nd_answer *nd_derived_aliases(struct nd_context *cx, const struct nd_key *key,
                                           uint32_t *ttl_s);

/* Makes the answer to `key` from that of its source. Returns NULL if it would be too long, or if
 * the aliases have changed since the source was chosen. */
const struct nd_answer *nd_derived_answer(struct nd_context *cx, const struct nd_key *key,
                                          const struct nd_answer *source, uint32_t *ttl_s);

/* The kernel cache gives only what is in the cache. So this returns a fresh entry for `key`, which
 * it makes if need be from the source's entry, and which expires no later than that. It may return
 * NULL. Afterwards `source` may have moved. */
struct nd_entry *nd_derived_entry(struct nd_context *cx, const struct nd_key *key,
                                  const struct nd_entry *source);

/* Returns the entry of a derived entry's source, or NULL. It removes nothing. */
struct nd_entry *nd_derived_source_entry(struct nd_context *cx, const struct nd_entry *entry);
