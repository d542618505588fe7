/* The run through neardns: stubs ask the core, which reaches the servers over modelled sockets. */
#pragma once

#include "audit.h"
#include "stub.h"

/* The bits of step.notes. Each records a condition that held while the step waited, according to
 * the simulated network and not to the resolver. */
enum {
    NOTE_DOWN = 1, /* shifted by the server's index: that server has been silent for 5 s */
    NOTE_FAILURE_HELD = NOTE_DOWN << SERVERS_MAX, /* three errors in a row, the last within 1 s */
    NOTE_RATE_LIMITED = NOTE_FAILURE_HELD << 1,   /* a rate limit dropped this name */
    NOTE_TLS_FULL = NOTE_RATE_LIMITED << 1,       /* a server's TLS connections were all busy */
    NOTE_OUTDATED = NOTE_TLS_FULL << 1,           /* the reply was from before the name changed */
};

struct traffic {
    unsigned resent; /* sends of a question whose previous send to that server was unanswered */
    unsigned troubled[FAULTS], held_up[PIPELININGS], truncated;
    struct findings findings;
};

struct traffic cached_run(const struct world *world, bool traced,
                          struct outcome outcomes[static LOOKUPS_MAX]);
