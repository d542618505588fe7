/* Runs a libuv loop from a test. The file that includes this must define `uv_loop_t loop`. */
#pragma once

#include <unistd.h>
#include <uv.h>

#include "unit.h"
#include "util/clock.h"

#define RUN_UNTIL(condition)                                               \
    for (uint64_t end_ms = nd_now_ms() + 3000; !(condition); usleep(50)) { \
        if (nd_now_ms() > end_ms)                                          \
            ck_abort_msg("timed out waiting for %s", #condition);          \
        uv_run(&loop, UV_RUN_NOWAIT);                                      \
    }

static inline void on_deadline(uv_timer_t *timer)
{
    uv_close((uv_handle_t *)timer, NULL);
}

/* Runs the loop for `ms`, and returns how many turns it took. A high count shows that it spins. */
static inline unsigned run_for(uv_loop_t *loop, uint64_t ms)
{
    uv_timer_t timer;
    uv_timer_init(loop, &timer);
    uv_update_time(loop);
    uv_timer_start(&timer, on_deadline, ms, 0);

    unsigned turns = 0;
    for (; !uv_is_closing((uv_handle_t *)&timer); turns++)
        uv_run(loop, UV_RUN_ONCE);
    uv_run(loop, UV_RUN_NOWAIT);
    return turns;
}
