#include "daemon/log_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "util/clock.h"
#include "util/log.h"
#include "util/spool.h"

/* Without O_NONBLOCK, opening a FIFO would wait for its reader. */
#define OPEN_FLAGS (O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)
#define MODE 0600
#define RETRY_MS 1000

static bool is_stdout(const char *path)
{
    return strcmp(path, "-") == 0;
}

static void set_path(struct nd_log_file *file, const char *path)
{
    *stpncpy(file->path, path, sizeof(file->path) - 1) = '\0';
}

/* The daemon's user may be able to write to the directory. Root therefore does not follow a
 * symbolic link there, and changes the owner only of a file that it has just created. */
void nd_log_file_open_for(struct nd_log_file *file, const char *path, uid_t uid, gid_t gid)
{
    if (is_stdout(path))
        return;
    set_path(file, path);

    file->fd = open(path, OPEN_FLAGS | O_CREAT | O_EXCL, MODE);
    if (file->fd < 0)
        file->fd = open(path, OPEN_FLAGS | O_NOFOLLOW);
    else if (fchown(file->fd, uid, gid) < 0)
        return; /* the file still belongs to root, but it is open and usable */
}

/* An error is logged once, however long it lasts. */
static void report(struct nd_log_file *file, const char *action, const char *effect)
{
    int error = errno;
    if (error != file->error)
        nd_log("cannot %s the query log %s: %s%s", action, file->path, strerror(error), effect);
    file->error = error;
}

static void set_fd(struct nd_log_file *file, int fd)
{
    nd_closep(&file->fd);
    file->fd = fd;
    file->error = 0;
    file->is_mid_line = false;
}

static void open_path(struct nd_log_file *file)
{
    int fd = is_stdout(file->path) ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                                   : open(file->path, OPEN_FLAGS | O_CREAT, MODE);
    if (fd >= 0) {
        set_fd(file, fd);
        return;
    }
    report(file, "open", file->fd >= 0 ? "; writing to the old file" : "");
    file->tried_ms = nd_now_ms();
}

static bool is_current(const struct nd_log_file *file)
{
    struct stat named, open;
    return stat(file->path, &named) == 0 && fstat(file->fd, &open) == 0 &&
           named.st_dev == open.st_dev && named.st_ino == open.st_ino;
}

void nd_log_file_use(struct nd_log_file *file, const char *path)
{
    if (strcmp(path, file->path) != 0) {
        set_fd(file, -1);
        set_path(file, path);
    }
    if (*path && (file->fd < 0 || !is_current(file)))
        open_path(file);
}

static size_t count_lines(const char *text, size_t len)
{
    size_t count = 0;
    for (size_t i = 0; i < len; i++)
        count += text[i] == '\n';
    return count;
}

size_t nd_log_file_write(struct nd_log_file *file, const char *lines, size_t len)
{
    if (len == 0)
        return 0;
    if (file->fd < 0 && *file->path && nd_now_ms() - file->tried_ms >= RETRY_MS)
        open_path(file);
    if (file->fd < 0)
        return count_lines(lines, len);

    /* If a full disk cut the last line short, end that line so that the next line stays
     * readable. */
    if (file->is_mid_line)
        file->is_mid_line = nd_write_all(file->fd, "\n", 1) == 0;
    size_t done = file->is_mid_line ? 0 : nd_write_all(file->fd, lines, len);

    if (done < len)
        report(file, "write to", "");
    else
        file->error = 0;
    if (done > 0)
        file->is_mid_line = lines[done - 1] != '\n';
    return count_lines(lines + done, len - done);
}
