/* A queue of lines for a writer thread, which may block while it writes them. Adding a line never
 * blocks: while the queue is full, lines are dropped and counted. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

/* Set `deliver`, and zero the rest. The struct must be static, because a writer thread that is
 * stuck can still be using it after nd_spool_close. */
struct nd_spool {
    /* Called on the thread with whole lines, at most PIPE_BUF bytes of them. `len` can be 0, as
     * after nd_spool_wake. */
    void (*deliver)(const char *lines, size_t len);

    bool is_open, has_thread;
    int in, out; /* the queue is a pipe */
    pthread_t thread;
    atomic_uint_fast64_t dropped; /* the number of lines dropped; `deliver` may add to it */
};

/* nd_spool_open creates the queue, and nd_spool_start starts the thread that empties it. Both
 * return 0 or a negative errno, and do nothing if called again. The kernel may grant less than
 * room_bytes, and 0 asks for its default. */
int nd_spool_open(struct nd_spool *spool, int room_bytes);
int nd_spool_start(struct nd_spool *spool);

/* The line must end with a newline, contain no zero byte, and have at most PIPE_BUF bytes. */
void nd_spool_put(struct nd_spool *spool, const char *line, size_t len);

/* Makes the thread call `deliver` soon, even if no line is queued. */
void nd_spool_wake(struct nd_spool *spool);

/* Closes the queue, starts the thread if it is not running, and waits up to a second for it to
 * deliver the remaining lines. Returns whether the thread has ended. */
bool nd_spool_close(struct nd_spool *spool);

/* A helper for `deliver` functions. It blocks until all the text is written, even if fd is
 * non-blocking. Returns the number of bytes written; if that is less than `len`, errno says why. */
size_t nd_write_all(int fd, const char *text, size_t len);
