/* Counts one second's replies by name and by client, for `top`, in fixed memory. */
#pragma once

#include "daemon/commands/busiest.h"
#include "history/event.h"

/* To initialise a tally, set `secret` and zero the rest. */
struct nd_tally {
    struct nd_secret secret;
    struct nd_busiest names;
    struct nd_busiest clients; /* the keys are from nd_addr_mapped */
    struct nd_busiest denials; /* which client got NXDOMAIN for which name */
};

void nd_tally_count(struct nd_tally *tally, const struct nd_event *event);

/* Gives the name a row without counting a query, so that nd_tally_fold can see that a search walk
 * ended at this name. It is for a reply that the filter leaves out. */
void nd_tally_mention(struct nd_tally *tally, const struct nd_event *event);

/* Folds search walks. The denied steps of a walk stop counting in `queries`, `misses` and
 * `nxdomain`, and count in `steps` instead. A client keeps its steps in its own row. A name's steps
 * move to the row of the name at which the walk ended.
 *
 * A denied name counts as a step only if the next step was asked for too. So a missing Service
 * keeps its own row, although its name has the form of a step. */
void nd_tally_fold(struct nd_tally *tally, const uint8_t *cluster_domain);

void nd_tally_clear(struct nd_tally *tally);
