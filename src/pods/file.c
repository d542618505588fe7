#include "pods/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "util/macro.h"

int nd_pod_file_read(int dir, const char *path, size_t max_bytes, struct nd_pod_file *out)
{
    /* Without O_NONBLOCK, opening a FIFO would wait for a writer. */
    ND_AUTO(nd_closep) int fd = openat(dir, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat found;
    if (fd < 0 || fstat(fd, &found) < 0)
        return -errno;
    if (!S_ISREG(found.st_mode))
        return -EINVAL;
    if (found.st_size > (off_t)max_bytes)
        return -EFBIG;

    ND_AUTO(nd_freep) char *bytes = malloc(found.st_size + 1);
    ssize_t len = bytes ? read(fd, bytes, found.st_size) : -1;
    if (len < 0)
        return -errno;
    *out = (struct nd_pod_file){ ND_MOVE(bytes), len, found.st_mtime };
    return 0;
}
