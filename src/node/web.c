#include "node/web.h"

#include <errno.h>
#include <string.h>

#include "http/prometheus.h"
#include "util/log.h"

static void put(FILE *out, const char *type, const char *name, const char *help, unsigned value)
{
    struct nd_metric metric = nd_metric_begin(out, type, help, "node_%s", name);
    nd_metric_add(&metric, "", NULL, value);
}

static void write_sources(FILE *out, struct nd_status *status)
{
    pthread_mutex_lock(&status->lock);
    struct nd_sources sources = status->sources;
    pthread_mutex_unlock(&status->lock);

    put(out, "gauge", "pods_ask", "Whether a pod's query has arrived in the last ten minutes",
        sources.pods_ask);
    struct nd_metric left = nd_metric_begin(
        out, "gauge", "1 for a source whose packets to or from neardnsd are dropped",
        "node_left_to_service");
    for (size_t i = 0; i < sources.left_count; i++)
        nd_metric_add(&left, "", ND_LABELS("source", nd_addr_host_text(&sources.left[i]).s), 1);
}

static void write_metrics(FILE *out, struct nd_status *status)
{
    static const char *const reasons[ND_STATE_COUNT] = {
        [ND_SETUP] = "setup",         [ND_PAUSED] = "paused",     [ND_FIREWALL] = "firewall",
        [ND_NO_DAEMON] = "no_daemon", [ND_NO_REPLY] = "no_reply", [ND_BAD_REPLY] = "bad_reply",
        [ND_UPSTREAM] = "upstream",   [ND_POLICY] = "policy",
    };
    enum nd_state state = status->state;

    put(out, "gauge", "intercepting", "Whether DNS traffic goes to neardnsd",
        state == ND_INTERCEPTING);
    struct nd_metric why =
        nd_metric_begin(out, "gauge", "1 for the reason why DNS traffic does not go to neardnsd",
                        "node_not_intercepting");
    for (enum nd_state reason = ND_INTERCEPTING + 1; reason < ND_STATE_COUNT; reason++)
        nd_metric_add(&why, "", ND_LABELS("reason", reasons[reason]), state == reason);
    put(out, "counter", "fail_opens_total", "Times that interception stopped", status->fail_opens);
    put(out, "counter", "setup_errors_total", "Failed checks of routes and rules",
        status->setup_errors);
    put(out, "gauge", "kernel_cache", "Whether pods' queries are sent to the kernel cache",
        status->bounces);
    write_sources(out, status);
}

static enum nd_http_status write_page(void *status, const char *path, FILE *body)
{
    if (strcmp(path, "/livez") == 0)
        return nd_http_say(body, ND_HTTP_OK, "OK");
    if (strcmp(path, "/metrics") != 0)
        return nd_http_say(body, ND_HTTP_NOT_FOUND, "try /metrics or /livez\n");
    write_metrics(body, status);
    return ND_HTTP_OK;
}

static int open_socket(const union nd_addr *addr)
{
    const int on = 1, off = 0;
    int fd = socket(addr->sa.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;

    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
    setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &on, sizeof(on));
    if (addr->sa.sa_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof(off));
    if (bind(fd, &addr->sa, nd_addr_size(addr)) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;

    int ret = -errno;
    close(fd);
    return ret;
}

struct nd_http_server *nd_web_start(const union nd_addr *addr, struct nd_status *status)
{
    struct nd_http_server *server = NULL;
    int fd = open_socket(addr);
    int ret = fd < 0 ? fd : nd_http_server_new(fd, write_page, status, &server);
    if (ret < 0)
        nd_log("cannot serve HTTP on %s: %s", nd_addr_text(addr).s, strerror(-ret));
    return server;
}
