/* Chooses the TCP or TLS connection for a query. Many servers, CoreDNS and dnsmasq among them,
 * answer a connection's queries one at a time, so a query must not be put behind another that may
 * be slow. All zones share the connections to a server, because a server accepts only so many.
 *
 * A pipeline is the run of queries that are sent on a connection from when it was last unused. A
 * pipeline moves when it starts and with each reply. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "util/list.h"
#include "wire/route.h"

struct nd_connection {
    uint32_t pipeline;      /* the number of its current pipeline, unique in the table */
    uint32_t sent, pending; /* the queries in that pipeline: all, and unanswered */
    uint32_t quick_replies; /* how many replies in a row have been quick */
    uint64_t moved_ms;      /* when the pipeline last moved */
    bool has_replied;       /* it has had a reply since it was opened or last broke */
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

/* Which connections a query will accept. */
enum nd_connection_need {
    ND_NEED_SPARE,     /* an unused connection, and only while over half are unused */
    ND_NEED_UNBLOCKED, /* a connection with no wait, but not the last that is unused */
    ND_NEED_OWN,       /* an unused connection, or a new one that replaces a silent one */
    ND_NEED_ANY,       /* like ND_NEED_OWN, or a place in a pipeline that is moving */
    ND_NEED_WORKING,   /* like ND_NEED_ANY, but preferring a connection that has replied */

    ND_NEED_PROBE, /* the connection that is reserved for probes */
};

enum nd_placement {
    ND_NOT_PLACED,
    ND_PLACED_FIRST,
    ND_PLACED_BEHIND, /* behind queries that may hold it up */
};

void nd_connections_init(struct nd_connection_table *table);

/* Forgets the servers for which `keep` returns false, or all servers if `keep` is NULL. */
void nd_connections_prune(struct nd_connection_table *table,
                          bool (*keep)(const void *ctx, const union nd_addr *server),
                          const void *ctx);

/* Chooses a connection, sets the exchange's `connection`, `pipeline`, `position` and `renew`, and
 * counts the query as sent. A pipeline counts as moving if it has moved within timeout_ms. */
enum nd_placement nd_connections_place(struct nd_connection_table *table,
                                       struct nd_exchange *exchange, enum nd_connection_need need,
                                       uint32_t timeout_ms, uint64_t now_ms);

void nd_connections_note_result(struct nd_connection_table *table,
                                const struct nd_exchange *exchange, const struct nd_result *result,
                                uint64_t now_ms);
