#include "listen/udp.h"

#include <errno.h>
#include <string.h>
#include <sys/time.h>

#include "listen/internal.h"
#include "util/clock.h"
#include "util/log.h"
#include "wire/reply.h"

/* Restores the buffer sizes in a header, which recvmmsg overwrites with the lengths that it
 * used. */
static void rearm(struct msghdr *header)
{
    header->msg_namelen = sizeof(union nd_addr);
    header->msg_controllen = sizeof(struct nd_udp_control);
}

void nd_udp_init(struct nd_listen *listener)
{
    struct nd_udp *udp = &listener->udp;

    for (size_t i = 0; i < ND_UDP_BATCH; i++) {
        struct nd_udp_query *query = &udp->queries[i];
        query->iov = (struct iovec){ query->msg, sizeof(query->msg) };
        udp->query_headers[i].msg_hdr = (struct msghdr){
            .msg_name = &query->client.addr,
            .msg_iov = &query->iov,
            .msg_iovlen = 1,
            .msg_control = &query->control,
        };
        rearm(&udp->query_headers[i].msg_hdr);

        struct nd_udp_reply *reply = &udp->replies[i];
        udp->reply_headers[i].msg_hdr = (struct msghdr){
            .msg_name = &reply->to,
            .msg_iov = &reply->iov,
            .msg_iovlen = 1,
            .msg_control = &reply->control,
        };
    }
}

/* How long a query waited in the socket. The kernel stamps packets with the wall clock, so if that
 * clock is stepped, one batch is measured wrongly. */
static uint32_t waited_us(const struct cmsghdr *stamp, const struct timeval *now)
{
    struct timeval arrived;
    memcpy(&arrived, CMSG_DATA(stamp), sizeof(arrived));
    int64_t us = (now->tv_sec - arrived.tv_sec) * INT64_C(1000000) + now->tv_usec - arrived.tv_usec;
    return ND_CLAMP(us, 0, INT32_MAX);
}

/* Reads a query's time of arrival and the address to which it was sent. The interface is cleared,
 * because naming it would force the reply out of that interface even if the route back uses
 * another. Only a link-local address keeps its interface. */
static void read_control(struct msghdr *header, const struct timeval *now, struct nd_client *client)
{
    memset(&client->asked_at, 0, sizeof(client->asked_at));

    for (struct cmsghdr *cmsg = CMSG_FIRSTHDR(header); cmsg; cmsg = CMSG_NXTHDR(header, cmsg)) {
        if (cmsg->cmsg_level == SOL_SOCKET && cmsg->cmsg_type == SCM_TIMESTAMP) {
            client->queued_us = waited_us(cmsg, now);
        } else if (cmsg->cmsg_level == IPPROTO_IP && cmsg->cmsg_type == IP_PKTINFO) {
            memcpy(&client->asked_at.in, CMSG_DATA(cmsg), sizeof(client->asked_at.in));
            client->asked_at.in.ipi_ifindex = 0;
        } else if (cmsg->cmsg_level == IPPROTO_IPV6 && cmsg->cmsg_type == IPV6_PKTINFO) {
            memcpy(&client->asked_at.in6, CMSG_DATA(cmsg), sizeof(client->asked_at.in6));
            if (!IN6_IS_ADDR_LINKLOCAL(&client->asked_at.in6.ipi6_addr))
                client->asked_at.in6.ipi6_ifindex = 0;
        }
    }
}

/* Writes control data that makes the reply come from the address that the client queried. Returns
 * the length of that data. */
static size_t write_asked_at(struct nd_udp_control *control, const struct nd_client *client)
{
    bool ipv6 = client->addr.sa.sa_family == AF_INET6;
    size_t len = ipv6 ? sizeof(client->asked_at.in6) : sizeof(client->asked_at.in);
    struct cmsghdr cmsg = {
        .cmsg_len = CMSG_LEN(len),
        .cmsg_level = ipv6 ? IPPROTO_IPV6 : IPPROTO_IP,
        .cmsg_type = ipv6 ? IPV6_PKTINFO : IP_PKTINFO,
    };

    memcpy(control->bytes, &cmsg, sizeof(cmsg));
    memcpy(control->bytes + CMSG_LEN(0), &client->asked_at, sizeof(client->asked_at));
    return CMSG_SPACE(len);
}

static union nd_addr address_asked(const struct nd_port *port, const struct nd_client *client)
{
    union nd_addr asked = port->addr;
    if (port->wildcard && asked.sa.sa_family == AF_INET6)
        asked.in6.sin6_addr = client->asked_at.in6.ipi6_addr;
    else if (port->wildcard)
        asked.in.sin_addr = client->asked_at.in.ipi_spec_dst;
    return asked;
}

static void refuse(struct nd_listen *listener, const struct nd_client *client, const uint8_t *msg,
                   size_t len)
{
    struct nd_query query;
    if (nd_query_parse(msg, len, false, 0, &query) < 0)
        return;

    uint8_t reply[ND_UDP_PLAIN_MAX];
    size_t reply_len = nd_reply_error(&query, ND_REFUSED, ND_EDE_PROHIBITED, reply);
    nd_udp_reply(listener, client, reply, reply_len);
}

/* Reads and serves one batch, and returns the number of datagrams in it. A datagram that is too
 * long is passed on truncated, and is treated like any other malformed query. */
static int serve_batch(struct nd_port *port)
{
    struct nd_listen *listener = port->listener;
    struct nd_udp *udp = &listener->udp;

    int count = recvmmsg(port->io.fd, udp->query_headers, ND_UDP_BATCH, 0, NULL);
    if (count <= 0)
        return 0;

    uint64_t now_us = nd_now_us();
    struct timeval wall_clock;
    gettimeofday(&wall_clock, NULL);

    for (int i = 0; i < count; i++) {
        struct mmsghdr *header = &udp->query_headers[i];
        struct nd_udp_query *query = &udp->queries[i];

        query->client.received_us = now_us;
        query->client.socket_id = port->id;
        read_control(&header->msg_hdr, &wall_clock, &query->client);
        rearm(&header->msg_hdr);
        union nd_addr asked = address_asked(port, &query->client);
        query->client.remote = nd_listen_is_remote(&query->client.addr, &asked);
        query->client.max_udp_size = nd_listen_max_udp_size(listener, &query->client.addr);
        nd_histogram_add(&listener->stats->latency_us.socket_wait, query->client.queued_us, 1);

        if (nd_listen_admit(listener, &query->client.addr))
            listener->on_query(listener->ctx, &query->client, query->msg, header->msg_len);
        else
            refuse(listener, &query->client, query->msg, header->msg_len);
    }

    nd_udp_flush(listener);
    return count;
}

void nd_udp_receive(struct nd_port *port)
{
    /* A short batch emptied the socket, so another read would be wasted. */
    for (int i = 0; i < ND_UDP_BATCHES_PER_TURN; i++) {
        if (serve_batch(port) < ND_UDP_BATCH)
            break;
    }
}

static const struct nd_port *find_port(const struct nd_listen *listener, uint64_t id)
{
    ND_LIST_FOR_EACH (struct nd_port, port, &listener->ports, link) {
        if (port->id == id)
            return port;
    }
    return NULL;
}

bool nd_listen_address_asked(const struct nd_listen *listener, const struct nd_client *client,
                             union nd_addr *out)
{
    const struct nd_port *port = find_port(listener, client->socket_id);
    if (!port)
        return false;

    *out = address_asked(port, client);
    return true;
}

static void note_unsent(struct nd_listen *listener, const union nd_addr *to, int error)
{
    ND_LOG_LIMITED("cannot reply to %s: %s", nd_addr_text(to).s, strerror(error));
    listener->stats->unsent_replies++;
}

static void set_mtu_discovery(const struct nd_port *port, int mode)
{
    setsockopt(port->io.fd, IPPROTO_IP, IP_MTU_DISCOVER, &mode, sizeof(mode));
}

/* Sends one reply without IPv4's "don't fragment" flag, so that this host and any router may split
 * it. The path MTU is still ignored, because it could be forged. IPv6 fragments large replies
 * without any option. */
static void send_in_fragments(const struct nd_port *port, const struct msghdr *header)
{
    set_mtu_discovery(port, IP_PMTUDISC_OMIT);
    if (sendmsg(port->io.fd, header, 0) < 0)
        note_unsent(port->listener, header->msg_name, errno);
    set_mtu_discovery(port, IP_PMTUDISC_PROBE);
}

void nd_udp_reply(struct nd_listen *listener, const struct nd_client *client, const uint8_t *msg,
                  size_t len)
{
    struct nd_udp *udp = &listener->udp;

    if (!udp->reply_port || udp->reply_port->id != client->socket_id ||
        udp->reply_count == ND_UDP_BATCH) {
        nd_udp_flush(listener);
        udp->reply_port = find_port(listener, client->socket_id);
        nd_listen_flush_soon(listener);
    }
    if (!udp->reply_port) {
        listener->stats->unsent_replies++;
        return;
    }

    struct msghdr *header = &udp->reply_headers[udp->reply_count].msg_hdr;
    struct nd_udp_reply *reply = &udp->replies[udp->reply_count];

    reply->to = client->addr;
    header->msg_namelen = nd_addr_size(&client->addr);
    header->msg_controllen =
        udp->reply_port->wildcard ? write_asked_at(&reply->control, client) : 0;

    /* A reply that may need fragments is sent at once, so the batch's buffers can be small. */
    if (len > sizeof(reply->msg)) {
        reply->iov = (struct iovec){ (void *)msg, len };
        send_in_fragments(udp->reply_port, header);
    } else {
        reply->iov = (struct iovec){ memcpy(reply->msg, msg, len), len };
        udp->reply_count++;
    }
}

/* sendmmsg stops at a datagram that fails, and reports the error only if that datagram was the
 * first. A full send buffer also counts as a failure, and the reply is dropped: the buffer already
 * holds thousands of replies, and the client will ask again. */
void nd_udp_flush(struct nd_listen *listener)
{
    struct nd_udp *udp = &listener->udp;
    if (!udp->reply_port)
        return;

    for (unsigned done = 0; done < udp->reply_count;) {
        int sent =
            sendmmsg(udp->reply_port->io.fd, udp->reply_headers + done, udp->reply_count - done, 0);
        if (sent > 0) {
            done += sent;
            continue;
        }

        if (errno == EMSGSIZE) /* the link's MTU is below IPv6's minimum of 1280 */
            send_in_fragments(udp->reply_port, &udp->reply_headers[done].msg_hdr);
        else
            note_unsent(listener, &udp->replies[done].to, errno);
        done++;
    }

    udp->reply_count = 0;
    udp->reply_port = NULL;
}
