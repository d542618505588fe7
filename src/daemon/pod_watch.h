/* Keeps the daemon's table of pod names up to date with the file that neardns-node writes. */
#pragma once

#include <uv.h>

#include "daemon/publisher.h"
#include "pods/names.h"

struct nd_pod_watch {
    struct nd_pod_names *names;
    struct nd_publisher *publisher;
    bool is_expected; /* the file's directory exists, or neardns-node has sent a probe */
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

/* Fills the table before it returns, so that even the first query is matched to its pod. */
void nd_pod_watch_start(struct nd_pod_watch *watch, uv_loop_t *loop, struct nd_pod_names *names,
                        struct nd_publisher *publisher);

/* Reports that neardns-node is running, so the file's directory may exist by now. */
void nd_pod_watch_expect(struct nd_pod_watch *watch);

/* Call this at every heartbeat, but only after the daemon has dropped its privileges. Rereading the
 * file uses the thread pool, so it does not begin until the first call. The periodic read notices a
 * file that is too old to trust, and any change that inotify missed. It does nothing on a machine
 * without pods. */
void nd_pod_watch_beat(struct nd_pod_watch *watch);

/* Empties the table. The struct must stay valid until the loop has finished. */
void nd_pod_watch_stop(struct nd_pod_watch *watch);
