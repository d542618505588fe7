/* Keeps the daemon's table of pods' names equal to the file that neardns-node writes. */
#pragma once

#include <uv.h>

#include "daemon/publisher.h"
#include "pods/names.h"

struct nd_pod_watch {
    struct nd_pod_names *names;
    struct nd_publisher *publisher;
    bool is_expected; /* the file's directory has been seen, or neardns-node has */
    bool may_read;
    uint64_t due_ms; /* by the loop's clock */
    uv_fs_event_t changes;

    enum {
        ND_POD_WATCH_IDLE,
        ND_POD_WATCH_READING,
        ND_POD_WATCH_READING_AGAIN
    } state;
    uv_work_t job;
    struct nd_pod_names read; /* the job's result */
};

/* Fills the table at once, so that the first query already finds its pod. */
void nd_pod_watch_start(struct nd_pod_watch *watch, uv_loop_t *loop, struct nd_pod_names *names,
                        struct nd_publisher *publisher);

/* neardns-node runs, so the directory may exist by now. */
void nd_pod_watch_expect(struct nd_pod_watch *watch);

/* Call every heartbeat, once the daemon has dropped its privileges: later reads take a thread, so
 * they wait for the first call. This finds a file that has grown too old, and any change of which
 * inotify could not tell. It does nothing on a machine without pods. */
void nd_pod_watch_beat(struct nd_pod_watch *watch);

/* Empties the table. The struct must last until the loop has run out. */
void nd_pod_watch_stop(struct nd_pod_watch *watch);
