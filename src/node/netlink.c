#include "node/netlink.h"

#include <errno.h>
#include <string.h>

#define DUMP_TRIES 10

void *nd_netlink_begin(union nd_request *request, uint16_t type, uint16_t flags, size_t header_len)
{
    memset(request, 0, sizeof(*request));
    struct nlmsghdr *msg = mnl_nlmsg_put_header(request);
    msg->nlmsg_type = type;
    msg->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags;
    return mnl_nlmsg_put_extra_header(msg, header_len);
}

static int keep(const struct nlmsghdr *msg, void *ctx)
{
    struct nd_buffer *replies = ctx;
    uint8_t *at = nd_buffer_reserve(replies, MNL_ALIGN(msg->nlmsg_len));
    if (!at)
        return MNL_CB_ERROR;
    memcpy(at, msg, msg->nlmsg_len);
    replies->end += MNL_ALIGN(msg->nlmsg_len);
    return MNL_CB_OK;
}

/* Each try opens its own socket, so that it cannot read the rest of an abandoned dump. */
static int try_once(int bus, const struct nlmsghdr *request, struct nd_buffer *replies)
{
    struct mnl_socket *socket = mnl_socket_open2(bus, SOCK_CLOEXEC);
    if (!socket)
        return -errno;

    int ret = mnl_socket_sendto(socket, request, request->nlmsg_len) < 0 ? MNL_CB_ERROR : MNL_CB_OK;
    while (ret == MNL_CB_OK) {
        _Alignas(struct nlmsghdr) char buffer[32768]; /* the most that a dump sends at once */
        ssize_t len = mnl_socket_recvfrom(socket, buffer, sizeof(buffer));
        ret = len < 0 ? MNL_CB_ERROR : mnl_cb_run(buffer, len, 0, 0, keep, replies);
    }
    ret = ret == MNL_CB_STOP ? 0 : -errno;
    mnl_socket_close(socket);
    return ret;
}

int nd_netlink_ask(int bus, const union nd_request *request, struct nd_buffer *out)
{
    int ret = -EINTR;
    for (int try = 0; try < DUMP_TRIES && ret == -EINTR; try++) {
        struct nd_buffer replies = { 0 };
        ret = try_once(bus, &request->header, &replies);
        if (ret == 0 && out)
            *out = replies;
        else
            nd_buffer_deinit(&replies);
    }
    return ret;
}

const struct nlmsghdr *nd_replies_next(const struct nd_buffer *replies, const struct nlmsghdr *at)
{
    size_t offset = at ? (const uint8_t *)at - replies->data + MNL_ALIGN(at->nlmsg_len) : 0;
    return offset < replies->end ? (const void *)(replies->data + offset) : NULL;
}
