/* One second's replies by name and by client, for `top`, in fixed memory. */
#pragma once

#include "daemon/commands/busiest.h"
#include "history/event.h"

/* Set the secret, and zero the rest. */
struct nd_tally {
    struct nd_secret secret;
    struct nd_busiest names;
    struct nd_busiest clients; /* the keys are from nd_addr_mapped */
    struct nd_busiest denials; /* which client got NXDOMAIN for which name */
};

void nd_tally_count(struct nd_tally *tally, const struct nd_event *event);

/* Counts nothing, but notes that the name was asked for, so that a walk can be seen to end there.
 */
void nd_tally_mention(struct nd_tally *tally, const struct nd_event *event);

/* Moves the denied steps of search walks from `queries`, `misses` and `nxdomain` to `steps`: for a
 * client in its own row, and for a name in the row of the name at which the walk ended.
 *
 * A denied name counts as a step only if the next step was asked for too. So a Service that is
 * missing keeps its row, although its name has the form of a step. */
void nd_tally_fold(struct nd_tally *tally, const uint8_t *cluster_domain);

void nd_tally_clear(struct nd_tally *tally);
