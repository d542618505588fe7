#include "util/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#define WAKE '\0'

size_t nd_write_all(int fd, const char *text, size_t len)
{
    size_t done = 0;
    while (done < len) {
        ssize_t written = write(fd, text + done, len - done);
        if (written >= 0)
            done += written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
        else if (errno != EINTR)
            break;
    }
    return done;
}

/* Removes the bytes that nd_spool_wake wrote, and returns the remaining length. */
static size_t remove_wakes(char *text, size_t len)
{
    for (char *wake; (wake = memchr(text, WAKE, len)); len--)
        memmove(wake, wake + 1, text + len - (wake + 1));
    return len;
}

/* The writer thread. It delivers only whole lines, because another process may write to the same
 * file or pipe between two writes. */
static void *run(void *arg)
{
    struct nd_spool *spool = arg;
    char text[PIPE_BUF];
    size_t len = 0;

    for (ssize_t got; (got = read(spool->out, text + len, sizeof(text) - len)) != 0;) {
        if (got < 0)
            continue;
        len = remove_wakes(text, len + got);

        const char *last = memrchr(text, '\n', len);
        size_t whole = last ? last + 1 - text : 0;
        spool->deliver(text, whole);
        len -= whole;
        memmove(text, text + whole, len);
    }
    return NULL;
}

int nd_spool_open(struct nd_spool *spool, int room_bytes)
{
    if (spool->is_open)
        return 0;

    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    fcntl(ends[1], F_SETFL, O_NONBLOCK);
    if (room_bytes)
        fcntl(ends[1], F_SETPIPE_SZ, room_bytes);

    spool->out = ends[0];
    spool->in = ends[1];
    spool->is_open = true;
    return 0;
}

int nd_spool_start(struct nd_spool *spool)
{
    int error = spool->has_thread ? 0 : pthread_create(&spool->thread, NULL, run, spool);
    spool->has_thread = error == 0;
    return -error;
}

/* A write of up to PIPE_BUF bytes to a pipe succeeds whole or not at all. */
void nd_spool_put(struct nd_spool *spool, const char *line, size_t len)
{
    if (write(spool->in, line, len) < 0)
        spool->dropped++;
}

void nd_spool_wake(struct nd_spool *spool)
{
    if (write(spool->in, &(char){ WAKE }, 1) < 0)
        return; /* the queue is full, so `deliver` is due anyway */
}

bool nd_spool_close(struct nd_spool *spool)
{
    if (!spool->is_open)
        return !spool->has_thread;
    close(spool->in);
    spool->is_open = false;

    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += 1;
    if (nd_spool_start(spool) < 0 || pthread_timedjoin_np(spool->thread, NULL, &deadline) != 0)
        return false;

    close(spool->out);
    spool->has_thread = false;
    return true;
}
