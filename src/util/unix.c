#include "util/unix.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

/* An empty path is rejected because it would name an abstract socket, which has no file
 * permissions. */
int nd_unix_address(const char *path, struct sockaddr_un *out)
{
    *out = (struct sockaddr_un){ .sun_family = AF_UNIX };
    if (!*path)
        return -ENOENT;
    return memccpy(out->sun_path, path, '\0', sizeof(out->sun_path)) ? 0 : -ENAMETOOLONG;
}

int nd_unix_connect(const char *path, unsigned timeout_s)
{
    struct sockaddr_un addr;
    int ret = nd_unix_address(path, &addr);
    if (ret < 0)
        return ret;

    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;

    struct timeval timeout = { .tv_sec = timeout_s };
    if (setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) == 0 &&
        connect(fd, (struct sockaddr *)&addr, sizeof(addr)) == 0)
        return fd;
    ret = -errno;
    close(fd);
    return ret;
}
