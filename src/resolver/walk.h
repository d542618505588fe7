/* Guesses the later steps of a search walk. A pod that looks up NAME tries each suffix of its
 * search list in turn: NAME.NAMESPACE.svc.DOMAIN, NAME.svc.DOMAIN and NAME.DOMAIN. */
#pragma once

#include "resolver/pending.h"

/* Call this when a client's query has begun a fetch in a cluster's domain. If the query looks like
 * the first step of a walk, it fetches the later steps that the client is likely to need. */
void nd_walk_fetch_ahead(struct nd_pending *table, struct nd_zone *zone, const struct nd_key *key);
