#include "daemon/restart/link.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#include "util/list.h"

struct packet {
    struct nd_list link;
    int fd;
    size_t len;
    uint8_t bytes[];
};

struct nd_link {
    uv_poll_t poll;
    int fd;
    const struct nd_link_events *events;
    void *ctx;
    struct nd_list unsent;
    uint8_t received[1 + ND_LINK_PAYLOAD_MAX];
};

union control {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

ssize_t nd_send_with_fd(int socket, const void *bytes, size_t len, int fd)
{
    union control control = { 0 };
    struct msghdr msg = { .msg_iov = &(struct iovec){ (void *)bytes, len }, .msg_iovlen = 1 };
    if (fd >= 0) {
        control.header.cmsg_len = CMSG_LEN(sizeof(fd));
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(control.room + CMSG_LEN(0), &fd, sizeof(fd));
        msg.msg_control = &control;
        msg.msg_controllen = sizeof(control);
    }
    return sendmsg(socket, &msg, MSG_NOSIGNAL);
}

ssize_t nd_receive_with_fd(int socket, void *bytes, size_t len, int *fd)
{
    union control control;
    struct msghdr msg = {
        .msg_iov = &(struct iovec){ bytes, len },
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = CMSG_LEN(sizeof(*fd)), /* the kernel closes any further ones */
    };
    ssize_t got = recvmsg(socket, &msg, MSG_CMSG_CLOEXEC);

    *fd = -1;
    if (got >= 0 && msg.msg_controllen > 0 && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(fd, control.room + CMSG_LEN(0), sizeof(*fd));
    return got;
}

static void free_packet(struct packet *packet)
{
    nd_list_remove(&packet->link);
    nd_closep(&packet->fd);
    free(packet);
}

/* Reading then finds the end, and reports it. */
static void break_link(struct nd_link *link)
{
    shutdown(link->fd, SHUT_RDWR);
}

static void on_ready(uv_poll_t *poll, int status, int events);

static void send_queued(struct nd_link *link)
{
    ND_LIST_FOR_EACH (struct packet, packet, &link->unsent, link) {
        if (nd_send_with_fd(link->fd, packet->bytes, packet->len, packet->fd) < 0) {
            if (errno == EAGAIN)
                return;
            break_link(link);
        }
        free_packet(packet);
    }

    uv_poll_start(&link->poll, UV_READABLE, on_ready);
    if (link->events->drained)
        link->events->drained(link->ctx);
}

static void receive(struct nd_link *link)
{
    int fd;
    ssize_t len = nd_receive_with_fd(link->fd, link->received, sizeof(link->received), &fd);
    if (len > 0) {
        link->events->received(link->ctx, link->received[0], link->received + 1, len - 1, fd);
    } else if (len == 0 || (errno != EAGAIN && errno != ECONNRESET)) {
        nd_closep(&fd);
        link->events->closed(link->ctx);
    }
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    struct nd_link *link = ND_CONTAINER(poll, struct nd_link, poll);

    /* A peer that goes with packets unread leaves an error, on which libuv stops the handle. What
     * it had sent can still be read after that. */
    if (status < 0)
        uv_poll_start(poll, UV_READABLE, on_ready);

    if (status < 0 || events & UV_READABLE)
        receive(link);
    else
        send_queued(link);
}

struct nd_link *nd_link_new(uv_loop_t *loop, int fd, const struct nd_link_events *events, void *ctx)
{
    struct nd_link *link = malloc(sizeof(*link));
    if (!link || uv_poll_init(loop, &link->poll, fd) < 0) {
        free(link);
        close(fd);
        return NULL;
    }

    link->fd = fd;
    link->events = events;
    link->ctx = ctx;
    nd_list_init(&link->unsent);
    uv_poll_start(&link->poll, UV_READABLE, on_ready);
    return link;
}

static void on_closed(uv_handle_t *poll)
{
    free(ND_CONTAINER(poll, struct nd_link, poll));
}

void nd_link_free(struct nd_link *link)
{
    if (!link)
        return;
    ND_LIST_FOR_EACH (struct packet, packet, &link->unsent, link)
        free_packet(packet);
    uv_close((uv_handle_t *)&link->poll, on_closed);
    close(link->fd);
}

int nd_link_fd(const struct nd_link *link)
{
    return link->fd;
}

void nd_link_send(struct nd_link *link, enum nd_link_kind kind, const void *payload, size_t len,
                  int fd)
{
    struct packet *packet = malloc(sizeof(*packet) + 1 + len);
    int copy = packet && fd >= 0 ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
    if (!packet || (fd >= 0 && copy < 0)) {
        free(packet);
        break_link(link);
        return;
    }

    packet->fd = copy;
    packet->len = 1 + len;
    packet->bytes[0] = kind;
    if (len)
        memcpy(packet->bytes + 1, payload, len);

    /* At once if it can be, so that it arrives even if this process is killed next. */
    bool is_next = nd_list_empty(&link->unsent);
    nd_list_append(&link->unsent, &packet->link);
    if (is_next && nd_send_with_fd(link->fd, packet->bytes, packet->len, packet->fd) >= 0)
        free_packet(packet);
    if (is_next)
        uv_poll_start(&link->poll, UV_READABLE | UV_WRITABLE, on_ready);
}

bool nd_link_is_drained(const struct nd_link *link)
{
    return !link || nd_list_empty(&link->unsent);
}
