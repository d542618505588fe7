/* When the daemon serves: from its start, until it retires for a successor or is told to stop, and
 * again if the successor goes first. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <uv.h>

struct nd_daemon;

struct nd_life {
    bool serving;
    bool retired;  /* a successor serves */
    bool relieved; /* on the way out, the daemon before us serves again */
    unsigned beats;
    uint64_t stopping_ms; /* when it was told to stop, or 0 */
    uint64_t paused_ms;
    uv_timer_t stopper;
};

/* Gets the sockets and the cache, from wherever they are, and starts to serve. Returns 0, or a
 * negative errno once logged. */
int nd_life_start(struct nd_daemon *daemon);

void nd_life_retire(struct nd_daemon *daemon);

/* Does nothing unless retired. */
void nd_life_resume(struct nd_daemon *daemon);

/* Drains, saves, and then stops the loop. */
void nd_life_stop(struct nd_daemon *daemon);

/* Call at each heartbeat. */
void nd_life_beat(struct nd_daemon *daemon);
