/* A non-blocking socket on the loop, with a queue of bytes in each direction. Its owner decides
 * when to read and write, and bounds the queues.
 *
 * libuv's streams do not serve here: they allocate for each write, leave no place for TLS, and
 * notice no hang-up while they are not reading. */
#pragma once

#include <stdbool.h>
#include <uv.h>

#include "util/buffer.h"

struct nd_io;

/* Given the UV_ events that are ready, or a negative number after an error on the socket, which
 * also ends the watch. */
typedef void nd_io_ready_fn(struct nd_io *io, int events);

/* The first member of its owner's struct. */
struct nd_io {
    int fd;      /* -1 once closed */
    int watched; /* see nd_io_watch */
    struct nd_buffer input, output;
    bool input_ended;

    /* These return a length or a negative errno. The owner may replace them, as for TLS. */
    ssize_t (*receive)(struct nd_io *io, void *bytes, size_t len);
    ssize_t (*send)(struct nd_io *io, const void *bytes, size_t len);

    unsigned holds; /* Add one to keep the memory until nd_io_release. */
    nd_io_ready_fn *ready;
    uv_poll_t poll;
    uv_timer_t back_off;
};

/* Returns the owner's struct, of `size` bytes and otherwise zeroed, or NULL if out of memory. Owns
 * fd even then. */
void *nd_io_new(size_t size, uv_loop_t *loop, int fd, nd_io_ready_fn *ready);

/* Closes the socket and drops the output. The struct and its input last until the loop's turn
 * ends, so a callback may close the socket that it was called for. */
void nd_io_close(struct nd_io *io);
void nd_io_release(struct nd_io *io);

/* Sets the UV_ events to wait for, which may be none. Does nothing once closed. */
void nd_io_watch(struct nd_io *io, int events);

/* Watches nothing for a moment, and then UV_READABLE. For a listening socket whose client cannot
 * be accepted: it stays readable, and the loop would spin. */
void nd_io_back_off(struct nd_io *io);

/* Each makes one attempt, and returns the bytes moved, 0 if it has to wait, or a negative errno.
 * A read makes room for at least `room` bytes and takes at most `most`. At the end of the stream,
 * it sets input_ended and returns 0. */
ssize_t nd_io_read(struct nd_io *io, size_t room, size_t most);
ssize_t nd_io_write(struct nd_io *io);

/* The memory that the kernel holds for output which the peer has not yet taken. */
size_t nd_io_kernel_bytes(const struct nd_io *io);

/* Whether that is more than a few short messages. The kernel keeps it even after a close, when it
 * no longer counts towards any bound of ours. */
static inline bool nd_io_has_backlog(const struct nd_io *io)
{
    return nd_io_kernel_bytes(io) > ND_BUFFER_SMALL;
}

static inline bool nd_io_is_closed(const struct nd_io *io)
{
    return io->fd < 0;
}
