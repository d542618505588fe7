/* A queue of lines for a thread that may block as it writes them. Whoever adds a line never waits:
 * while the queue is full, lines are dropped and counted. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

/* Set `deliver`, and zero the rest. It must be static, as a thread that is stuck outlives it. */
struct nd_spool {
    /* Runs on the thread. Is given whole lines, at most PIPE_BUF bytes; or none, after a wake. */
    void (*deliver)(const char *lines, size_t len);

    bool is_open, has_thread;
    int in, out; /* the queue is a pipe */
    pthread_t thread;
    atomic_uint_fast64_t dropped; /* lines; `deliver` may add to it */
};

/* Both return 0 or a negative errno, and do nothing the second time. Lines only queue until the
 * thread is started. The system may grant less room than is asked for; 0 takes its default. */
int nd_spool_open(struct nd_spool *spool, int room_bytes);
int nd_spool_start(struct nd_spool *spool);

/* The line ends with a newline, has no zero byte, and has at most PIPE_BUF bytes. */
void nd_spool_put(struct nd_spool *spool, const char *line, size_t len);

/* Has `deliver` called soon, even if there is no line. */
void nd_spool_wake(struct nd_spool *spool);

/* Starts the thread if need be, and waits up to a second for it to finish. Returns whether it did.
 */
bool nd_spool_close(struct nd_spool *spool);

/* For `deliver`. Waits as long as it takes, even if fd is non-blocking. Returns how many bytes were
 * written; if that is not all, errno says why. */
size_t nd_write_all(int fd, const char *text, size_t len);
