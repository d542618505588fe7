/* The sockets towards servers, and how many sockets and exchanges there may be. For src/upstream
 * alone.
 *
 * A flow is one socket with its c-ares channel. A pool holds the flows to one server: either the
 * UDP sockets of one zone, or the connections that all zones share. New exchanges go to the flows
 * in the pool's slots. A retired flow has left its slot, and is closed once its last exchange has
 * ended. */
#pragma once

#include <assert.h>

#include "upstream/channel.h"
#include "upstream/upstream.h"
#include "util/list.h"

/* Times. */
enum {
    TICK_MS = 500,
    SILENT_MS = 400,    /* without a reply, after which a flow or its server is silent */
    PAUSE_MS = 5000,    /* without a query, after which a server's silence is forgotten */
    AGE_MAX_MS = 20000, /* after which a flow is replaced, so that its port changes */
    IDLE_MS = 2000,
    IDLE_LONG_MS = 10000, /* for a server's first connection, and for TLS with its handshake */
};

/* Bounds for one pool. */
enum {
    SLOTS = 16,
    BATCH_MAX = 32, /* exchanges that share a UDP socket in one turn of the loop */

    UDP_SENDS_MAX = 4096,
    UDP_PENDING_MAX = 512, /* so that closing one socket loses only a part of a flood */
    TCP_SENDS_MAX = 65536,

    /* The more a new UDP socket is needed, the more sockets its pool may already have. */
    UDP_FLOWS_TO_RENEW = 32,
    UDP_FLOWS_TO_FILL_SLOTS = 48,
    UDP_FLOWS_MAX = 80,
    UDP_FLOWS_WHILE_SILENT = 4,

    /* A new channel costs as much as dozens of queries, and under loss every re-send asks for one.
     */
    RENEWALS_MAX = 16,
    RENEWAL_PERIOD_MS = 100,

    /* With ND_CONNECTIONS_MAX, this stays well under the 20 that dnsmasq takes from all clients. */
    RETIRED_CONNECTIONS_MAX = 3,
};

static_assert(ND_CONNECTIONS_MAX <= SLOTS, "each connection needs a slot");

/* Bounds for all pools together. */
enum {
    FLOWS_MAX = 512, /* a channel of c-ares 1.18 takes over 80 KB */

    /* See has_room. With FLOWS_MAX, these keep the total under 65,536. */
    PENDING_SHARED = 49152,
    PENDING_ASSURED = 16,
    QUEUE_MAX = 65536,

    POOL_BUCKETS = 256,
};

/* What a pool has heard from its server. Unlike the resolver's view of a server's health, this
 * decides nothing but who gets sockets. */
enum pool_state {
    POOL_ANSWERING,
    POOL_SILENT, /* asked for SILENT_MS without a reply, but perhaps only slow */
    POOL_DEAD,   /* asked for a whole timeout without a reply */
    POOL_STATES
};

/* For unanswered_ms, when the latest event was a reply. */
#define NEVER UINT64_MAX

struct flow {
    struct nd_list in_upstream, in_touched;
    struct pool *pool;
    struct flow **slot; /* NULL once retired */
    struct nd_channel *channel;
    uint64_t opened_ms, sent_ms;
    uint64_t active_ms;     /* of the last query or reply */
    uint64_t unanswered_ms; /* of the first query since the last reply */
    unsigned generation;    /* of the pool, when the flow was opened or last had a reply */
    unsigned idle_max_ms;
    unsigned sends, pending;
};

struct pool {
    struct nd_list in_bucket;
    struct nd_upstream *upstream;
    union nd_addr server;
    bool tcp;
    uint32_t zone_id; /* 0 for connections */
    char tls_name[ND_TLS_NAME_SIZE];

    enum pool_state state;
    uint64_t sent_ms, unanswered_ms; /* as in a flow */
    uint64_t opened_ms;              /* of the newest flow */
    unsigned flows, pending;
    struct flow *slots[SLOTS];

    /* Goes up when all the sockets may have stopped working, even those that are not in use. */
    unsigned generation;

    /* For UDP alone. */
    unsigned last_slot;
    uint64_t batch_turn;
    unsigned batch_size;
    uint64_t renewal_period;
    unsigned renewals;
};

struct nd_upstream {
    nd_upstream_result_fn *on_result;
    void *ctx;
    struct nd_channel_shared shared;

    /* Active while there is work for the next turn. Unlike a prepare handle, it keeps the loop
     * awake whichever phase starts it. */
    uv_idle_t idle;
    uv_timer_t tick; /* active while there are pools */
    unsigned open_handles;
    uint64_t turn;

    struct nd_list queue;   /* requests that have no flow yet */
    struct nd_list flows;   /* the one that was sent on longest ago comes first */
    struct nd_list touched; /* flows to flush or to close */
    struct nd_list pools[POOL_BUCKETS];
    unsigned queued, pending, flow_count, pool_count;
    unsigned flows_by_state[POOL_STATES];
};

static inline uint64_t loop_now_ms(const struct nd_upstream *upstream)
{
    return uv_now(upstream->shared.loop);
}

static inline bool has_passed(const struct nd_upstream *upstream, uint64_t since_ms, unsigned ms)
{
    return since_ms != NEVER && loop_now_ms(upstream) - since_ms >= ms;
}

void nd_flow_free(struct flow *flow);

/* Frees the flow if it owes nothing. */
void nd_flow_retire(struct flow *flow);

/* The flow in a slot, if it can still send. */
struct flow *nd_flow_in_slot(struct pool *pool, unsigned slot);

bool nd_flow_is_silent(const struct flow *flow);

/* Whether it is time to replace the flow, for its age or the use that it has had. A connection that
 * owes replies is kept, because the resolver keeps track of which queries share one. */
bool nd_flow_needs_replacing(const struct flow *flow);

/* Queries that have long gone unanswered give way to a new one. They are taken from the pool that
 * holds most, and never from one that holds fewer than this one. Returns false if there are none.
 */
bool nd_pool_make_room(struct pool *pool);

/* Puts a new flow in a slot, and retires the one there. Returns NULL without memory. */
struct flow *nd_flow_open(struct pool *pool, unsigned slot);

bool nd_pool_is_within_budget(const struct pool *pool);
