/* Lines on stderr, after the program's name. Between start and stop, logging never blocks: lines
 * queue for a writer thread, and are dropped and counted while that queue is full. */
#pragma once

#include <stdint.h>

#include "util/macro.h"

/* Until then, and after stop, lines are written directly. Both return 0 or a negative errno. Lines
 * only queue until the thread is started, which stop also does. */
int nd_log_start(void);
int nd_log_start_thread(void);

/* Waits briefly for queued lines to be written. */
void nd_log_stop(void);

void nd_log(const char *format, ...) ND_PRINTF(1);

/* Lines lost to a full queue so far. */
uint64_t nd_log_dropped(void);

struct nd_log_limit {
    uint64_t busy_until_ms;
    unsigned skipped;
};

void nd_log_limited(struct nd_log_limit *limit, const char *format, ...) ND_PRINTF(2);

/* For anything that traffic can cause: each call site gets five lines at once, and then one every
 * five seconds, which says how many were skipped. */
#define ND_LOG_LIMITED(...)                   \
    do {                                      \
        static struct nd_log_limit limit_;    \
        nd_log_limited(&limit_, __VA_ARGS__); \
    } while (0)
