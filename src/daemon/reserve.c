#include "daemon/reserve.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "util/macro.h"

/* Well above the sum of the parts' bounds on sockets, and the last to fit a table of 32 KiB. */
#define HIGHEST_FD 4093

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

static void never_ready(ND_UNUSED uv_poll_t *poll, ND_UNUSED int status, ND_UNUSED int events)
{
}

/* The table grows to hold the highest descriptor that was ever watched, and never shrinks. */
static void grow_table(uv_loop_t *loop)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    int low = eventfd(0, EFD_CLOEXEC);
    if (low < 0)
        return;
    int high = fcntl(low, F_DUPFD_CLOEXEC, (int)ND_MIN(files.rlim_cur - 1, (rlim_t)HIGHEST_FD));
    close(low);
    if (high < 0)
        return;

    uv_poll_t *poll = malloc(sizeof(*poll));
    if (poll && uv_poll_init(loop, poll, high) == 0) {
        uv_poll_start(poll, UV_READABLE, never_ready);
        uv_close((uv_handle_t *)poll, free_handle);
    } else {
        free(poll);
    }
    close(high);
}

static void do_nothing(ND_UNUSED uv_work_t *work)
{
}

void nd_reserve_loop(uv_loop_t *loop)
{
    static uv_work_t first_job;

    grow_table(loop);
    uv_queue_work(loop, &first_job, do_nothing, NULL);
}
