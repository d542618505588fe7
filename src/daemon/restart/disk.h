/* Reads and writes the snapshot in the state directory. Writes run as jobs on the thread pool, one
 * at a time. */
#pragma once

#include <limits.h>
#include <uv.h>

#include "life/life.h"

/* Set `life`, and zero the rest. */
struct nd_disk {
    struct nd_life *life;

    /* While a job runs, only the pool's thread may touch the remaining fields. */
    uv_work_t work;
    enum nd_disk_job job;
    const uint8_t *bytes;
    size_t len;
    int error;
    char dir[PATH_MAX];
    FILE *file; /* the temporary file, or NULL */
};

/* Loads the snapshot into the cache, and blocks meanwhile. A snapshot that cannot be used is logged
 * and skipped entirely. */
void nd_disk_load(struct nd_life *life, const char *dir);

/* Creates the directory if necessary, and logs a warning if a save there would fail. Blocks. */
void nd_disk_check(const char *dir);

/* Whether a directory entry is "." or "..", or a file that the daemon keeps in its state
 * directory. */
bool nd_disk_owns_file(const char *name);

/* Starts a job. `dir` is read only for ND_DISK_CREATE, so a save finishes in the directory where it
 * began even if a reload changes the setting. */
void nd_disk_start(struct nd_disk *disk, uv_loop_t *loop, const char *dir, enum nd_disk_job job,
                   const uint8_t *bytes, size_t len);
