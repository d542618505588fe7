#include "daemon/restart/override_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "life/dump.h"
#include "life/override_format.h"
#include "util/log.h"

static int read_file(struct nd_override_store *store, const char *path)
{
    ND_AUTO(nd_closep) int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return -errno;

    ND_AUTO(nd_freep) uint8_t *bytes = malloc(ND_OVERRIDES_BYTES_MAX);
    ssize_t len = bytes ? read(fd, bytes, ND_OVERRIDES_BYTES_MAX) : -1;
    return len < 0 ? -errno : nd_override_store_load(store, bytes, len);
}

void nd_override_file_load(struct nd_override_file *file, const char *dir)
{
    char path[PATH_MAX + sizeof("/" ND_OVERRIDES_FILE)];
    snprintf(path, sizeof(path), "%s/" ND_OVERRIDES_FILE, dir);
    int ret = read_file(file->store, path);
    if (ret < 0 && ret != -ENOENT && ret != -ENOTDIR && !file->store->has_inherited)
        nd_log("skipping the blocks and pins in %s: %s", path, nd_dump_error_text(ret));
}

/* The next three functions run on the thread pool, and return 0 or a negative errno. */

static int write_temp_file(const struct nd_override_file *file, int dir_fd)
{
    unlinkat(dir_fd, ND_OVERRIDES_TEMP_FILE, 0);
    ND_AUTO(nd_closep)
    int fd = openat(dir_fd, ND_OVERRIDES_TEMP_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return -errno;

    ssize_t written = write(fd, file->bytes, file->len);
    if (written < 0 || fsync(fd) < 0)
        return -errno;
    return (size_t)written < file->len ? -ENOSPC : 0;
}

static int replace(const struct nd_override_file *file, int dir_fd)
{
    int ret = write_temp_file(file, dir_fd);
    if (ret == 0 && renameat(dir_fd, ND_OVERRIDES_TEMP_FILE, dir_fd, ND_OVERRIDES_FILE) < 0)
        ret = -errno;
    if (ret < 0)
        unlinkat(dir_fd, ND_OVERRIDES_TEMP_FILE, 0);
    return ret;
}

/* A missing file counts as removed. On a read-only file system, unlinkat would fail even then. */
static int erase(int dir_fd)
{
    if (faccessat(dir_fd, ND_OVERRIDES_FILE, F_OK, 0) < 0 && errno == ENOENT)
        return 0;
    return unlinkat(dir_fd, ND_OVERRIDES_FILE, 0) < 0 ? -errno : 0;
}

static void run_job(uv_work_t *work)
{
    struct nd_override_file *file = ND_CONTAINER(work, struct nd_override_file, work);
    if (file->len)
        mkdir(file->dir, 0700);

    ND_AUTO(nd_closep) int dir_fd = open(file->dir, O_DIRECTORY | O_CLOEXEC);
    if (dir_fd < 0) {
        file->error = !file->len && (errno == ENOENT || errno == ENOTDIR) ? 0 : -errno;
        return;
    }
    file->error = file->len ? replace(file, dir_fd) : erase(dir_fd);
    fsync(dir_fd); /* errors are ignored, since some file systems cannot sync a directory */
}

static void on_done(uv_work_t *work, ND_UNUSED int status)
{
    struct nd_override_file *file = ND_CONTAINER(work, struct nd_override_file, work);
    if (file->error)
        ND_LOG_LIMITED("cannot save the blocks and pins in %s: %s", file->dir,
                       strerror(-file->error));
    nd_override_store_disk_done(file->store, file->error);
}

void nd_override_file_save(struct nd_override_file *file, uv_loop_t *loop, const char *dir,
                           const uint8_t *bytes, size_t len)
{
    snprintf(file->dir, sizeof(file->dir), "%s", dir);
    file->bytes = bytes;
    file->len = len;
    uv_queue_work(loop, &file->work, run_job, on_done);
}
