/* The log: lines on stderr, each starting with the program's name. Between nd_log_start and
 * nd_log_stop, logging never blocks. Lines are queued for a writer thread, and while that queue is
 * full they are dropped and counted. */
#pragma once

#include <stdint.h>

#include "util/macro.h"

/* nd_log_start makes lines go to the queue, and nd_log_start_thread starts writing them out. Before
 * nd_log_start and after nd_log_stop, lines are written directly. Both return 0 or a negative
 * errno. */
int nd_log_start(void);
int nd_log_start_thread(void);

/* Starts the writer thread if it is not running, and waits up to a second for it to write the
 * queued lines. */
void nd_log_stop(void);

void nd_log(const char *format, ...) ND_PRINTF(1);

/* Lines lost to a full queue so far. */
uint64_t nd_log_dropped(void);

struct nd_log_limit {
    uint64_t busy_until_ms;
    unsigned skipped;
};

void nd_log_limited(struct nd_log_limit *limit, const char *format, ...) ND_PRINTF(2);

/* Use this for any line that traffic can cause. Each call site may log five lines at once, and
 * after that one line every five seconds, which says how many were skipped. */
#define ND_LOG_LIMITED(...)                   \
    do {                                      \
        static struct nd_log_limit limit_;    \
        nd_log_limited(&limit_, __VA_ARGS__); \
    } while (0)
