/* The sockets to upstream servers, and the limits on sockets and on pending exchanges. Only
 * src/upstream includes this header.
 *
 * A flow is one socket with its c-ares channel. A pool holds the flows to one server: either the
 * UDP sockets of one zone, or the TCP or TLS connections that all zones share. New exchanges use
 * the flows in the pool's slots. A retired flow has left its slot, and is closed once its last
 * exchange has ended. */
#pragma once

#include <assert.h>

#include "upstream/channel.h"
#include "upstream/upstream.h"
#include "util/list.h"

/* Times. */
enum {
    TICK_MS = 500,
    SILENT_MS = 400,    /* a flow or server with no reply for this long is silent */
    PAUSE_MS = 5000,    /* a server's silence is forgotten after this long with no query */
    AGE_MAX_MS = 20000, /* a flow is replaced at this age, so that its port changes */
    IDLE_MS = 2000,
    /* For a server's first connection, and for TLS, whose handshake is costly. */
    IDLE_LONG_MS = 10000,
};

/* Bounds for one pool. */
enum {
    SLOTS = 16,
    BATCH_MAX = 32, /* exchanges that share a UDP socket in one turn of the loop */

    UDP_SENDS_MAX = 4096,
    UDP_PENDING_MAX = 512, /* so that closing one socket loses only a part of a flood */
    TCP_SENDS_MAX = 65536,

    /* A pool may open another UDP socket while it has fewer than these. The limit is higher when
     * the need for the socket is greater. */
    UDP_FLOWS_TO_RENEW = 32,
    UDP_FLOWS_TO_FILL_SLOTS = 48,
    UDP_FLOWS_MAX = 80,
    UDP_FLOWS_WHILE_SILENT = 4,

    /* How many good sockets a pool may replace in each period. A new channel costs as much as
     * dozens of queries, and when packets are being lost, every re-sent query asks for a new
     * one. */
    RENEWALS_MAX = 16,
    RENEWAL_PERIOD_MS = 100,

    /* This plus ND_CONNECTIONS_MAX stays well under the 20 connections that dnsmasq accepts from
     * all its clients. */
    RETIRED_CONNECTIONS_MAX = 3,
};

static_assert(ND_CONNECTIONS_MAX <= SLOTS, "each connection needs a slot");

/* Bounds for all pools together. */
enum {
    FLOWS_MAX = 512, /* a channel of c-ares 1.18 takes over 80 KB */

    /* See has_room in flow.c. These two and FLOWS_MAX keep the number of pending exchanges under
     * 65,536, the number of query IDs. */
    PENDING_SHARED = 49152,
    PENDING_ASSURED = 16,
    QUEUE_MAX = 65536,

    POOL_BUCKETS = 256,
};

/* Whether a pool's server has been replying. This is separate from the resolver's view of the
 * server's health, and only decides which pools get sockets. */
enum pool_state {
    POOL_ANSWERING,
    POOL_SILENT, /* asked for SILENT_MS without a reply, but perhaps only slow */
    POOL_DEAD,   /* asked for a whole timeout without a reply */
    POOL_STATES
};

/* The value of unanswered_ms while no query has been sent since the last reply. */
#define NEVER UINT64_MAX

struct flow {
    struct nd_list in_upstream, in_touched;
    struct pool *pool;
    struct flow **slot; /* NULL once retired */
    struct nd_channel *channel;
    uint64_t opened_ms, sent_ms;
    uint64_t active_ms;     /* of the last query or reply */
    uint64_t unanswered_ms; /* of the first query since the last reply */
    unsigned generation;    /* the pool's generation when the flow was opened or last got a reply */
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
    uint64_t opened_ms;              /* when the newest flow was opened */
    unsigned flows, pending;
    struct flow *slots[SLOTS];

    /* Goes up when all the pool's sockets may have stopped working, including the idle ones. A UDP
     * socket of an older generation is avoided. */
    unsigned generation;

    /* Only UDP pools use these fields. */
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

    /* Active while there is work for the loop's next turn. Unlike a prepare handle, an idle handle
     * keeps the loop from sleeping, whichever phase of the loop starts it. */
    uv_idle_t idle;
    uv_timer_t tick; /* active while there are pools */
    unsigned open_handles;
    uint64_t turn;

    struct nd_list queue;   /* requests that have no flow yet */
    struct nd_list flows;   /* all flows, the least recently used first */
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

/* Takes the flow out of its slot, and frees it if it has no pending exchange. */
void nd_flow_retire(struct flow *flow);

/* Returns the flow in a slot, or NULL if there is none that can still send. */
struct flow *nd_flow_in_slot(struct pool *pool, unsigned slot);

bool nd_flow_is_silent(const struct flow *flow);

/* Whether the flow is too old or has sent too many queries. A connection with pending exchanges is
 * kept, because the resolver tracks which queries share a connection. */
bool nd_flow_needs_replacing(const struct flow *flow);

/* Makes room for one more exchange in this pool, by closing flows whose queries have long gone
 * unanswered. It takes them from the pool with the most pending exchanges, and never from a pool
 * that has fewer than this one. Returns false if it cannot make room. */
bool nd_pool_make_room(struct pool *pool);

/* Puts a new flow in a slot, and retires the flow that was there. Returns NULL if memory runs
 * out. */
struct flow *nd_flow_open(struct pool *pool, unsigned slot);

bool nd_pool_is_within_budget(const struct pool *pool);
