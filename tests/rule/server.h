/* A server and the network that leads to it: what comes back for a query, and when. */
#pragma once

#include "message.h"

/* A UDP socket or a connection. All zeroes is a UDP socket that has not been used. */
struct flow {
    bool tcp;
    enum {
        MEMBER_UNCHOSEN,
        MEMBER_LIVE,
        MEMBER_DEAD
    } member;
    uint64_t busy_until_ms; /* when the server is done with the queries sent so far */
    uint64_t ends_ms;       /* when a refusal or a close ends the flow, or 0 */
};

struct server {
    const struct world *world;
    unsigned index;
    uint64_t bucket_full_ms; /* when the rate limit's token bucket is full again */
};

struct request {
    struct question question;
    bool edns;

    /* Counts the question's sends in a row that met a loss or a dead member, so that bad luck ends
     * after the same number of tries for every sender. If NULL, the send has no bad luck. */
    uint8_t *misses;
};

struct arrival {
    struct response response;
    uint64_t at_ms;
    bool rate_limited;
    bool troubled; /* the server's fault had an effect */
    bool held_up;  /* by another query on the connection */
};

struct arrival server_ask(struct server *server, struct flow *flow, const struct request *request,
                          uint64_t now_ms);
