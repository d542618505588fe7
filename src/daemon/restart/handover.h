/* The old daemon's side of a hand-over: it offers its sockets and cache, retires once the new one
 * serves, and serves again if that one goes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "control/control.h"
#include "daemon/restart/dump.h"
#include "daemon/restart/link.h"

#define ND_HANDOVER_COMMAND "handover"
#define ND_HANDOVER_VERSION 1
#define ND_HANDOVER_KEY_RETRY "retry" /* in a refusal that will not last */

struct nd_daemon;

/* All zeroes while there is no successor. */
struct nd_handover {
    struct nd_link *link;
    struct nd_dump *dump;
    uint64_t deadline_ms; /* for the successor to serve; 0 once it does */
    bool offered;
};

void nd_command_handover(void *ctx, struct nd_control_call *call, const json_t *request);

/* Whether an offer is open. What is changed meanwhile may not reach the successor. */
static inline bool nd_handover_is_open(const struct nd_handover *handover)
{
    return handover->deadline_ms != 0;
}

void nd_handover_beat(struct nd_daemon *daemon);
void nd_handover_entry_stored(struct nd_handover *handover, struct nd_entry *entry);
void nd_handover_end(struct nd_handover *handover);
