/* A non-blocking socket on the event loop, with a queue of bytes in each direction. Its owner
 * decides when to read and write, and limits the size of the queues.
 *
 * libuv's streams are not used, because they allocate for each write, have no place to add TLS, and
 * do not notice a hang-up while they are not reading. */
#pragma once

#include <stdbool.h>
#include <uv.h>

#include "util/buffer.h"

struct nd_io;

/* Called with the UV_ events that are ready. After an error on the socket, `events` is negative and
 * the socket is no longer watched. */
typedef void nd_io_ready_fn(struct nd_io *io, int events);

/* This must be the first member of its owner's struct. */
struct nd_io {
    int fd;      /* -1 once closed */
    int watched; /* see nd_io_watch */
    struct nd_buffer input, output;
    bool input_ended;

    /* These return a length or a negative errno. The owner may replace them, as for TLS. */
    ssize_t (*receive)(struct nd_io *io, void *bytes, size_t len);
    ssize_t (*send)(struct nd_io *io, const void *bytes, size_t len);

    unsigned holds; /* a reference count; add 1 to keep the memory until nd_io_release */
    nd_io_ready_fn *ready;
    uv_poll_t poll;
    uv_timer_t back_off;
};

/* Allocates the owner's struct of `size` bytes, sets up the nd_io at its start, and zeroes the
 * rest. Returns NULL if memory runs out. Takes ownership of fd even on failure. */
void *nd_io_new(size_t size, uv_loop_t *loop, int fd, nd_io_ready_fn *ready);

/* Closes the socket and drops the output. The struct and its input stay valid until the loop's turn
 * ends, so a callback may close the socket that it was called for. */
void nd_io_close(struct nd_io *io);
void nd_io_release(struct nd_io *io);

/* Sets the UV_ events to wait for, which may be none. Does nothing after nd_io_close. */
void nd_io_watch(struct nd_io *io, int events);

/* Stops watching the socket for a moment, and then watches for UV_READABLE again. Use it when
 * accept fails: the listening socket stays readable, so the loop would otherwise spin. */
void nd_io_back_off(struct nd_io *io);

/* Each function makes one attempt, and returns the number of bytes moved, 0 if the socket is not
 * ready, or a negative errno. A read makes room for at least `room` bytes, and reads at most
 * `most`. At the end of the stream, it sets input_ended and returns 0. */
ssize_t nd_io_read(struct nd_io *io, size_t room, size_t most);
ssize_t nd_io_write(struct nd_io *io);

/* The memory that the kernel holds for output which the peer has not yet taken. */
size_t nd_io_kernel_bytes(const struct nd_io *io);

/* Whether the kernel holds more output than a few short messages. It keeps that memory even after
 * the socket is closed, when the daemon's limits no longer count it. */
static inline bool nd_io_has_backlog(const struct nd_io *io)
{
    return nd_io_kernel_bytes(io) > ND_BUFFER_SMALL;
}

static inline bool nd_io_is_closed(const struct nd_io *io)
{
    return io->fd < 0;
}
