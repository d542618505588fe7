/* Manages the listening control socket and its file. client.c serves the connections. */
#include "control/control.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "control/client.h"
#include "util/io.h"
#include "util/log.h"
#include "util/unix.h"

enum {
    SOCKET_MODE = 0660,
    DIRECTORY_MODE = 0755,
};

struct nd_control {
    struct nd_io io;
    struct nd_control_clients clients;
    struct sockaddr_un addr;
    struct stat file; /* identifies the socket file that this daemon opened or inherited */
    bool paused;      /* another daemon is using the socket, and still needs the file */
};

static int open_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static int make_parents(struct sockaddr_un addr)
{
    for (char *slash = addr.sun_path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(addr.sun_path, DIRECTORY_MODE) < 0 && errno != EEXIST)
            return -errno;
        *slash = '/';
    }
    return 0;
}

/* Removes a socket file that no process listens on, or creates the missing parent directories.
 * Returns 0 if the path is now free. */
static int remove_leftover(const struct sockaddr_un *addr)
{
    struct stat found;
    if (lstat(addr->sun_path, &found) < 0)
        return errno == ENOENT ? make_parents(*addr) : -errno;
    if (!S_ISSOCK(found.st_mode))
        return -ENOTSOCK;

    ND_AUTO(nd_closep) int probe = open_socket();
    if (probe < 0)
        return -errno;

    /* EAGAIN (a full backlog) and EPROTOTYPE (another type of socket) also show a live owner. */
    if (connect(probe, (const struct sockaddr *)addr, sizeof(*addr)) == 0 || errno == EAGAIN ||
        errno == EPROTOTYPE)
        return -EADDRINUSE;
    if (errno != ECONNREFUSED)
        return -errno;
    return unlink(addr->sun_path) < 0 ? -errno : 0;
}

/* Returns a socket that listens at the address, or a negative errno. */
static int claim(const struct sockaddr_un *addr)
{
    int ret = remove_leftover(addr);
    if (ret < 0)
        return ret;

    int fd = open_socket();
    if (fd < 0)
        return -errno;

    /* Linux creates the file with the socket's own mode less the umask. Setting that mode before
     * bind means that the file never has wider permissions, even briefly. */
    bool bound =
        fchmod(fd, SOCKET_MODE) == 0 && bind(fd, (const struct sockaddr *)addr, sizeof(*addr)) == 0;
    if (bound && listen(fd, SOMAXCONN) == 0 && chmod(addr->sun_path, SOCKET_MODE) == 0)
        return fd;

    ret = -errno;
    if (bound)
        unlink(addr->sun_path);
    close(fd);
    return ret;
}

static void on_acceptable(struct nd_io *io, int events)
{
    struct nd_control *control = ND_CONTAINER(io, struct nd_control, io);

    int fd = accept4(io->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    int error = fd < 0 && errno != EAGAIN ? errno : 0;
    if (fd >= 0)
        nd_control_clients_add(&control->clients, io->poll.loop, fd);
    if (error)
        ND_LOG_LIMITED("cannot accept a control client: %s", strerror(error));
    if (error || events < 0)
        nd_io_back_off(io);
}

int nd_control_new(uv_loop_t *loop, const char *path, int fd,
                   const struct nd_control_command *commands, void *ctx, struct nd_control **out)
{
    struct sockaddr_un addr;
    int ret = nd_unix_address(path, &addr);
    if (ret < 0)
        return ret;

    if (fd < 0)
        fd = claim(&addr);
    if (fd < 0)
        return fd;

    struct nd_control *control = nd_io_new(sizeof(*control), loop, fd, on_acceptable);
    if (!control)
        return -ENOMEM;

    control->addr = addr;
    lstat(path, &control->file);
    control->clients = (struct nd_control_clients){ .commands = commands, .ctx = ctx };
    nd_list_init(&control->clients.list);
    nd_io_watch(&control->io, UV_READABLE);
    *out = control;
    return 0;
}

void nd_control_pause(struct nd_control *control, bool paused)
{
    control->paused = paused;
    nd_io_watch(&control->io, paused ? 0 : UV_READABLE);
    if (paused)
        nd_control_clients_close(&control->clients, true);
}

int nd_control_fd(const struct nd_control *control)
{
    return control->io.fd;
}

void nd_control_free(struct nd_control *control)
{
    if (!control)
        return;

    nd_control_clients_close(&control->clients, false);

    /* The open socket keeps its inode in use, so no other file can have the same number yet. */
    struct stat found;
    if (!control->paused && lstat(control->addr.sun_path, &found) == 0 &&
        found.st_dev == control->file.st_dev && found.st_ino == control->file.st_ino)
        unlink(control->addr.sun_path);
    nd_io_close(&control->io);
}
