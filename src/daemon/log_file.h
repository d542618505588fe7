/* Opens the query log's file, and appends to it. Every function here may block. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Set fd to -1, and zero the rest. */
struct nd_log_file {
    int fd;
    char path[PATH_MAX]; /* "-" for standard output, or empty for no file */
    uint64_t tried_ms;   /* when opening the file last failed */
    int error;           /* the errno that was last logged, or 0 */
    bool is_mid_line;    /* a write failed part of the way through a line */
};

/* Opens the file as root, before the daemon switches to the given user. If this creates the file,
 * it makes that user the owner, so that the daemon can reopen the file later. Logs nothing. */
void nd_log_file_open_for(struct nd_log_file *file, const char *path, uid_t uid, gid_t gid);

/* Opens the path, unless it still names the file that is open. If the path is the same as before
 * but cannot be opened, the old file stays in use. Logs any failure. */
void nd_log_file_use(struct nd_log_file *file, const char *path);

/* Appends the lines, and returns how many of them were lost. Logs any failure. */
size_t nd_log_file_write(struct nd_log_file *file, const char *lines, size_t len);
