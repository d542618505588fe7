/* Clients' UDP queries, in batches: one system call reads many queries, and one sends their
 * replies. */
#pragma once

#include <stdalign.h>
#include <sys/socket.h>
#include <sys/time.h>

#include "wire/route.h"

enum {
    ND_UDP_BATCH = 32,
    ND_UDP_BATCHES_PER_TURN = 8,
    ND_UDP_QUERY_MAX = 4096,
};

struct nd_listen;
struct nd_port;

/* Room for the address that was asked, in either family, and the time of arrival. */
struct nd_udp_control {
    alignas(struct cmsghdr) char bytes[CMSG_SPACE(sizeof(struct in6_pktinfo)) +
                                       CMSG_SPACE(sizeof(struct timeval))];
};

struct nd_udp_query {
    struct iovec iov;
    struct nd_udp_control control;
    struct nd_client client;
    uint8_t msg[ND_UDP_QUERY_MAX];
};

struct nd_udp_reply {
    struct iovec iov;
    struct nd_udp_control control;
    union nd_addr to;
    uint8_t msg[ND_UDP_MAX];
};

/* One set of buffers serves every socket. Header i always points into element i of `queries` or
 * `replies`. */
struct nd_udp {
    const struct nd_port *reply_port; /* the socket from which all the queued replies leave */
    unsigned reply_count;
    struct mmsghdr query_headers[ND_UDP_BATCH], reply_headers[ND_UDP_BATCH];
    struct nd_udp_query queries[ND_UDP_BATCH];
    struct nd_udp_reply replies[ND_UDP_BATCH];
};

void nd_udp_init(struct nd_listen *listener);
void nd_udp_receive(struct nd_port *port);
void nd_udp_reply(struct nd_listen *listener, const struct nd_client *client, const uint8_t *msg,
                  size_t len);
void nd_udp_flush(struct nd_listen *listener);
