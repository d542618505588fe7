/* Reads and writes the file of overrides in the state directory. Writes run on the thread pool. */
#pragma once

#include <limits.h>
#include <uv.h>

#include "life/override_store.h"

#define ND_OVERRIDES_FILE "overrides"
#define ND_OVERRIDES_TEMP_FILE "overrides.new"

/* Set `store`, and zero the rest. */
struct nd_override_file {
    struct nd_override_store *store;

    /* While a write runs, only the pool's thread may touch the remaining fields. */
    uv_work_t work;
    const uint8_t *bytes;
    size_t len;
    int error;
    char dir[PATH_MAX];
};

/* Loads the overrides, and blocks meanwhile. A file that cannot be used is logged and skipped
 * entirely. */
void nd_override_file_load(struct nd_override_file *file, const char *dir);

/* Replaces the file, or removes it if len is 0. Borrows the bytes until
 * nd_override_store_disk_done. */
void nd_override_file_save(struct nd_override_file *file, uv_loop_t *loop, const char *dir,
                           const uint8_t *bytes, size_t len);
