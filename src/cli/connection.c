#include "cli/connection.h"

#include <err.h>
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>

#include "control/protocol.h"
#include "util/macro.h"

/* Returns a descriptor or a negative errno. */
static int connect_to(const char *path, unsigned timeout_s)
{
    struct sockaddr_un addr = { .sun_family = AF_UNIX };
    size_t len = strlen(path);
    if (len == 0)
        return -ENOENT;
    if (len >= sizeof(addr.sun_path))
        return -ENAMETOOLONG;
    memcpy(addr.sun_path, path, len + 1);

    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;

    /* The time-out for sending also bounds a connect to a full backlog. */
    struct timeval timeout = { .tv_sec = timeout_s };
    if (setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) == 0 &&
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) == 0 &&
        connect(fd, (struct sockaddr *)&addr, sizeof(addr)) == 0)
        return fd;

    int ret = -errno;
    close(fd);
    return ret;
}

static void report_timeout(const struct nd_ctl_connection *conn)
{
    warnx("no reply from %s within %u s", conn->path, conn->timeout_s);
    warnx("neardnsd may be stopped or starved of CPU; --timeout waits longer");
}

static void report_connect_error(const struct nd_ctl_connection *conn, int error)
{
    if (error == EAGAIN) {
        report_timeout(conn);
        return;
    }

    warnx("cannot connect to %s: %s", conn->path, strerror(error));
    if (error == ENOENT || error == ECONNREFUSED)
        warnx("start neardnsd, or name its socket with --control");
    else if (error == EACCES)
        warnx("run as root, or as a member of the socket's group");
}

static int write_request(int fd, const char *command)
{
    char line[ND_CONTROL_REQUEST_MAX];
    json_auto_t *request = json_pack("{ss}", ND_CONTROL_KEY_COMMAND, command);
    size_t len = json_dumpb(request, line, sizeof(line), JSON_COMPACT);
    if (len == 0)
        return -ENOMEM;
    if (len >= sizeof(line))
        return -EMSGSIZE;
    line[len++] = '\n';

    /* A daemon that has hung up already may have left its reason for us to read. */
    if (send(fd, line, len, MSG_NOSIGNAL) < 0 && errno != EPIPE)
        return -errno;
    shutdown(fd, SHUT_WR);
    return 0;
}

int nd_ctl_send(struct nd_ctl_connection *conn)
{
    int fd = connect_to(conn->path, conn->timeout_s);
    if (fd < 0) {
        report_connect_error(conn, -fd);
        return fd;
    }

    int ret = write_request(fd, conn->command);
    if (ret == 0 && !(conn->replies = fdopen(fd, "r")))
        ret = -errno;
    if (ret < 0) {
        warnx("cannot write to %s: %s", conn->path, strerror(-ret));
        close(fd);
    }
    return ret;
}

json_t *nd_ctl_receive(struct nd_ctl_connection *conn)
{
    static char line[ND_CONTROL_REPLY_MAX + 1];

    if (!fgets(line, sizeof(line), conn->replies) || ferror(conn->replies)) {
        if (feof(conn->replies) || errno == ECONNRESET)
            warnx("%s hung up without a reply", conn->path);
        else if (errno == EAGAIN)
            report_timeout(conn);
        else
            warn("cannot read from %s", conn->path);
        return NULL;
    }

    json_auto_t *reply = json_loads(line, 0, NULL);
    if (!json_is_object(reply)) {
        warnx("the reply from %s is not a JSON object; is it neardnsd's socket?", conn->path);
        return NULL;
    }

    const char *error = json_string_value(json_object_get(reply, ND_CONTROL_KEY_ERROR));
    if (error) {
        warnx("%s: %s", conn->command, error);
        return NULL;
    }
    return ND_MOVE(reply);
}

void nd_ctl_close(struct nd_ctl_connection *conn)
{
    if (conn->replies)
        fclose(ND_MOVE(conn->replies));
}
