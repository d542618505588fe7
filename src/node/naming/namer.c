#include "node/naming/namer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "node/naming/roster.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/random.h"

#define REWRITE_MS (ND_POD_NAMES_REWRITE_S * UINT64_C(1000))

/* How often to scan the directory when inotify cannot watch it, because the node has run out of
 * inotify instances or the directory does not exist yet. */
#define UNWATCHED_SCAN_MS 200

#define STOP_S 2 /* the longest wait for the thread to end, in case the disk is stuck */

struct nd_namer {
    const char *results;
    struct nd_roster roster;
    int changes_fd, stop_fd;
    pthread_t thread;

    uint64_t rewrite_ms;
    int error; /* of the last write */
};

/* The parent directory may belong to the daemon's user. O_NOFOLLOW keeps that user from making this
 * process, which is root, write elsewhere through a symbolic link. */
static int open_directory(void)
{
    mkdir(ND_POD_NAMES_PARENT, 0755);
    mkdir(ND_POD_NAMES_DIR, 0755);
    return open(ND_POD_NAMES_DIR, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* The DaemonSet runs this program in the daemon's group, so the node's other users need no access
 * to the list. In root's group, the daemon could read the list only as one of those users. */
static int write_new_file(const struct nd_roster *roster, int dir, const char *name)
{
    int fd = openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, getegid() ? 0640 : 0644);
    ND_AUTO(nd_fclosep) FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
    if (!file) {
        int ret = -errno;
        nd_closep(&fd);
        return ret;
    }
    nd_roster_print(roster, file);
    return fflush(file) != 0 || ferror(file) ? -errno : 0;
}

/* Writes a draft and renames it. The draft's name is random, because two instances write the list
 * during a rollout, and their process IDs may be equal. */
static int replace_file(const struct nd_roster *roster)
{
    ND_AUTO(nd_closep) int dir = open_directory();
    if (dir < 0)
        return -errno;

    uint64_t unique;
    nd_random_fill(&unique, sizeof(unique));
    char draft[32];
    snprintf(draft, sizeof(draft), ".%016" PRIx64, unique);

    int ret = write_new_file(roster, dir, draft);
    if (ret == 0 && renameat(dir, draft, dir, ND_POD_NAMES_FILE) < 0)
        ret = -errno;
    if (ret < 0)
        unlinkat(dir, draft, 0);
    return ret;
}

static void update(struct nd_namer *namer)
{
    uint64_t now_ms = nd_now_ms();
    bool changed = nd_roster_scan(&namer->roster, namer->results, now_ms);
    if (!changed && now_ms < namer->rewrite_ms)
        return;

    int error = replace_file(&namer->roster);
    if (namer->roster.entry_count == 0)
        error = 0; /* with no names to write, as when neither directory is mounted */
    if (error && error != namer->error)
        nd_log("pods will have no names: cannot write in %s: %s", ND_POD_NAMES_DIR,
               strerror(-error));
    namer->error = error;
    namer->rewrite_ms = now_ms + REWRITE_MS;
}

/* Returns whether inotify watches the directory. Adding the watch again is harmless, and picks up a
 * directory that has been replaced. */
static bool watch(struct nd_namer *namer)
{
    if (namer->changes_fd < 0)
        namer->changes_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    return inotify_add_watch(namer->changes_fd, namer->results,
                             IN_CLOSE_WRITE | IN_DELETE | IN_MOVE | IN_ONLYDIR) >= 0;
}

/* Returns false when it is time to stop. Every change leads to a scan, so events are not parsed. */
static bool await_change(const struct nd_namer *namer, bool is_watched)
{
    uint64_t now_ms = nd_now_ms();
    uint64_t due_ms = ND_MIN(namer->rewrite_ms, nd_roster_next_ms(&namer->roster));
    if (!is_watched)
        due_ms = ND_MIN(due_ms, now_ms + UNWATCHED_SCAN_MS);

    struct pollfd fds[] = { { namer->stop_fd, POLLIN, 0 }, { namer->changes_fd, POLLIN, 0 } };
    poll(fds, ND_LEN(fds), due_ms > now_ms ? (int)(due_ms - now_ms) : 0);

    char events[4096];
    while (read(namer->changes_fd, events, sizeof(events)) > 0)
        ;
    return !fds[0].revents;
}

static void *follow(void *arg)
{
    struct nd_namer *namer = arg;
    bool is_watched;
    do {
        is_watched = watch(namer);
        update(namer);
    } while (await_change(namer, is_watched));
    return NULL;
}

static void free_namer(struct nd_namer *namer)
{
    nd_roster_deinit(&namer->roster);
    nd_closep(&namer->changes_fd);
    nd_closep(&namer->stop_fd);
    free(namer);
}

struct nd_namer *nd_namer_start(const char *results)
{
    umask(S_IWGRP | S_IWOTH); /* the daemon is another user, and must be able to read */

    /* Create the directory now, because the daemon looks for it when it gets the first probe. */
    ND_AUTO(nd_closep) int dir = open_directory();

    struct nd_namer *namer = malloc(sizeof(*namer));
    if (!namer)
        return NULL;
    *namer = (struct nd_namer){ results, .changes_fd = -1, .stop_fd = eventfd(0, EFD_CLOEXEC) };

    int error = namer->stop_fd < 0 ? errno : pthread_create(&namer->thread, NULL, follow, namer);
    if (error) {
        nd_log("pods will have no names: %s", strerror(error));
        free_namer(ND_MOVE(namer));
    }
    return namer;
}

void nd_namer_stop(struct nd_namer *namer)
{
    if (!namer)
        return;

    eventfd_write(namer->stop_fd, 1);
    struct timespec deadline = { .tv_sec = time(NULL) + STOP_S };
    if (pthread_timedjoin_np(namer->thread, NULL, &deadline) == 0)
        free_namer(namer);
}
