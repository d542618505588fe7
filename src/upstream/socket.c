#include "upstream/socket.h"

#include <errno.h>
#include <netinet/tcp.h>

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
    uv_poll_t poll;
    int fd;      /* -1 once freed */
    int watched; /* the events that poll waits for */
    bool tcp;
    struct nd_tls *tls;       /* or NULL */
    struct nd_buffer out, in; /* of framed messages; datagrams need no `in` */
    const struct nd_socket_events *events;
    void *ctx;
};

/* Each of the four functions below makes one attempt. It returns 0 if it got somewhere, -EAGAIN if
 * it has to wait, or another negative errno. */

static int write_datagrams(struct nd_socket *sock)
{
    struct mmsghdr headers[BATCH];
    struct iovec parts[BATCH];
    struct nd_buffer unsent = sock->out;
    const uint8_t *msg;
    size_t len;
    int count = 0;

    for (; count < BATCH && (msg = nd_frame_take(&unsent, &len)); count++) {
        parts[count] = (struct iovec){ (void *)msg, len };
        headers[count].msg_hdr = (struct msghdr){ .msg_iov = &parts[count], .msg_iovlen = 1 };
    }

    /* EPERM means that netfilter dropped the first, as it does when conntrack's table is full. That
     * is a lost packet, and says nothing of the server. */
    int sent = sendmmsg(sock->fd, headers, count, 0);
    if (sent < 0 && errno == EPERM)
        sent = 1;
    if (sent < 0)
        return -errno;
    while (sent-- > 0)
        nd_frame_take(&sock->out, &len);
    return 0;
}

/* These two return a length or a negative errno. */

static ssize_t send_bytes(struct nd_socket *sock, const void *bytes, size_t len)
{
    if (sock->tls)
        return nd_tls_write(sock->tls, bytes, len);
    ssize_t sent = send(sock->fd, bytes, len, MSG_NOSIGNAL);
    return sent >= 0 ? sent : errno == EPIPE ? -ECONNRESET : -errno;
}

static ssize_t receive_bytes(struct nd_socket *sock, void *bytes, size_t len)
{
    if (sock->tls)
        return nd_tls_read(sock->tls, bytes, len);
    ssize_t got = recv(sock->fd, bytes, len, 0);
    return got > 0 ? got : got < 0 ? -errno : -ECONNRESET;
}

static int write_stream(struct nd_socket *sock)
{
    struct nd_buffer *out = &sock->out;
    ssize_t sent = send_bytes(sock, out->data + out->start, nd_buffer_len(out));
    if (sent < 0)
        return sent;
    out->start += sent;
    return 0;
}

static int read_datagrams(struct nd_socket *sock)
{
    uint8_t msgs[BATCH][DATAGRAM_MAX];
    struct mmsghdr headers[BATCH];
    struct iovec parts[BATCH];

    for (int i = 0; i < BATCH; i++) {
        parts[i] = (struct iovec){ msgs[i], sizeof(msgs[i]) };
        headers[i].msg_hdr = (struct msghdr){ .msg_iov = &parts[i], .msg_iovlen = 1 };
    }

    int count = recvmmsg(sock->fd, headers, BATCH, 0, NULL);
    if (count < 0)
        return -errno;

    for (int i = 0; i < count && sock->fd >= 0; i++) {
        if (headers[i].msg_hdr.msg_flags & MSG_TRUNC)
            nd_put16(msgs[i] + ND_AT_FLAGS, nd_get16(msgs[i] + ND_AT_FLAGS) | ND_FLAG_TC);
        if (headers[i].msg_len >= ND_HEADER_SIZE)
            sock->events->received(sock->ctx, msgs[i], headers[i].msg_len);
    }
    return 0;
}

static int read_stream(struct nd_socket *sock)
{
    struct nd_buffer *in = &sock->in;
    uint8_t *room = nd_buffer_reserve(in, STREAM_READ_BYTES);
    if (!room)
        return -ENOMEM;

    ssize_t got = receive_bytes(sock, room, STREAM_READ_BYTES);
    if (got < 0)
        return got;
    in->end += got;

    /* A server that uses Nagle's algorithm holds its next bytes until these are acknowledged. */
    setsockopt(sock->fd, IPPROTO_TCP, TCP_QUICKACK, &(int){ 1 }, sizeof(int));

    size_t len;
    for (const uint8_t *msg; sock->fd >= 0 && (msg = nd_frame_take(in, &len));)
        if (len >= ND_HEADER_SIZE)
            sock->events->received(sock->ctx, msg, len);
    return 0;
}

static int read_some(struct nd_socket *sock)
{
    if (!sock->tcp)
        return read_datagrams(sock);

    /* A read gives one TLS record, which is often one reply. At one a turn, replies would fall
     * behind the queries, which come in batches. */
    for (int records = 1;; records++) {
        int ret = read_stream(sock);
        if (ret < 0 || !sock->tls || (records >= TLS_RECORDS_MAX && !nd_tls_has_bytes(sock->tls)))
            return ret;
    }
}

static void fail(struct nd_socket *sock, int error)
{
    /* An error overtakes the replies that arrived before it, and those are still good. */
    for (int i = 0; i < LAST_READS_MAX && sock->fd >= 0; i++)
        if (read_some(sock) < 0)
            break;

    if (sock->fd >= 0) {
        uv_poll_stop(&sock->poll);
        sock->events->failed(sock->ctx, error);
    }
}

static void on_poll(uv_poll_t *poll, int status, int ready)
{
    struct nd_socket *sock = poll->data;

    /* On POLLERR libuv stops the handle and reports no events. A read tells which error it is. */
    if (status < 0)
        sock->watched = 0;

    /* TLS may have to write before it can read. */
    int ret = status < 0 || (ready & UV_READABLE) || sock->tls ? read_some(sock) : 0;
    if (ret < 0 && ret != -EAGAIN)
        fail(sock, ret);
    else if (sock->fd >= 0)
        nd_socket_flush(sock);
}

void nd_socket_flush(struct nd_socket *sock)
{
    int ret = 0;
    while (ret == 0 && nd_buffer_len(&sock->out) > 0)
        ret = sock->tcp ? write_stream(sock) : write_datagrams(sock);
    if (ret < 0 && ret != -EAGAIN) {
        fail(sock, ret);
        return;
    }

    /* uv_poll_start costs two epoll_ctl calls, even when nothing changes. */
    bool blocked = sock->tls ? nd_tls_wants_write(sock->tls) : ret == -EAGAIN;
    int wanted = UV_READABLE | (blocked ? UV_WRITABLE : 0);
    if (wanted != sock->watched) {
        sock->watched = wanted;
        uv_poll_start(&sock->poll, wanted, on_poll);
    }
}

int nd_socket_queue(struct nd_socket *sock, const uint8_t *msg, size_t len)
{
    return nd_frame_put(&sock->out, msg, len);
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

    struct nd_socket *sock = malloc(sizeof(*sock));
    if (!sock) {
        close(fd);
        return -ENOMEM;
    }
    *sock = (struct nd_socket){ .fd = fd, .tcp = tcp, .events = events, .ctx = ctx };
    int ret = uv_poll_init(loop, &sock->poll, fd);
    if (ret < 0) {
        close(fd);
        free(sock);
        return ret;
    }
    sock->poll.data = sock;
    *out = sock;
    return 0;
}

static void on_closed(uv_handle_t *handle)
{
    struct nd_socket *sock = handle->data;
    nd_buffer_deinit(&sock->in);
    nd_buffer_deinit(&sock->out);
    free(sock);
}

void nd_socket_free(struct nd_socket *sock)
{
    uv_close((uv_handle_t *)&sock->poll, on_closed);
    nd_tls_free(ND_MOVE(sock->tls));
    close(sock->fd);
    sock->fd = -1;
}

int nd_socket_fd(const struct nd_socket *sock)
{
    return sock->fd;
}

int nd_socket_connect(struct nd_socket *sock, const union nd_addr *server)
{
    if (connect(sock->fd, &server->sa, nd_addr_size(server)) < 0 && errno != EINPROGRESS)
        return -errno;
    return 0;
}

int nd_socket_secure(struct nd_socket *sock, struct nd_trust *trust, const char *name)
{
    sock->tls = nd_tls_new(trust, sock->fd, name);
    return sock->tls ? 0 : -ENOMEM;
}
