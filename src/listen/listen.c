#include "listen/listen.h"

#include <errno.h>
#include <linux/sock_diag.h>

#include "listen/internal.h"
#include "util/log.h"

int nd_listen_new(uv_loop_t *loop, struct nd_stats *stats, nd_listen_query_fn *on_query, void *ctx,
                  struct nd_listen **out)
{
    struct nd_listen *listener = calloc(1, sizeof(*listener));
    if (!listener)
        return -ENOMEM;

    listener->loop = loop;
    listener->stats = stats;
    listener->on_query = on_query;
    listener->ctx = ctx;
    nd_list_init(&listener->ports);
    uv_idle_init(loop, &listener->flush);
    nd_udp_init(listener);
    nd_tcp_init(listener);

    *out = listener;
    return 0;
}

static void close_port(struct nd_port *port)
{
    nd_udp_flush(port->listener);
    nd_list_remove(&port->link);
    nd_io_close(&port->io);
}

static void on_sweep_closed(uv_handle_t *sweep)
{
    free(sweep->data);
}

static void on_flush_closed(uv_handle_t *flush)
{
    struct nd_listen *listener = ND_CONTAINER(flush, struct nd_listen, flush);
    uv_close((uv_handle_t *)&listener->tcp.sweep, on_sweep_closed);
}

void nd_listen_free(struct nd_listen *listener)
{
    if (!listener)
        return;

    ND_LIST_FOR_EACH (struct nd_port, port, &listener->ports, link)
        close_port(port);
    nd_tcp_close_all(listener);
    uv_close((uv_handle_t *)&listener->flush, on_flush_closed);
}

void nd_listen_allow(struct nd_listen *listener, const struct nd_cidr *ranges, size_t count)
{
    listener->allowed = ranges;
    listener->allowed_count = count;
}

void nd_listen_limit_udp(struct nd_listen *listener, uint16_t max_bytes,
                         const struct nd_cidr *trusted, size_t count)
{
    listener->max_udp_size = max_bytes;
    listener->trusted = trusted;
    listener->trusted_count = count;
}

static bool is_in_ranges(const union nd_addr *source, const struct nd_cidr *ranges, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (nd_cidr_contains(&ranges[i], source))
            return true;
    }
    return false;
}

uint16_t nd_listen_max_udp_size(const struct nd_listen *listener, const union nd_addr *source)
{
    return is_in_ranges(source, listener->trusted, listener->trusted_count)
               ? listener->max_udp_size
               : ND_MIN(listener->max_udp_size, ND_UDP_MAX);
}

bool nd_listen_admit(struct nd_listen *listener, const union nd_addr *source)
{
    if (is_in_ranges(source, listener->allowed, listener->allowed_count))
        return true;

    listener->stats->access_refusals++;
    ND_LOG_LIMITED("refused %s: the source is not allowed; to serve it, add its range to `allow`",
                   nd_addr_host_text(source).s);
    return false;
}

/* The IPv6 scope is not compared, because the address that a wildcard socket reports has no
 * scope. */
bool nd_listen_is_remote(const union nd_addr *source, const union nd_addr *asked)
{
    if (nd_addr_is_loopback(source))
        return false;
    return source->sa.sa_family == AF_INET6
               ? !IN6_ARE_ADDR_EQUAL(&source->in6.sin6_addr, &asked->in6.sin6_addr)
               : source->in.sin_addr.s_addr != asked->in.sin_addr.s_addr;
}

static void watch_port(struct nd_port *port)
{
    nd_io_watch(&port->io, port->listener->release ? 0 : UV_READABLE);
}

static void on_port_ready(struct nd_io *io, ND_UNUSED int events)
{
    struct nd_port *port = ND_CONTAINER(io, struct nd_port, io);

    /* An error on the socket stops the polling, so it is started again here. The read below clears
     * the error. */
    watch_port(port);
    if (port->tcp)
        nd_tcp_accept(port);
    else
        nd_udp_receive(port);
}

/* Adds the socket's new drops to *drops, and returns the memory that its unread queries take. */
static uint32_t measure_port(struct nd_port *port, uint64_t *drops)
{
    uint32_t info[SK_MEMINFO_VARS] = { 0 };
    socklen_t len = sizeof(info);
    if (port->tcp || getsockopt(port->io.fd, SOL_SOCKET, SO_MEMINFO, info, &len) < 0)
        return 0;

    *drops += info[SK_MEMINFO_DROPS] - port->drops;
    port->drops = info[SK_MEMINFO_DROPS];
    return info[SK_MEMINFO_RMEM_ALLOC];
}

void nd_listen_measure(struct nd_listen *listener)
{
    struct nd_stats *stats = listener->stats;
    stats->socket_queue_bytes = 0;
    ND_LIST_FOR_EACH (struct nd_port, port, &listener->ports, link)
        stats->socket_queue_bytes += measure_port(port, &stats->socket_drops);
}

int nd_listen_add(struct nd_listen *listener, int fd)
{
    struct nd_port *port = nd_io_new(sizeof(*port), listener->loop, fd, on_port_ready);
    if (!port)
        return -ENOMEM;

    /* A TCP socket starts to listen only now, so that clients cannot connect before the daemon can
     * answer them. */
    int type;
    if (getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){ sizeof(type) }) < 0 ||
        getsockname(fd, &port->addr.sa, &(socklen_t){ sizeof(port->addr) }) < 0 ||
        (type == SOCK_STREAM && nd_tcp_listen(fd) < 0)) {
        int ret = -errno;
        nd_io_close(&port->io);
        return ret;
    }

    port->listener = listener;
    port->id = ++listener->last_port_id;
    port->tcp = type == SOCK_STREAM;
    port->wildcard = nd_addr_is_wildcard(&port->addr);
    measure_port(port, &(uint64_t){ 0 }); /* ignore what it dropped before this daemon had it */
    nd_list_append(&listener->ports, &port->link);
    watch_port(port);
    return 0;
}

void nd_listen_remove(struct nd_listen *listener, const union nd_addr *addr)
{
    ND_LIST_FOR_EACH (struct nd_port, port, &listener->ports, link) {
        if (nd_addr_equal(&port->addr, addr))
            close_port(port);
    }
}

void nd_listen_pause(struct nd_listen *listener, nd_listen_release_fn *release, void *ctx)
{
    listener->release = release;
    listener->release_ctx = ctx;
    ND_LIST_FOR_EACH (struct nd_port, port, &listener->ports, link)
        watch_port(port);
    nd_tcp_review_all(listener);
}

void nd_listen_resume(struct nd_listen *listener)
{
    nd_listen_pause(listener, NULL, NULL);
}

static void on_flush(uv_idle_t *idle)
{
    struct nd_listen *listener = ND_CONTAINER(idle, struct nd_listen, flush);
    uv_idle_stop(idle);
    nd_udp_flush(listener);
    nd_tcp_flush(listener);
}

/* The loop never sleeps while an idle handle is active, whatever phase started it. A prepare
 * handle would miss a reply made by another prepare handle that runs after it. */
void nd_listen_flush_soon(struct nd_listen *listener)
{
    uv_idle_start(&listener->flush, on_flush);
}

void nd_listen_reply(struct nd_listen *listener, const struct nd_client *client, const uint8_t *msg,
                     size_t len)
{
    if (client->tcp)
        nd_tcp_reply(listener, client, msg, len);
    else
        nd_udp_reply(listener, client, msg, len);
}
