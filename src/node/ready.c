#include "node/ready.h"

#include <stdint.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "util/macro.h"

/* `attach` is bind or connect. Returns a socket that is attached to this PID namespace's name, or
 * -1. */
static int open_socket(__typeof__(bind) *attach)
{
    struct stat namespace;
    if (stat("/proc/self/ns/pid", &namespace) < 0)
        return -1;

    struct sockaddr_un name = { .sun_family = AF_UNIX };
    int len = snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1, "neardns-node/ready/%ju",
                       (uintmax_t) namespace.st_ino);
    len += offsetof(struct sockaddr_un, sun_path) + 1;

    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && attach(fd, (struct sockaddr *)&name, len) < 0) {
        close(fd);
        return -1;
    }
    return fd;
}

void nd_ready_set(int *fd, bool ready)
{
    if (!ready) {
        nd_closep(fd);
        *fd = -1;
    } else if (*fd < 0) {
        *fd = open_socket(bind);
    }
}

bool nd_ready_test(void)
{
    ND_AUTO(nd_closep) int fd = open_socket(connect);
    return fd >= 0;
}
