#include "daemon/restart/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "daemon/restart/override_file.h"
#include "util/clock.h"
#include "util/log.h"

#define FILE_NAME "cache"
#define TEMP_NAME "cache.new"

struct path {
    char s[PATH_MAX + sizeof("/" TEMP_NAME)];
};

static struct path path_in(const char *dir, const char *name)
{
    struct path path;
    snprintf(path.s, sizeof(path.s), "%s/%s", dir, name);
    return path;
}

bool nd_disk_owns_file(const char *name)
{
    static const char *const own_names[] = {
        ".", "..", FILE_NAME, TEMP_NAME, ND_OVERRIDES_FILE, ND_OVERRIDES_TEMP_FILE
    };
    for (size_t i = 0; i < ND_LEN(own_names); i++)
        if (strcmp(name, own_names[i]) == 0)
            return true;
    return false;
}

static int read_file(struct nd_life *life, const char *path)
{
    ND_AUTO(nd_closep) int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat file;
    if (fd < 0 || fstat(fd, &file) < 0)
        return -errno;
    if (file.st_size == 0)
        return -ENODATA;

    uint8_t *bytes = mmap(NULL, file.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return -errno;
    int ret = nd_dump_load(&life->cx, bytes, file.st_size);
    munmap(bytes, file.st_size);
    return ret;
}

void nd_disk_load(struct nd_life *life, const char *dir)
{
    struct path path = path_in(dir, FILE_NAME);
    int ret = read_file(life, path.s);
    if (ret == 0)
        nd_log("loaded %zu entries from %s", nd_cache_usage(life->cx.cache).entries, path.s);
    else if (ret != -ENOENT)
        nd_log("skipping the snapshot %s: %s", path.s, nd_dump_error_text(ret));
}

static bool make_dir(const char *dir)
{
    return mkdir(dir, 0700) == 0 || errno == EEXIST;
}

void nd_disk_check(const char *dir)
{
    if (!make_dir(dir) || faccessat(AT_FDCWD, dir, W_OK | X_OK, AT_EACCESS) < 0)
        nd_log("cannot save the cache in %s: %s", dir, strerror(errno));
}

/* The functions from here to run_job run on the thread pool. They return false on failure, and
 * leave the cause in errno. */

/* The snapshot reveals which names were looked up, so only its owner may read it. */
static bool create(struct nd_disk *disk, const char *temp)
{
    nd_fclosep(&disk->file);
    unlink(temp);
    int fd = make_dir(disk->dir) ? open(temp, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;
    disk->file = fd < 0 ? NULL : fdopen(fd, "w");
    if (!disk->file) {
        int error = errno;
        nd_closep(&fd);
        errno = error;
    }
    return disk->file;
}

static bool append(struct nd_disk *disk)
{
    return fwrite(disk->bytes, 1, disk->len, disk->file) == disk->len;
}

/* Whether the path still names this daemon's temporary file. Another daemon may have replaced
 * it. */
static bool is_ours(const struct nd_disk *disk, const char *temp)
{
    struct stat opened, named;
    return disk->file && fstat(fileno(disk->file), &opened) == 0 && stat(temp, &named) == 0 &&
           opened.st_ino == named.st_ino;
}

static bool commit(struct nd_disk *disk, const char *temp, const char *snapshot)
{
    if (!append(disk) || fflush(disk->file) != 0 || fsync(fileno(disk->file)) < 0)
        return false;
    errno = ESTALE;
    return is_ours(disk, temp) && rename(temp, snapshot) == 0;
}

/* Succeeds whenever no snapshot exists afterwards. On a read-only file system, unlink fails even
 * for a missing file. */
static bool erase(const char *snapshot)
{
    int error = unlink(snapshot) < 0 ? errno : 0;
    bool is_gone = access(snapshot, F_OK) < 0 && (errno == ENOENT || errno == ENOTDIR);
    errno = error;
    return is_gone;
}

static void run_job(uv_work_t *work)
{
    struct nd_disk *disk = ND_CONTAINER(work, struct nd_disk, work);
    struct path temp = path_in(disk->dir, TEMP_NAME), snapshot = path_in(disk->dir, FILE_NAME);

    bool ok = true;
    if (disk->job == ND_DISK_CREATE)
        ok = create(disk, temp.s);
    else if (disk->job == ND_DISK_WRITE)
        ok = append(disk);
    else if (disk->job == ND_DISK_COMMIT)
        ok = commit(disk, temp.s, snapshot.s);
    else if (disk->job == ND_DISK_ERASE || is_ours(disk, temp.s))
        unlink(temp.s);
    if (disk->job == ND_DISK_ERASE)
        ok = erase(snapshot.s);
    disk->error = ok ? 0 : -(errno ?: EIO);

    /* A temporary file that could not be committed stays open, so that the cleanup job can tell it
     * from another daemon's file. */
    if (disk->job > ND_DISK_COMMIT || (disk->job == ND_DISK_COMMIT && ok)) {
        nd_fclosep(&disk->file);
        disk->file = NULL;

        /* Errors are ignored, since some directories cannot be opened or synced. */
        ND_AUTO(nd_closep) int dir_fd = open(disk->dir, O_DIRECTORY | O_CLOEXEC);
        fsync(dir_fd);
    }
}

static void on_done(uv_work_t *work, ND_UNUSED int status)
{
    struct nd_disk *disk = ND_CONTAINER(work, struct nd_disk, work);
    if (disk->error && disk->error != -ESTALE && disk->job != ND_DISK_ERASE)
        ND_LOG_LIMITED("cannot save the cache in %s: %s", disk->dir, strerror(-disk->error));
    nd_life_disk_done(disk->life, disk->error, nd_now_ms());
}

void nd_disk_start(struct nd_disk *disk, uv_loop_t *loop, const char *dir, enum nd_disk_job job,
                   const uint8_t *bytes, size_t len)
{
    if (job == ND_DISK_CREATE)
        snprintf(disk->dir, sizeof(disk->dir), "%s", dir);
    disk->job = job;
    disk->bytes = bytes;
    disk->len = len;
    uv_queue_work(loop, &disk->work, run_job, on_done);
}
