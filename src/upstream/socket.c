#include "upstream/socket.h"

#include <errno.h>
#include <netinet/tcp.h>

#include "util/io.h"
#include "util/macro.h"
#include "wire/dns.h"
#include "wire/frame.h"

enum {
    BATCH = 32,          /* datagrams in one system call */
    DATAGRAM_MAX = 4096, /* some servers ignore the size that a query offers */
    STREAM_READ_BYTES = 32 * 1024,
    RECEIVE_BUFFER_BYTES = 1 << 20,
    LAST_READS_MAX = 64,
    TLS_RECORDS_MAX = 256, /* in one turn of the loop */
};

struct nd_socket {
    struct nd_io io; /* its queues hold framed messages; UDP uses only the output queue */
    bool tcp;
    struct nd_tls *tls; /* or NULL */
    const struct nd_socket_events *events;
    void *ctx;
};

static ssize_t receive_tls(struct nd_io *io, void *bytes, size_t len)
{
    return nd_tls_read(ND_CONTAINER(io, struct nd_socket, io)->tls, bytes, len);
}

static ssize_t send_tls(struct nd_io *io, const void *bytes, size_t len)
{
    return nd_tls_write(ND_CONTAINER(io, struct nd_socket, io)->tls, bytes, len);
}

static ssize_t send_datagrams(struct nd_io *io, const void *frames, size_t frames_len)
{
    struct mmsghdr headers[BATCH];
    struct iovec parts[BATCH];
    size_t starts[BATCH + 1] = { 0 };
    struct nd_buffer unsent = { .data = (uint8_t *)frames, .end = frames_len };
    const uint8_t *msg;
    size_t len;
    int count = 0;

    for (; count < BATCH && (msg = nd_frame_take(&unsent, &len)); count++) {
        parts[count] = (struct iovec){ (void *)msg, len };
        headers[count].msg_hdr = (struct msghdr){ .msg_iov = &parts[count], .msg_iovlen = 1 };
        starts[count + 1] = unsent.start;
    }

    /* EPERM means that netfilter dropped the first datagram, as it does when conntrack's table is
     * full. That counts as a lost packet, and not as the server's failure. */
    int sent = sendmmsg(io->fd, headers, count, 0);
    if (sent < 0 && errno == EPERM)
        sent = 1;
    return sent < 0 ? -errno : (ssize_t)starts[sent];
}

/* The three functions below return a positive number if they read something, 0 if they have to
 * wait, or a negative errno. */

static int read_datagrams(struct nd_socket *sock)
{
    uint8_t msgs[BATCH][DATAGRAM_MAX];
    struct mmsghdr headers[BATCH];
    struct iovec parts[BATCH];

    for (int i = 0; i < BATCH; i++) {
        parts[i] = (struct iovec){ msgs[i], sizeof(msgs[i]) };
        headers[i].msg_hdr = (struct msghdr){ .msg_iov = &parts[i], .msg_iovlen = 1 };
    }

    int count = recvmmsg(sock->io.fd, headers, BATCH, 0, NULL);
    if (count < 0)
        return errno == EAGAIN ? 0 : -errno;

    for (int i = 0; i < count && !nd_io_is_closed(&sock->io); i++) {
        if (headers[i].msg_hdr.msg_flags & MSG_TRUNC)
            nd_put16(msgs[i] + ND_AT_FLAGS, nd_get16(msgs[i] + ND_AT_FLAGS) | ND_FLAG_TC);
        if (headers[i].msg_len >= ND_HEADER_SIZE)
            sock->events->received(sock->ctx, msgs[i], headers[i].msg_len);
    }
    return count;
}

static int read_stream(struct nd_socket *sock)
{
    ssize_t got = nd_io_read(&sock->io, STREAM_READ_BYTES, STREAM_READ_BYTES);
    if (got <= 0)
        return sock->io.input_ended ? -ECONNRESET : got;

    /* A server that uses Nagle's algorithm holds its next bytes until these are acknowledged. */
    setsockopt(sock->io.fd, IPPROTO_TCP, TCP_QUICKACK, &(int){ 1 }, sizeof(int));

    size_t len;
    for (const uint8_t *msg;
         !nd_io_is_closed(&sock->io) && (msg = nd_frame_take(&sock->io.input, &len));)
        if (len >= ND_HEADER_SIZE)
            sock->events->received(sock->ctx, msg, len);
    return got;
}

static int read_some(struct nd_socket *sock)
{
    if (!sock->tcp)
        return read_datagrams(sock);

    /* One read returns one TLS record, which is often a single reply. Queries are sent in batches,
     * so the replies would fall behind if each turn of the loop read only one record. */
    for (int records = 1;; records++) {
        int ret = read_stream(sock);
        if (ret <= 0 || !sock->tls || (records >= TLS_RECORDS_MAX && !nd_tls_has_bytes(sock->tls)))
            return ret;
    }
}

static void fail(struct nd_socket *sock, int error)
{
    /* The kernel reports an error ahead of replies that arrived before it. Those replies are still
     * good, so they are read first. */
    for (int i = 0; i < LAST_READS_MAX && !nd_io_is_closed(&sock->io); i++)
        if (read_some(sock) <= 0)
            break;

    if (!nd_io_is_closed(&sock->io)) {
        nd_io_watch(&sock->io, 0);
        sock->events->failed(sock->ctx, error);
    }
}

static void on_ready(struct nd_io *io, int events)
{
    struct nd_socket *sock = ND_CONTAINER(io, struct nd_socket, io);

    /* After an error event, the read returns the error. With TLS, a writable socket is also a
     * reason to read, because an earlier read may have been waiting to write. */
    int ret = events < 0 || (events & UV_READABLE) || sock->tls ? read_some(sock) : 0;
    if (ret < 0)
        fail(sock, ret);
    else if (!nd_io_is_closed(&sock->io))
        nd_socket_flush(sock);
}

void nd_socket_flush(struct nd_socket *sock)
{
    ssize_t sent;
    do
        sent = nd_io_write(&sock->io);
    while (sent > 0);

    bool blocked = sock->tls ? nd_tls_wants_write(sock->tls) : nd_buffer_len(&sock->io.output) > 0;
    if (sent < 0)
        fail(sock, sent);
    else
        nd_io_watch(&sock->io, UV_READABLE | (blocked ? UV_WRITABLE : 0));
}

int nd_socket_queue(struct nd_socket *sock, const uint8_t *msg, size_t len)
{
    return nd_frame_put(&sock->io.output, msg, len);
}

int nd_socket_new(uv_loop_t *loop, int family, bool tcp, const struct nd_socket_events *events,
                  void *ctx, struct nd_socket **out)
{
    int fd = socket(family, (tcp ? SOCK_STREAM : SOCK_DGRAM) | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    if (tcp)
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    else
        setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){ RECEIVE_BUFFER_BYTES }, sizeof(int));

    struct nd_socket *sock = nd_io_new(sizeof(*sock), loop, fd, on_ready);
    if (!sock)
        return -ENOMEM;
    if (!tcp)
        sock->io.send = send_datagrams;
    sock->tcp = tcp;
    sock->events = events;
    sock->ctx = ctx;
    *out = sock;
    return 0;
}

void nd_socket_free(struct nd_socket *sock)
{
    nd_tls_free(ND_MOVE(sock->tls));
    nd_io_close(&sock->io);
}

int nd_socket_fd(const struct nd_socket *sock)
{
    return sock->io.fd;
}

int nd_socket_connect(struct nd_socket *sock, const union nd_addr *server, struct nd_trust *trust,
                      const char *tls_name)
{
    if (connect(sock->io.fd, &server->sa, nd_addr_size(server)) < 0 && errno != EINPROGRESS)
        return -errno;
    if (!*tls_name)
        return 0;

    sock->tls = nd_tls_new(trust, sock->io.fd, tls_name);
    if (!sock->tls)
        return -ENOMEM;
    sock->io.receive = receive_tls;
    sock->io.send = send_tls;
    return 0;
}
