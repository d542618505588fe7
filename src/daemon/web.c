#include "daemon/web.h"

#include <errno.h>
#include <string.h>

#include "util/clock.h"
#include "util/log.h"

#define RETRY_MS 1000
#define LEAVING_MS                                                                 \
    900 /* ends before the lack of heartbeats would make the server report a stall \
         */

static void wake_loop(void *ctx)
{
    uv_async_send(ctx);
}

static void on_wake(uv_async_t *async)
{
    struct nd_web *web = ND_CONTAINER(async, struct nd_web, wake);
    struct nd_report *report = web->http ? nd_monitor_report(web->monitor) : NULL;
    if (report)
        nd_http_publish(web->http, report);
}

void nd_web_init(struct nd_web *web, uv_loop_t *loop, struct nd_monitor *monitor,
                 struct nd_sockets *sockets)
{
    *web = (struct nd_web){ .monitor = monitor, .sockets = sockets };
    uv_async_init(loop, &web->wake, on_wake);
}

void nd_web_deinit(struct nd_web *web)
{
    nd_http_free(ND_MOVE(web->http));
    nd_http_free(ND_MOVE(web->leaving));
    uv_close((uv_handle_t *)&web->wake, NULL);
}

static int open_socket(struct nd_sockets *sockets, const union nd_addr *addr)
{
    int fd = nd_sockets_get(sockets, addr, SOCK_STREAM);
    if (fd < 0 || listen(fd, SOMAXCONN) == 0)
        return fd;

    int ret = -errno;
    close(fd);
    return ret;
}

static void open_server(struct nd_web *web)
{
    int ret = open_socket(web->sockets, &web->addr);
    if (ret >= 0)
        ret = nd_http_new(ret, wake_loop, &web->wake, &web->http);

    if (ret == 0) {
        nd_log("serving metrics and probes on http://%s", nd_addr_text(&web->addr).s);
        on_wake(&web->wake);
    } else if (!web->retry_ms) {
        nd_log("cannot serve HTTP on %s: %s; serving DNS without it, and trying again",
               nd_addr_text(&web->addr).s, strerror(-ret));
    }
    web->retry_ms = nd_now_ms() + RETRY_MS;
}

void nd_web_beat(struct nd_web *web, enum nd_phase phase, const union nd_addr *addr)
{
    /* After a hand-over the socket is shared, and only the daemon that serves may accept from
     * it. */
    static const union nd_addr off;
    bool is_ours = nd_phase_tasks[phase].has_http;
    const union nd_addr *wanted = is_ours ? addr : &off;

    if (nd_now_ms() >= web->leaving_until_ms)
        nd_http_free(ND_MOVE(web->leaving));
    if (!is_ours && web->http && !web->leaving) {
        nd_http_quiesce(web->http);
        web->leaving = ND_MOVE(web->http);
        web->leaving_until_ms = nd_now_ms() + LEAVING_MS;
    }

    if (!nd_addr_equal(&web->addr, wanted)) {
        nd_http_free(ND_MOVE(web->http));
        web->addr = *wanted;
        web->retry_ms = 0;
    }
    if (!web->http && wanted->sa.sa_family != AF_UNSPEC && nd_now_ms() >= web->retry_ms)
        open_server(web);
    if (web->http)
        nd_http_beat(web->http, nd_phase_is_ready(phase));
}
