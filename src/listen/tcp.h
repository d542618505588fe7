/* TCP connections from clients. Queries may be pipelined, and are answered in any order (RFC 7766).
 * The number of connections, their memory and their idle time are all limited. */
#pragma once

#include <uv.h>

#include "util/list.h"
#include "wire/route.h"

enum {
    ND_TCP_MAX_CLIENTS = 1000,

    /* A connection is not read while this many of its queries await replies, or while this many
     * bytes of replies are unsent. */
    ND_TCP_MAX_IN_FLIGHT = 128,
    ND_TCP_MAX_UNSENT_BYTES = 64 * 1024,
};

struct nd_listen;
struct nd_port;
struct nd_connection;

/* These limits are variables so that tests can lower them. */
struct nd_tcp_limits {
    size_t clients;    /* at most ND_TCP_MAX_CLIENTS */
    size_t held_bytes; /* in all buffers that have grown, and in the kernel's send queues */
    uint64_t idle_ms;
    uint64_t stuck_ms; /* for a client that stops in mid-query, or reads no replies */
};

struct nd_tcp {
    struct nd_tcp_limits limits;
    uv_timer_t sweep;

    struct nd_list by_activity; /* the longest idle first */
    struct nd_list to_flush;
    size_t count, held_bytes;

    /* A connection is stored at its id modulo the size of the array. An id is never reused. */
    uint64_t last_id;
    struct nd_connection *by_id[2 * ND_TCP_MAX_CLIENTS];
};

void nd_tcp_init(struct nd_listen *listener);

/* Limits the kernel's buffers for the connections that the socket will accept, and starts
 * listening. Returns 0, or -1 with errno set. */
int nd_tcp_listen(int fd);

void nd_tcp_accept(struct nd_port *port);
void nd_tcp_reply(struct nd_listen *listener, const struct nd_client *client, const uint8_t *msg,
                  size_t len);
void nd_tcp_flush(struct nd_listen *listener);

/* Makes the next flush serve every connection. Call it when the listener is paused or resumed. */
void nd_tcp_review_all(struct nd_listen *listener);

/* Closes every connection, after writing as much of its output as the socket takes at once. */
void nd_tcp_close_all(struct nd_listen *listener);
