#include "util/io.h"

#include <errno.h>
#include <linux/sock_diag.h>

#include "util/macro.h"

enum {
    BACK_OFF_MS = 100,
    BACKING_OFF = -1, /* as a value of `watched` */
};

static ssize_t receive_plain(struct nd_io *io, void *bytes, size_t len)
{
    ssize_t got = recv(io->fd, bytes, len, 0);
    return got < 0 ? -errno : got;
}

static ssize_t send_plain(struct nd_io *io, const void *bytes, size_t len)
{
    ssize_t sent = send(io->fd, bytes, len, MSG_NOSIGNAL);
    return sent >= 0 ? sent : errno == EPIPE ? -ECONNRESET : -errno;
}

void *nd_io_new(size_t size, uv_loop_t *loop, int fd, nd_io_ready_fn *ready)
{
    struct nd_io *io = calloc(1, size);
    if (!io || uv_poll_init(loop, &io->poll, fd) < 0) {
        free(io);
        close(fd);
        return NULL;
    }

    uv_timer_init(loop, &io->back_off);
    io->poll.data = io->back_off.data = io;
    io->holds = 2; /* one for each handle */
    io->fd = fd;
    io->ready = ready;
    io->receive = receive_plain;
    io->send = send_plain;
    return io;
}

void nd_io_release(struct nd_io *io)
{
    if (--io->holds == 0) {
        nd_buffer_deinit(&io->input);
        free(io);
    }
}

static void on_handle_closed(uv_handle_t *handle)
{
    nd_io_release(handle->data);
}

void nd_io_close(struct nd_io *io)
{
    uv_close((uv_handle_t *)&io->poll, on_handle_closed);
    uv_close((uv_handle_t *)&io->back_off, on_handle_closed);
    nd_buffer_deinit(&io->output);
    close(io->fd);
    io->fd = -1;
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    struct nd_io *io = poll->data;
    if (status < 0)
        io->watched = 0; /* libuv has stopped the handle */
    io->ready(io, status < 0 ? status : events);
}

void nd_io_watch(struct nd_io *io, int events)
{
    /* uv_poll_start costs two epoll_ctl calls, even when nothing changes. */
    if (nd_io_is_closed(io) || events == io->watched)
        return;
    io->watched = events;
    uv_timer_stop(&io->back_off);
    uv_poll_start(&io->poll, events, on_poll);
}

static void on_back_off_ended(uv_timer_t *timer)
{
    nd_io_watch(timer->data, UV_READABLE);
}

void nd_io_back_off(struct nd_io *io)
{
    io->watched = BACKING_OFF;
    uv_poll_stop(&io->poll);
    uv_timer_start(&io->back_off, on_back_off_ended, BACK_OFF_MS, 0);
}

ssize_t nd_io_read(struct nd_io *io, size_t room, size_t most)
{
    uint8_t *at = nd_buffer_reserve(&io->input, room);
    if (!at)
        return -ENOMEM;

    ssize_t got = io->receive(io, at, ND_MIN(most, io->input.capacity - io->input.end));
    if (got < 0)
        return got == -EAGAIN ? 0 : got;
    io->input.end += got;
    io->input_ended = got == 0;
    return got;
}

ssize_t nd_io_write(struct nd_io *io)
{
    size_t len = nd_buffer_len(&io->output);
    ssize_t sent = len > 0 ? io->send(io, io->output.data + io->output.start, len) : 0;
    if (sent < 0)
        return sent == -EAGAIN ? 0 : sent;
    io->output.start += sent;
    return sent;
}

size_t nd_io_kernel_bytes(const struct nd_io *io)
{
    /* TCP counts in the first of these, and Unix sockets in the second. */
    uint32_t info[SK_MEMINFO_VARS] = { 0 };
    getsockopt(io->fd, SOL_SOCKET, SO_MEMINFO, info, &(socklen_t){ sizeof(info) });
    return ND_MAX(info[SK_MEMINFO_WMEM_QUEUED], info[SK_MEMINFO_WMEM_ALLOC]);
}
