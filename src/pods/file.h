/* Reads a whole file that another program may have written, without trusting its kind or size. */
#pragma once

#include <stddef.h>
#include <time.h>

struct nd_pod_file {
    char *bytes; /* the caller frees them */
    size_t len;
    time_t modified;
};

/* `dir` and `path` are as for openat. Returns 0, -EINVAL if the file is not a regular file, -EFBIG
 * if it has more than max_bytes, or another negative errno. It may block on the disk. */
int nd_pod_file_read(int dir, const char *path, size_t max_bytes, struct nd_pod_file *out);
