/* A model of one getaddrinfo call in glibc 2.36, in a new process and with default options but for
 * timeout, attempts and ndots. It follows resolv/res_query.c and resolv/res_send.c. */
#pragma once

#include "events.h"
#include "server.h"

/* What happened to one name of the search. */
struct step {
    bool begun, denied;
    uint64_t began_ms, ended_ms;
    unsigned server; /* the server that was asked last */
    unsigned tries;  /* how often that server was tried */
    unsigned notes;  /* NOTE_* bits, which cached.c sets */
};

struct outcome {
    int host; /* the name whose addresses the caller got, or NAME_NONE */
    struct step steps[STEPS_MAX];
};

struct stub_socket {
    unsigned id; /* 0 while closed */
    struct flow flow;
    struct response unread[16];
    unsigned unread_count;
};

struct stub;

/* Where a stub's queries go: straight to the servers, or to neardns. */
struct path {
    const struct world *world;
    struct events events;
    unsigned nameserver_count;
    unsigned running; /* lookups that have not finished */

    /* Sends a query to the stub's current nameserver. A reply, if any, comes by stub_deliver(). */
    void (*send)(struct path *path, struct stub *stub, struct stub_socket *socket,
                 struct question question);
};

struct stub {
    struct path *path;
    struct outcome *outcome;
    unsigned index, host, step;
    enum {
        MODE_TOGETHER,
        MODE_IN_TURN,
        MODE_IN_TURN_REOPENING
    } mode;
    unsigned sockets_opened, timer;

    /* For the present name. */
    struct stub_socket sockets[SERVERS_MAX];
    unsigned attempt, nameserver;
    bool over_tcp, reached_a_server;
    enum nd_rcode buffered_rcode; /* from the first reply of the latest try that had a reply */
    uint8_t misses[SERVERS_MAX][2];

    /* For the present try. */
    bool received[2];
    struct response usable[2];
    unsigned usable_count;
};

/* Starts a lookup at one of its steps. `index` numbers it in traces. */
void stub_start(struct stub *stub, struct path *path, unsigned index, const struct lookup *lookup,
                unsigned step, struct outcome *outcome);

void stub_deliver(struct stub *stub, unsigned socket_id, const struct response *response,
                  uint64_t at_ms);
