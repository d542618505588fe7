#include "listen/tcp.h"

#include <assert.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>

#include "listen/internal.h"
#include "util/clock.h"
#include "util/log.h"
#include "wire/frame.h"

enum {
    ACCEPTS_PER_TURN = 16,
    SWEEPS_PER_TIMEOUT = 10,

    /* Without these limits, the kernel would hold megabytes in each direction for a client that
     * does not read. The kernel doubles the first two sizes. The third does not count bytes that
     * were sent and await their acknowledgement. */
    KERNEL_RECEIVE_BYTES = 8 * 1024,
    KERNEL_SEND_BYTES = 128 * 1024,
    KERNEL_UNSENT_BYTES = 16 * 1024,
    KERNEL_BYTES_PER_WRITE = 1024, /* an estimate of the kernel's overhead, besides the data */

    /* A client that has accepted this many bytes is taken to be reading, because this is more than
     * its kernel commonly buffers for it. */
    READER_BYTES = 256 * 1024,
};

static const struct nd_tcp_limits default_limits = {
    .clients = ND_TCP_MAX_CLIENTS,
    .held_bytes = 20 * 1024 * 1024, /* a single client may be owed 8 MiB of replies */
    .idle_ms = 30000,
    .stuck_ms = 10000,
};

struct nd_connection {
    struct nd_io io;
    struct nd_listen *listener;
    struct nd_list activity_link, flush_link;
    struct nd_client client;

    size_t held_bytes;   /* this connection's part of nd_tcp.held_bytes */
    size_t kernel_bytes; /* the kernel's send queue as last measured, plus later writes */
    uint64_t sent_bytes;
    unsigned in_flight;      /* queries that await their reply */
    unsigned queued_replies; /* since the output was last empty */
    uint64_t active_ms;
};

void nd_tcp_init(struct nd_listen *listener)
{
    struct nd_tcp *tcp = &listener->tcp;

    tcp->limits = default_limits;
    nd_list_init(&tcp->by_activity);
    nd_list_init(&tcp->to_flush);
    uv_timer_init(listener->loop, &tcp->sweep);
    tcp->sweep.data = listener;
}

static struct nd_connection **slot_of(struct nd_tcp *tcp, uint64_t id)
{
    return &tcp->by_id[id % ND_LEN(tcp->by_id)];
}

static bool is_owed_replies(const struct nd_connection *conn)
{
    return conn->in_flight > 0 || nd_buffer_len(&conn->io.output) > 0;
}

static bool may_take_query(const struct nd_connection *conn)
{
    return !nd_io_is_closed(&conn->io) && conn->in_flight < ND_TCP_MAX_IN_FLIGHT &&
           nd_buffer_len(&conn->io.output) < ND_TCP_MAX_UNSENT_BYTES;
}

static bool has_query(const struct nd_connection *conn)
{
    return nd_frame_missing(&conn->io.input) == 0;
}

/* How many bytes may be read now. While the listener is paused, only the rest of a partly read
 * query is read, so that the process that gets the connection next starts at the beginning of a
 * query. */
static size_t readable_bytes(const struct nd_connection *conn)
{
    if (!conn->listener->release)
        return SIZE_MAX;
    return nd_buffer_len(&conn->io.input) > 0 ? nd_frame_missing(&conn->io.input) : 0;
}

static void serve_soon(struct nd_connection *conn)
{
    if (nd_list_empty(&conn->flush_link)) {
        nd_list_append(&conn->listener->tcp.to_flush, &conn->flush_link);
        nd_listen_flush_soon(conn->listener);
    }
}

static void mark_active(struct nd_connection *conn)
{
    conn->active_ms = uv_now(conn->listener->loop);
    nd_list_remove(&conn->activity_link);
    nd_list_append(&conn->listener->tcp.by_activity, &conn->activity_link);
}

/* Returns false if the connection must be closed. */
static bool write_output(struct nd_connection *conn)
{
    ssize_t sent = nd_io_write(&conn->io);
    if (sent > 0) {
        mark_active(conn);
        conn->sent_bytes += sent;
        conn->kernel_bytes += sent + KERNEL_BYTES_PER_WRITE;
    }
    if (nd_buffer_len(&conn->io.output) == 0)
        conn->queued_replies = 0;
    nd_buffer_trim(&conn->io.output);
    return sent >= 0;
}

/* Closing */

static void close_connection(struct nd_connection *conn)
{
    struct nd_listen *listener = conn->listener;
    struct nd_tcp *tcp = &listener->tcp;

    *slot_of(tcp, conn->client.socket_id) = NULL;
    nd_list_remove(&conn->activity_link);
    nd_list_remove(&conn->flush_link);
    tcp->held_bytes -= conn->held_bytes;
    if (--tcp->count == 0)
        uv_timer_stop(&tcp->sweep);

    listener->stats->tcp_clients--;
    listener->stats->unsent_replies += conn->queued_replies;
    nd_io_close(&conn->io);
}

/* Closes a connection, with a reset if the kernel holds many replies that the client has not read.
 * After an ordinary close, the kernel would keep that memory. */
static void drop_connection(struct nd_connection *conn)
{
    static const struct linger reset = { .l_onoff = 1 };
    if (nd_io_has_backlog(&conn->io))
        setsockopt(conn->io.fd, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset));
    close_connection(conn);
}

static void evict(struct nd_connection *conn, const char *shortage)
{
    ND_LOG_LIMITED("closed the TCP connection from %s: the daemon is out of %s",
                   nd_addr_text(&conn->client.addr).s, shortage);
    conn->listener->stats->tcp_evictions++;
    drop_connection(conn);
}

/* Returns the connection that has been idle longest, preferring those that are owed no reply. There
 * must be at least one connection. */
static struct nd_connection *longest_idle(struct nd_tcp *tcp)
{
    ND_LIST_FOR_EACH (struct nd_connection, conn, &tcp->by_activity, activity_link) {
        if (!is_owed_replies(conn))
            return conn;
    }
    return ND_CONTAINER(tcp->by_activity.next, struct nd_connection, activity_link);
}

static size_t grown_bytes(const struct nd_buffer *buffer)
{
    return buffer->capacity > ND_BUFFER_SMALL ? buffer->capacity : 0;
}

static void count_memory(struct nd_connection *conn)
{
    size_t held = grown_bytes(&conn->io.input) + grown_bytes(&conn->io.output) + conn->kernel_bytes;
    conn->listener->tcp.held_bytes += held - conn->held_bytes;
    conn->held_bytes = held;
}

/* Ranks connections for eviction when memory is short. The memory that a client holds counts for
 * less the more the client has read, so clients that do not read are closed first. */
static size_t burden(const struct nd_connection *conn)
{
    return conn->held_bytes / (1 + conn->sent_bytes / READER_BYTES);
}

/* At least one connection must hold memory. */
static struct nd_connection *greatest_burden(struct nd_tcp *tcp)
{
    struct nd_connection *worst = NULL;
    ND_LIST_FOR_EACH (struct nd_connection, conn, &tcp->by_activity, activity_link) {
        if (conn->held_bytes > 0 && (!worst || burden(conn) > burden(worst)))
            worst = conn;
    }
    assert(worst);
    return worst;
}

/* Recounts the connection's memory, and evicts clients if the total is over the limit. This may
 * close any connection, including `conn`. */
static void charge_memory(struct nd_connection *conn)
{
    struct nd_tcp *tcp = &conn->listener->tcp;
    count_memory(conn);
    if (tcp->held_bytes <= tcp->limits.held_bytes)
        return;

    /* Only replies that a client will not read should count against it, so first write what each
     * socket takes, and measure what is left. That costs system calls for every connection, so a
     * quarter of the limit is freed to make it rare. A write that fails here is handled when it
     * fails again in serve. */
    for (size_t i = 0; i < ND_LEN(tcp->by_id); i++) {
        struct nd_connection *each = tcp->by_id[i];
        if (each && each->held_bytes > 0) {
            write_output(each);
            each->kernel_bytes = nd_io_kernel_bytes(&each->io);
            count_memory(each);
        }
    }
    while (tcp->held_bytes > tcp->limits.held_bytes / 4 * 3)
        evict(greatest_burden(tcp), "buffer space");
}

static void on_sweep(uv_timer_t *timer)
{
    struct nd_listen *listener = timer->data;
    const struct nd_tcp_limits *limits = &listener->tcp.limits;

    ND_LIST_FOR_EACH (struct nd_connection, conn, &listener->tcp.by_activity, activity_link) {
        bool mid_query = nd_buffer_len(&conn->io.input) > 0 && conn->in_flight == 0;
        bool stuck = mid_query || nd_buffer_len(&conn->io.output) > 0;

        if (uv_now(timer->loop) - conn->active_ms >= (stuck ? limits->stuck_ms : limits->idle_ms))
            drop_connection(conn);
        else if (conn->io.input_ended)
            serve_soon(conn); /* no event signals that the client has read its last replies */
    }
}

/* Serving */

/* Call this only if no whole query is waiting in the input. Returns false if the connection must be
 * closed. */
static bool read_input(struct nd_connection *conn)
{
    /* The source is checked at each read, because the access list may have changed since the client
     * connected. */
    if (!nd_listen_admit(conn->listener, &conn->client.addr))
        return false;

    /* Only the first bytes of a query count as activity, so a query that is sent a byte at a time
     * still times out. */
    if (nd_buffer_len(&conn->io.input) == 0)
        mark_active(conn);
    conn->client.received_us = nd_now_us();

    size_t most = readable_bytes(conn);
    return most == 0 || nd_io_read(&conn->io, nd_frame_missing(&conn->io.input), most) >= 0;
}

static void deliver_queries(struct nd_connection *conn)
{
    struct nd_listen *listener = conn->listener;
    const uint8_t *msg;
    size_t len;

    while (may_take_query(conn) && (msg = nd_frame_take(&conn->io.input, &len))) {
        mark_active(conn);
        listener->stats->tcp_queries++;

        /* Counted first, as the reply may come before on_query returns. */
        conn->in_flight++;
        if (!listener->on_query(listener->ctx, &conn->client, msg, len))
            conn->in_flight--;
    }
}

static void update_events(struct nd_connection *conn)
{
    int events = nd_buffer_len(&conn->io.output) > 0 ? UV_WRITABLE : 0;

    /* Queries that are already in the input cause no event. Waiting for the socket to be writable,
     * which it usually is, brings the loop back to serve them. */
    if (may_take_query(conn) && has_query(conn))
        events |= UV_WRITABLE;
    else if (may_take_query(conn) && !conn->io.input_ended && readable_bytes(conn) > 0)
        events |= UV_READABLE;
    nd_io_watch(&conn->io, events);
}

/* Passes on the queries that the limits allow, and sends all replies so far in one write. */
static void serve(struct nd_connection *conn)
{
    deliver_queries(conn);
    if (nd_io_is_closed(&conn->io))
        return;

    nd_list_remove(&conn->flush_link);
    if (!write_output(conn)) {
        drop_connection(conn);
        return;
    }

    /* The client has sent its last query, and every reply has been written. If the kernel still
     * holds many of them, send the end of the stream but keep the connection, so that its memory
     * counts until the client has read them. */
    if (conn->io.input_ended && !has_query(conn) && !is_owed_replies(conn)) {
        if (!nd_io_has_backlog(&conn->io)) {
            close_connection(conn);
            return;
        }
        shutdown(conn->io.fd, SHUT_WR);
    }

    struct nd_listen *listener = conn->listener;
    if (listener->release && nd_buffer_len(&conn->io.input) == 0 && !is_owed_replies(conn)) {
        listener->release(listener->release_ctx, conn->io.fd);
        close_connection(conn);
        return;
    }

    update_events(conn);
    nd_buffer_trim(&conn->io.input);
    charge_memory(conn);
}

static void on_ready(struct nd_io *io, int events)
{
    struct nd_connection *conn = ND_CONTAINER(io, struct nd_connection, io);

    if (events < 0 || (events & UV_READABLE && !read_input(conn)))
        drop_connection(conn);
    else
        serve(conn);
}

void nd_tcp_reply(struct nd_listen *listener, const struct nd_client *client, const uint8_t *msg,
                  size_t len)
{
    struct nd_connection *conn = *slot_of(&listener->tcp, client->socket_id);
    if (!conn || conn->client.socket_id != client->socket_id) {
        listener->stats->unsent_replies++;
        return;
    }

    assert(conn->in_flight > 0);
    conn->in_flight--;
    conn->queued_replies++;
    if (nd_frame_put(&conn->io.output, msg, len) < 0) {
        evict(conn, "memory");
        return;
    }

    serve_soon(conn);
    charge_memory(conn);
}

void nd_tcp_review_all(struct nd_listen *listener)
{
    ND_LIST_FOR_EACH (struct nd_connection, conn, &listener->tcp.by_activity, activity_link)
        serve_soon(conn);
}

void nd_tcp_flush(struct nd_listen *listener)
{
    struct nd_list *to_flush = &listener->tcp.to_flush;
    while (!nd_list_empty(to_flush))
        serve(ND_CONTAINER(to_flush->next, struct nd_connection, flush_link));
}

void nd_tcp_close_all(struct nd_listen *listener)
{
    struct nd_list *all = &listener->tcp.by_activity;
    while (!nd_list_empty(all)) {
        struct nd_connection *conn = ND_CONTAINER(all->next, struct nd_connection, activity_link);
        write_output(conn);
        close_connection(conn);
    }
}

/* Accepting */

int nd_tcp_listen(int fd)
{
    if (setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){ KERNEL_RECEIVE_BYTES }, sizeof(int)) ||
        setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){ KERNEL_SEND_BYTES }, sizeof(int)) ||
        setsockopt(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){ KERNEL_UNSENT_BYTES }, sizeof(int)))
        return -1;
    return listen(fd, SOMAXCONN);
}

static bool is_remote(int fd, const union nd_addr *source)
{
    union nd_addr asked = { 0 };
    return getsockname(fd, &asked.sa, &(socklen_t){ sizeof(asked) }) < 0 ||
           nd_listen_is_remote(source, &asked);
}

/* Takes ownership of fd. */
static void add_connection(struct nd_listen *listener, int fd, const union nd_addr *source)
{
    struct nd_tcp *tcp = &listener->tcp;

    struct nd_connection *conn = nd_io_new(sizeof(*conn), listener->loop, fd, on_ready);
    if (!conn)
        return;

    if (tcp->count >= tcp->limits.clients)
        evict(longest_idle(tcp), "connections");
    if (tcp->count++ == 0) {
        uint64_t interval_ms = tcp->limits.stuck_ms / SWEEPS_PER_TIMEOUT;
        uv_timer_start(&tcp->sweep, on_sweep, interval_ms, interval_ms);
    }
    listener->stats->tcp_clients++;

    do
        tcp->last_id++;
    while (*slot_of(tcp, tcp->last_id));
    *slot_of(tcp, tcp->last_id) = conn;

    conn->listener = listener;
    /* An earlier daemon may have written to it. */
    conn->kernel_bytes = nd_io_kernel_bytes(&conn->io);
    conn->client = (struct nd_client){
        .addr = *source,
        .tcp = true,
        .remote = is_remote(fd, source),
        .socket_id = tcp->last_id,
    };
    nd_list_init(&conn->activity_link);
    nd_list_init(&conn->flush_link);
    mark_active(conn);
    update_events(conn);
    if (listener->release)
        serve_soon(conn);
}

void nd_listen_adopt(struct nd_listen *listener, int fd)
{
    union nd_addr source = { 0 };
    if (getpeername(fd, &source.sa, &(socklen_t){ sizeof(source) }) == 0)
        add_connection(listener, fd, &source);
    else
        close(fd);
}

/* When accept fails, the client stays in the backlog and the socket stays readable. The loop would
 * spin unless this frees a descriptor or stops polling the socket for a while. */
static void handle_accept_error(struct nd_port *port, int error)
{
    struct nd_tcp *tcp = &port->listener->tcp;

    if (error == EMFILE && tcp->count > 0) {
        evict(longest_idle(tcp), "file descriptors");
        return;
    }

    ND_LOG_LIMITED("cannot accept a TCP connection on %s: %s", nd_addr_text(&port->addr).s,
                   strerror(error));
    nd_io_back_off(&port->io);
}

void nd_tcp_accept(struct nd_port *port)
{
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        union nd_addr source = { 0 };
        socklen_t len = sizeof(source);

        int fd = accept4(port->io.fd, &source.sa, &len, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0) {
            /* accept gives EMFILE even when the backlog is empty, so only a failure of the first
             * call is sure to have kept a client waiting. */
            if (i == 0 && errno != EAGAIN && errno != ECONNABORTED)
                handle_accept_error(port, errno);
            return;
        }

        if (nd_listen_admit(port->listener, &source))
            add_connection(port->listener, fd, &source);
        else
            close(fd);
    }
}
