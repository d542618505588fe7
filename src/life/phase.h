/* The phases of a daemon's life, what it does in each, and how one leads to the next. */
#pragma once

#include <stdbool.h>

enum nd_phase {
    ND_TAKING_OVER, /* from a running daemon, or else from the snapshot */
    ND_SERVING,
    ND_OFFERING,            /* its sockets and cache to a newcomer */
    ND_STANDING_BY,         /* in case its successor goes */
    ND_SERVING_IN_PARALLEL, /* of a successor in another network namespace, which has sockets of its
                               own */

    /* It has been told to stop. */
    ND_SAVING,       /* and still answering */
    ND_LAST_OFFER,   /* which saves the queries that wait in its sockets */
    ND_DRAINING,     /* the queries that it has read, and nobody has taken over */
    ND_HANDING_BACK, /* the same, while an older daemon serves again */
    ND_RETIRING,     /* the same, while a successor serves; it saves nothing */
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

struct nd_phase_tasks {
    bool answers; /* reads queries, refreshes, and lets the kernel answer */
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
