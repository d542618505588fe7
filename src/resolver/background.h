/* Decides whether to start a fetch that no client is waiting for: a refresh, a guess at a later
 * step of a search walk, or the first fetch of a witness. Once started, it runs like any other
 * fetch. */
#pragma once

#include "resolver/pending.h"

/* Handles an entry whose refresh is due: starts the refresh, puts it off or drops it. */
void nd_background_refresh(struct nd_pending *table, struct nd_entry *entry);

/* Starts a fetch for a question that no client has asked yet, if the question belongs to `zone` and
 * the zone's budget allows it. Returns whether it did. */
bool nd_background_guess(struct nd_pending *table, struct nd_zone *zone, const struct nd_key *key);

/* Call this when a cached question is being fetched again. If the cached answer is a denial that
 * could have a witness, it fetches what is missing for that. */
void nd_background_witness(struct nd_pending *table, struct nd_zone *zone,
                           const struct nd_key *key);
