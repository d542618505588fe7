/* The control: stubs that ask the servers themselves. */
#pragma once

#include "stub.h"

enum luck {
    LUCK_WORST, /* every lookup meets all the losses and dead members that its names can meet */
    LUCK_BEST,
};

/* Runs all the world's lookups with LUCK_WORST. Returns whether a rate limit changed the outcome of
 * any lookup. */
bool direct_run(const struct world *world, bool traced,
                struct outcome outcomes[static LOOKUPS_MAX]);

/* Runs one lookup alone, starting at the given step of its search. */
struct outcome direct_run_one(const struct world *world, const struct lookup *lookup, unsigned step,
                              enum luck luck);
