/* Mock servers on loopback. A test plays the server itself, between turns of the loop, and moves
 * the clock instead of waiting. */
#pragma once

#include "unit.h"
#include "upstream/upstream.h"
#include "util/macro.h"

enum {
    UDP,
    TCP,
    TRANSPORTS
};

struct server {
    union nd_addr addr;
    bool tcp;
    int fd;
    int peer; /* where queries are read: the last connection accepted, or else fd */
};

/* A query as a server received it. */
struct query {
    int fd;
    union nd_addr from;
    size_t len;
    uint8_t msg[ND_QUERY_WRITE_MAX];
};

struct results {
    unsigned count, replies, no_room;
    bool resend;

    /* These describe the latest result. */
    struct nd_exchange exchange;
    struct nd_result result;
    uint8_t msg[ND_MESSAGE_MAX];
};

extern uv_loop_t loop;
extern struct nd_upstream *upstream;
extern struct results results;

/* Adds a case whose tests each start with a new upstream, in a private network. */
TCase *upstream_case(Suite *suite);

void turn(void);
void pass_ms(unsigned ms);
int count_sockets(void);
void await_results(unsigned count);
void await_readable(int fd);
bool is_readable(int fd);
struct server no_server(const char *text, bool tcp);
struct server start_server(const char *text, bool tcp);
void accept_connection(struct server *server);
struct nd_exchange exchange_with(const struct server *server, uint32_t serial);
void ask(const struct server *server, uint32_t serial);
void ask_afresh(const struct server *server, uint32_t serial);
struct query receive(struct server *server);
void write_all(int fd, const uint8_t *bytes, size_t len);
void send_back(const struct query *query, const uint8_t *msg, size_t len);
void answer(struct query query);
struct query round_trip(struct server *server);
