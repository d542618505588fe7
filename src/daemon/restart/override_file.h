/* The file of overrides in the state directory. It is written on the thread pool. */
#pragma once

#include <limits.h>
#include <uv.h>

#include "life/override_store.h"

#define ND_OVERRIDES_FILE "overrides"
#define ND_OVERRIDES_TEMP_FILE "overrides.new"

/* All zeroes at first, apart from store. */
struct nd_override_file {
    struct nd_override_store *store;

    /* The rest belongs to the pool's thread during a write. */
    uv_work_t work;
    const uint8_t *bytes;
    size_t len;
    int error;
    char dir[PATH_MAX];
};

/* Blocks. A file that cannot be used is reported, and skipped whole. */
void nd_override_file_load(struct nd_override_file *file, const char *dir);

/* Replaces the file, or removes it if len is 0. Borrows the bytes until
 * nd_override_store_disk_done. */
void nd_override_file_save(struct nd_override_file *file, uv_loop_t *loop, const char *dir,
                           const uint8_t *bytes, size_t len);
