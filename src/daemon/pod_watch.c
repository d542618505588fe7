#include "daemon/pod_watch.h"

#include <fcntl.h>
#include <string.h>

#include "pods/file.h"
#include "util/macro.h"

/* How often the file is reread while inotify watches it. Without inotify, it is reread at every
 * heartbeat. */
#define WATCHED_READ_MS 1000

/* Returns an empty table after any failure, because showing no pod name is better than showing a
 * wrong name. */
static struct nd_pod_names read_names(void)
{
    struct nd_pod_names names = { 0 };
    struct nd_pod_file file = { 0 };
    const char *path = ND_POD_NAMES_DIR "/" ND_POD_NAMES_FILE;
    if (nd_pod_file_read(AT_FDCWD, path, ND_POD_NAMES_MAX_BYTES, &file) == 0 &&
        llabs(time(NULL) - file.modified) <= ND_POD_NAMES_TRUSTED_S)
        nd_pod_names_parse(file.bytes, file.len, &names);
    free(file.bytes);
    return names;
}

static void read_soon(struct nd_pod_watch *watch);

static void run_job(uv_work_t *job)
{
    ND_CONTAINER(job, struct nd_pod_watch, job)->read = read_names();
}

static void on_job_done(uv_work_t *job, ND_UNUSED int status)
{
    struct nd_pod_watch *watch = ND_CONTAINER(job, struct nd_pod_watch, job);
    bool is_outdated = watch->state == ND_POD_WATCH_READING_AGAIN;
    watch->state = ND_POD_WATCH_IDLE;
    if (uv_is_closing((uv_handle_t *)&watch->changes)) {
        nd_pod_names_deinit(&watch->read);
        return;
    }

    /* The kernel cache's hits are collected late. Collect them before an address loses its pod, so
     * that they are credited to the pod that had the address at the time. */
    if (!nd_pod_names_within(watch->names, &watch->read))
        nd_publisher_collect_all(watch->publisher);
    nd_pod_names_deinit(watch->names);
    *watch->names = watch->read;
    if (is_outdated)
        read_soon(watch);
}

static void read_soon(struct nd_pod_watch *watch)
{
    if (!watch->is_expected || !watch->may_read)
        return;

    if (watch->state != ND_POD_WATCH_IDLE)
        watch->state = ND_POD_WATCH_READING_AGAIN;
    else if (uv_queue_work(watch->changes.loop, &watch->job, run_job, on_job_done) == 0)
        watch->state = ND_POD_WATCH_READING;
}

static void on_change(uv_fs_event_t *changes, const char *file, ND_UNUSED int events,
                      ND_UNUSED int status)
{
    if (!file || strcmp(file, ND_POD_NAMES_FILE) == 0)
        read_soon(ND_CONTAINER(changes, struct nd_pod_watch, changes));
}

void nd_pod_watch_expect(struct nd_pod_watch *watch)
{
    watch->is_expected = true;
    if (!uv_is_active((uv_handle_t *)&watch->changes) &&
        uv_fs_event_start(&watch->changes, on_change, ND_POD_NAMES_DIR, 0) == 0)
        read_soon(watch);
}

void nd_pod_watch_beat(struct nd_pod_watch *watch)
{
    uint64_t now_ms = uv_now(watch->changes.loop);
    if (now_ms < watch->due_ms)
        return;

    watch->due_ms = uv_is_active((uv_handle_t *)&watch->changes) ? now_ms + WATCHED_READ_MS : 0;
    watch->may_read = true;
    read_soon(watch);
}

void nd_pod_watch_start(struct nd_pod_watch *watch, uv_loop_t *loop, struct nd_pod_names *names,
                        struct nd_publisher *publisher)
{
    *watch = (struct nd_pod_watch){ .names = names, .publisher = publisher };
    uv_fs_event_init(loop, &watch->changes);
    if (access(ND_POD_NAMES_DIR, F_OK) == 0) {
        nd_pod_watch_expect(watch);
        *names = read_names();
    }
}

void nd_pod_watch_stop(struct nd_pod_watch *watch)
{
    uv_close((uv_handle_t *)&watch->changes, NULL);
    nd_pod_names_deinit(watch->names);
}
