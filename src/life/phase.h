/* The phases of a daemon's life cycle, what the daemon does in each phase, and the events that lead
 * from one phase to the next. */
#pragma once

#include <stdbool.h>

enum nd_phase {
    ND_TAKING_OVER, /* getting the cache from a running daemon, or else from the snapshot */
    ND_SERVING,
    ND_OFFERING,            /* still serving, and sending its sockets and cache to a new daemon */
    ND_STANDING_BY,         /* idle, and ready to serve again if its successor exits */
    ND_SERVING_IN_PARALLEL, /* still answering, as its successor is in another network namespace */

    /* In the remaining phases, the daemon has been told to stop. */
    ND_SAVING,       /* writing the snapshot, and still answering */
    ND_LAST_OFFER,   /* handing over, so that queries waiting in its sockets are not lost */
    ND_DRAINING,     /* answering only the queries already read; no daemon has taken over */
    ND_HANDING_BACK, /* draining, while an older daemon serves again */
    ND_RETIRING,     /* draining, while a successor serves; no snapshot is written */
    ND_DONE,
    ND_PHASES,
};

enum nd_life_event {
    ND_MAY_SERVE,
    ND_TOLD_TO_STOP,
    ND_SUCCESSOR_ASKS,
    ND_SUCCESSOR_SERVES,
    ND_SUCCESSOR_SERVES_ELSEWHERE,
    ND_SUCCESSOR_GONE,
    ND_SAVED,
    ND_STANDBY_MAY_SERVE,
    ND_DRAINED,
    ND_LIFE_EVENTS,
};

/* What a daemon does in a phase. */
struct nd_phase_tasks {
    bool answers; /* reads queries, refreshes entries, and lets the kernel cache answer */
    bool has_http, has_control;
    bool reloads;
    bool stopping;
};

extern const struct nd_phase_tasks nd_phase_tasks[ND_PHASES];

/* Returns the same phase if the event does not apply to it. */
enum nd_phase nd_phase_next(enum nd_phase phase, enum nd_life_event event);

static inline bool nd_phase_is_ready(enum nd_phase phase)
{
    return nd_phase_tasks[phase].answers && !nd_phase_tasks[phase].stopping;
}
