/* Follows a chain of aliases (CNAME records) that a fetch has brought: gets the answer for the
 * chain's target, and joins it to the chain. The fetch is in the state ND_FETCH_FOLLOWING
 * meanwhile, and in ND_FETCH_FOLLOWED once its `kept` answer is final. */
#pragma once

#include "resolver/pending.h"

/* Starts to follow the fetch's kept answer from the name at which `chain` stands. Returns true if
 * that needs a fetch for *wanted, for which the caller must have fetch->follower wait. */
bool nd_follow_begin(struct nd_fetch *fetch, const struct nd_chain *chain, struct nd_key *wanted);
