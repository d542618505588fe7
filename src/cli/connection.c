#include "cli/connection.h"

#include <err.h>
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "cli/commands.h"
#include "cli/format.h"
#include "util/clock.h"
#include "util/macro.h"
#include "util/unix.h"

#define RETRY_PAUSE_MS 100
#define RETRY_FOR_MS 30000 /* longer than a daemon waits for its successor */

static void report_timeout(struct nd_ctl_connection *conn)
{
    conn->timed_out = true;
    warnx("no reply from %s within %u s", conn->args->path, conn->args->timeout_s);
    warnx("neardnsd may be stopped or starved of CPU; --timeout waits longer");
}

static void report_connect_error(struct nd_ctl_connection *conn, int error)
{
    if (error == EAGAIN) {
        report_timeout(conn);
        return;
    }

    warnx("cannot connect to %s: %s", conn->args->path, strerror(error));
    if (error == ENOENT || error == ECONNREFUSED)
        warnx("start neardnsd, or name its socket with --control");
    else if (error == EACCES)
        warnx("run as root, or as a member of the socket's group");
}

static int write_request(int fd, const json_t *request)
{
    char line[ND_CONTROL_REQUEST_MAX];
    size_t len = json_dumpb(request, line, sizeof(line), ND_CONTROL_JSON);
    if (len == 0)
        return -ENOMEM;
    if (len >= sizeof(line))
        return -EMSGSIZE;
    line[len++] = '\n';

    /* EPIPE is not an error here: a daemon that has already hung up may have sent its reason, which
     * the caller goes on to read. */
    if (send(fd, line, len, MSG_NOSIGNAL) < 0 && errno != EPIPE)
        return -errno;
    shutdown(fd, SHUT_WR);
    return 0;
}

static bool send_request(struct nd_ctl_connection *conn)
{
    const json_t *request = conn->args->request;
    if (!request) {
        warnx("an argument is not UTF-8; write other bytes of a name as \\DDD");
        return false;
    }

    int ret = conn->fd = nd_unix_connect(conn->args->path, conn->args->timeout_s);
    if (ret < 0)
        report_connect_error(conn, -ret);
    else if ((ret = write_request(conn->fd, request)) < 0)
        warnx("cannot write to %s: %s", conn->args->path, strerror(-ret));
    return ret == 0;
}

/* Returns the length of the next line with its newline, or 0 if the line has not arrived in
 * full. */
static size_t line_len(const struct nd_ctl_connection *conn)
{
    const char *line = conn->input + conn->start;
    const char *newline = memchr(line, '\n', conn->end - conn->start);
    return newline ? newline + 1 - line : 0;
}

bool nd_ctl_has_line(const struct nd_ctl_connection *conn)
{
    return line_len(conn) > 0;
}

bool nd_ctl_is_time_to_stop(const struct nd_ctl_connection *conn)
{
    return conn->stop_ms && nd_now_ms() >= conn->stop_ms;
}

static int poll_timeout_ms(const struct nd_ctl_connection *conn)
{
    if (conn->stop_ms)
        return ND_CLAMP((int64_t)(conn->stop_ms - nd_now_ms()), 0, INT_MAX);
    return conn->endless ? -1 : (int)(conn->pace_s + conn->args->timeout_s) * 1000;
}

/* Returns 0 or a negative errno. */
static int read_more(struct nd_ctl_connection *conn)
{
    conn->end -= conn->start;
    memmove(conn->input, conn->input + conn->start, conn->end);
    conn->start = 0;
    if (conn->end == ND_CONTROL_REPLY_MAX)
        return -EMSGSIZE;

    struct pollfd readable = { conn->fd, POLLIN, 0 };
    int ready = poll(&readable, 1, poll_timeout_ms(conn));
    if (ready == 0)
        return conn->stop_ms ? 0 : -ETIMEDOUT;

    ssize_t got =
        ready < 0 ? -1 : read(conn->fd, conn->input + conn->end, ND_CONTROL_REPLY_MAX - conn->end);
    if (got < 0)
        return errno == EINTR ? 0 : -errno;
    conn->end += got;
    return got ? 0 : -ECONNRESET;
}

static bool await_line(struct nd_ctl_connection *conn)
{
    int ret = 0;
    while (ret == 0 && !nd_ctl_has_line(conn)) {
        if (fflush(stdout) != 0 || nd_ctl_is_time_to_stop(conn))
            return false;
        ret = read_more(conn);
    }

    if (ret == -ETIMEDOUT)
        report_timeout(conn);
    else if (ret == -ECONNRESET)
        warnx("%s hung up; neardnsd may have stopped, or handed over", conn->args->path);
    else if (ret < 0)
        warnx("cannot read from %s: %s", conn->args->path, strerror(-ret));
    return ret == 0;
}

/* Looks at the line that has arrived, without consuming it. */
static bool is_told_to_retry(const struct nd_ctl_connection *conn)
{
    json_auto_t *reply = json_loadb(conn->input + conn->start, line_len(conn), 0, NULL);
    return nd_ctl_is_true(reply, ND_CONTROL_KEY_RETRY);
}

json_t *nd_ctl_ask(struct nd_ctl_connection *conn)
{
    uint64_t deadline_ms = nd_now_ms() + RETRY_FOR_MS;
    while (send_request(conn) && await_line(conn)) {
        if (!is_told_to_retry(conn) || nd_now_ms() >= deadline_ms)
            return nd_ctl_receive(conn);
        close(conn->fd);
        conn->start = conn->end = 0;
        poll(NULL, 0, RETRY_PAUSE_MS);
    }
    return NULL;
}

json_t *nd_ctl_receive(struct nd_ctl_connection *conn)
{
    if (!await_line(conn))
        return NULL;

    const char *line = conn->input + conn->start;
    size_t len = line_len(conn);
    conn->start += len;

    json_auto_t *reply = json_loadb(line, len, 0, NULL);
    if (!json_is_object(reply)) {
        warnx("the reply from %s is not a JSON object; is it neardnsd's socket?", conn->args->path);
        return NULL;
    }

    const char *error = json_string_value(json_object_get(reply, ND_CONTROL_KEY_ERROR));
    if (error) {
        warnx("%s: %s", conn->args->command->name, error);
        return NULL;
    }

    if (conn->args->json)
        fwrite(line, 1, len, stdout);
    return ND_MOVE(reply);
}

json_t *nd_ctl_ask_for_listing(struct nd_ctl_connection *conn, nd_ctl_print_row_fn *print_row,
                               void *ctx)
{
    json_t *line = nd_ctl_ask(conn);
    while (line && !nd_ctl_has(line, "shown")) {
        if (!conn->args->json)
            print_row(ctx, line);
        json_decref(line);
        line = nd_ctl_receive(conn);
    }
    return line;
}
