/* Which TCP or TLS connection a query takes. Many servers, CoreDNS and dnsmasq among them, answer a
 * connection's queries one at a time, so a query must not be put behind one that may be slow. All
 * zones share a server's connections, because a server takes only so many. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "util/list.h"
#include "wire/route.h"

struct nd_connection {
    uint32_t pipeline;      /* each query that finds the connection unused starts a new line */
    uint32_t sent, pending; /* queries in that line */
    uint32_t quick_replies; /* in a row */
    uint64_t moved_ms;      /* when the query that is first in line got there */
    bool has_replied;       /* since it was opened or last broke */
};

struct nd_connections {
    struct nd_list link;
    union nd_addr server;
    char tls_name[ND_TLS_NAME_SIZE];
    uint64_t out_of_order_until_ms, no_pipelining_until_ms, next_replacement_ms,
        next_overtake_test_ms;
    struct nd_connection connections[ND_CONNECTIONS_MAX];
};

/* The connections to every server that has been asked over TCP. */
struct nd_connection_table {
    struct nd_list servers;
    uint32_t last_pipeline;
};

enum nd_connection_need {
    ND_NEED_SPARE,     /* an unused one, and only while at least half are unused */
    ND_NEED_UNBLOCKED, /* one on which it waits for no other, but not the last unused one */
    ND_NEED_OWN,       /* an unused one, or a new one in place of a silent one */
    ND_NEED_ANY,       /* like ND_NEED_OWN, or a place in a line that is moving */
    ND_NEED_WORKING,   /* like ND_NEED_ANY, but rather one that has replied than a new one */

    ND_NEED_PROBE, /* the one that is kept for probes */
};

enum nd_placement {
    ND_NOT_PLACED,
    ND_PLACED_FIRST,
    ND_PLACED_BEHIND, /* behind queries that may hold it up */
};

void nd_connections_init(struct nd_connection_table *table);

/* Forgets the servers for which `keep` returns false, or all of them if it is NULL. */
void nd_connections_prune(struct nd_connection_table *table,
                          bool (*keep)(const void *ctx, const union nd_addr *server),
                          const void *ctx);

/* Sets the exchange's connection, line, position and renew, and counts it as sent. A line is moving
 * if it has moved within timeout_ms. */
enum nd_placement nd_connections_place(struct nd_connection_table *table,
                                       struct nd_exchange *exchange, enum nd_connection_need need,
                                       uint32_t timeout_ms, uint64_t now_ms);

void nd_connections_note_result(struct nd_connection_table *table,
                                const struct nd_exchange *exchange, const struct nd_result *result,
                                uint64_t now_ms);
