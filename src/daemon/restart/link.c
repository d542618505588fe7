#include "daemon/restart/link.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#include "util/clock.h"

#define READS_MAX 16 /* the most packets read from a link in one turn of the loop */

struct unsent {
    struct nd_list in_link;
    int fd;
    size_t len;
    uint8_t bytes[];
};

struct link {
    uv_poll_t poll;
    struct nd_list in_links;
    struct nd_life *life;
    int fd;
    struct nd_list unsent;
    size_t unsent_bytes;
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

static struct link *find(const struct nd_list *links, int fd)
{
    ND_LIST_FOR_EACH (struct link, link, links, in_links)
        if (link->fd == fd)
            return link;
    return NULL;
}

static void drop(struct link *link, struct unsent *packet)
{
    link->unsent_bytes -= packet->len;
    nd_list_remove(&packet->in_link);
    nd_closep(&packet->fd);
    free(packet);
}

static void on_ready(uv_poll_t *poll, int status, int events);

/* After an error, the link is shut down. The next read then sees the end of the link and reports
 * it. */
static void send_queued(struct link *link)
{
    ND_LIST_FOR_EACH (struct unsent, packet, &link->unsent, in_link) {
        ssize_t sent = nd_send_with_fd(link->fd, packet->bytes, packet->len, packet->fd);
        if (sent < 0 && errno == EAGAIN)
            break;
        if (sent < 0)
            shutdown(link->fd, SHUT_RDWR);
        drop(link, packet);
    }
    uv_poll_start(&link->poll, UV_READABLE | (link->unsent_bytes ? UV_WRITABLE : 0), on_ready);
}

/* Reads one packet, and returns whether to read another. A peer that exits with packets unread
 * causes one ECONNRESET, but the packets that it had sent can still be read afterwards. */
static bool receive(struct link *link)
{
    static uint8_t bytes[1 + ND_PACKET_PAYLOAD_MAX];
    struct nd_packet packet = { .payload = bytes + 1 };
    ssize_t len = nd_receive_with_fd(link->fd, bytes, sizeof(bytes), &packet.fd);
    if (len < 0 && (errno == EAGAIN || errno == ECONNRESET))
        return errno == ECONNRESET;

    if (len <= 0) {
        nd_closep(&packet.fd);
        nd_life_closed(link->life, link->fd, nd_now_ms());
        return false;
    }
    packet.kind = bytes[0];
    packet.len = len - 1;
    packet.has_fd = packet.fd >= 0;
    nd_life_received(link->life, link->fd, &packet, nd_now_ms());
    bool is_bulk = packet.kind == ND_PACKET_CACHE || packet.kind == ND_PACKET_HISTORY;
    return !is_bulk || link->life->phase == ND_TAKING_OVER;
}

/* Several packets are read at once, so that a new daemon sees that the link has closed before it
 * acts on a withdrawn offer. After the takeover, a daemon reads only one piece of the cache or the
 * history in each turn, so that queries are not delayed. */
static void on_ready(uv_poll_t *poll, ND_UNUSED int status, ND_UNUSED int events)
{
    struct link *link = ND_CONTAINER(poll, struct link, poll);
    send_queued(link);
    for (int n = 0; n < READS_MAX && receive(link); n++)
        continue;
}

int nd_link_open(struct nd_list *links, uv_loop_t *loop, struct nd_life *life, int fd)
{
    struct link *link = calloc(1, sizeof(*link));
    if (!link || uv_poll_init(loop, &link->poll, fd) < 0) {
        free(link);
        return -ENOMEM;
    }

    link->life = life;
    link->fd = fd;
    nd_list_init(&link->unsent);
    nd_list_append(links, &link->in_links);
    uv_poll_start(&link->poll, UV_READABLE, on_ready);
    return 0;
}

static void on_closed(uv_handle_t *poll)
{
    free(ND_CONTAINER(poll, struct link, poll));
}

void nd_link_close(struct nd_list *links, int fd)
{
    struct link *link = find(links, fd);
    if (link) {
        ND_LIST_FOR_EACH (struct unsent, packet, &link->unsent, in_link)
            drop(link, packet);
        nd_list_remove(&link->in_links);
        uv_close((uv_handle_t *)&link->poll, on_closed);
    }
    close(fd);
}

/* The packet is sent at once if the socket has room, so that it arrives even if this process is
 * killed right afterwards. */
void nd_link_send(struct nd_list *links, int fd, struct nd_packet packet)
{
    struct link *link = find(links, fd);
    struct unsent *copy = link ? malloc(sizeof(*copy) + 1 + packet.len) : NULL;
    int copied_fd = copy && packet.has_fd ? fcntl(packet.fd, F_DUPFD_CLOEXEC, 0) : -1;
    if (!copy || (packet.has_fd && copied_fd < 0)) {
        free(copy);
        shutdown(fd, SHUT_RDWR);
        return;
    }

    copy->fd = copied_fd;
    copy->len = 1 + packet.len;
    copy->bytes[0] = packet.kind;
    if (packet.len)
        memcpy(copy->bytes + 1, packet.payload, packet.len);
    nd_list_append(&link->unsent, &copy->in_link);
    link->unsent_bytes += copy->len;
    if (link->unsent_bytes == copy->len)
        send_queued(link);
}

size_t nd_link_backlog(const struct nd_list *links, int fd)
{
    const struct link *link = find(links, fd);
    return link ? link->unsent_bytes : 0;
}
