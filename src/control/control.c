#include "control/control.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "control/client.h"
#include "control/socket_file.h"
#include "util/log.h"

#define ACCEPT_PAUSE_MS 100

struct nd_control {
    struct nd_socket_file file;
    uv_poll_t poll;
    uv_timer_t pause;
    struct nd_control_clients clients;
};

static void on_acceptable(uv_poll_t *poll, int status, int events);

static void on_pause_over(uv_timer_t *timer)
{
    struct nd_control *control = timer->data;
    uv_poll_start(&control->poll, UV_READABLE, on_acceptable);
}

static void on_acceptable(uv_poll_t *poll, int status, ND_UNUSED int events)
{
    struct nd_control *control = poll->data;

    int fd = accept4(control->file.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    int error = fd < 0 && errno != EAGAIN ? errno : 0;
    if (fd >= 0)
        nd_control_clients_add(&control->clients, poll->loop, fd);
    if (error)
        ND_LOG_LIMITED("cannot accept a control client: %s", strerror(error));

    /* Out of descriptors, the socket stays readable, and the loop would spin. */
    if (error || status < 0) {
        uv_poll_stop(poll);
        uv_timer_start(&control->pause, on_pause_over, ACCEPT_PAUSE_MS, 0);
    }
}

int nd_control_new(uv_loop_t *loop, const char *path, int fd,
                   const struct nd_control_command *commands, void *ctx, struct nd_control **out)
{
    struct nd_control *control = calloc(1, sizeof(*control));
    if (!control) {
        nd_closep(&fd);
        return -ENOMEM;
    }

    int ret = nd_socket_file_init(&control->file, path, fd);
    if (ret == 0) {
        ret = uv_poll_init(loop, &control->poll, control->file.fd);
        if (ret < 0)
            nd_socket_file_deinit(&control->file);
    }
    if (ret < 0) {
        free(control);
        return ret;
    }

    control->clients = (struct nd_control_clients){ .commands = commands, .ctx = ctx };
    nd_list_init(&control->clients.list);
    uv_timer_init(loop, &control->pause);
    control->poll.data = control->pause.data = control;
    uv_poll_start(&control->poll, UV_READABLE, on_acceptable);

    *out = control;
    return 0;
}

void nd_control_pause(struct nd_control *control, bool paused)
{
    control->file.lent = paused;
    uv_timer_stop(&control->pause);
    if (paused) {
        uv_poll_stop(&control->poll);
        nd_control_clients_close(&control->clients, true);
    } else {
        uv_poll_start(&control->poll, UV_READABLE, on_acceptable);
    }
}

int nd_control_fd(const struct nd_control *control)
{
    return control->file.fd;
}

static void on_pause_closed(uv_handle_t *handle)
{
    free(handle->data);
}

static void on_poll_closed(uv_handle_t *handle)
{
    struct nd_control *control = handle->data;
    uv_close((uv_handle_t *)&control->pause, on_pause_closed);
}

void nd_control_free(struct nd_control *control)
{
    if (!control)
        return;

    nd_control_clients_close(&control->clients, false);
    uv_timer_stop(&control->pause);
    uv_close((uv_handle_t *)&control->poll, on_poll_closed);
    nd_socket_file_deinit(&control->file);
}
