/* The file to which the query log is appended. Everything here may block. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Set fd to -1, and zero the rest. */
struct nd_log_file {
    int fd;
    char path[PATH_MAX]; /* "-" for standard output, or empty for no file */
    uint64_t tried_ms;   /* when it could last not be opened */
    int error;           /* the one that was last logged, or 0 */
    bool is_mid_line;    /* a write failed part of the way through a line */
};

/* For root, who is about to become that user. A file that this creates is the user's, so that the
 * daemon can open it again. Logs nothing. */
void nd_log_file_open_for(struct nd_log_file *file, const char *path, uid_t uid, gid_t gid);

/* Opens the path, unless it still names the file that is open. If the path is unchanged and cannot
 * be opened, the old file stays in use. Logs a failure. */
void nd_log_file_use(struct nd_log_file *file, const char *path);

/* Returns how many of the lines were lost. Logs a failure. */
size_t nd_log_file_write(struct nd_log_file *file, const char *lines, size_t len);
