#include "upstream/flow.h"

/* How many flows all the pools in each state may have together. The budgets are separate, so that
 * servers that do not answer cannot use up the sockets of servers that do. Dead pools never open a
 * flow beyond their budget. The other pools exceed theirs only when they have no usable flow. */
static const unsigned flow_budgets[POOL_STATES] = {
    [POOL_ANSWERING] = 256,
    [POOL_SILENT] = 128,
    [POOL_DEAD] = 128,
};

void nd_flow_free(struct flow *flow)
{
    struct pool *pool = flow->pool;
    if (flow->slot)
        *flow->slot = NULL;
    pool->flows--;
    pool->upstream->flow_count--;
    pool->upstream->flows_by_state[pool->state]--;
    nd_list_remove(&flow->in_upstream);
    nd_list_remove(&flow->in_touched);
    nd_channel_free(flow->channel);
    free(flow);
}

/* Closes a flow at once, and gives up on the replies that are still due on it. */
static void close_flow(struct flow *flow)
{
    nd_channel_abort(flow->channel);
    nd_flow_free(flow);
}

void nd_flow_retire(struct flow *flow)
{
    if (flow->slot)
        *ND_MOVE(flow->slot) = NULL;
    if (flow->pending == 0)
        nd_flow_free(flow);
}

struct flow *nd_flow_in_slot(struct pool *pool, unsigned slot)
{
    struct flow *flow = pool->slots[slot];
    if (flow && nd_channel_is_spent(flow->channel)) {
        nd_flow_retire(flow);
        return NULL;
    }
    return flow;
}

bool nd_flow_is_silent(const struct flow *flow)
{
    return has_passed(flow->pool->upstream, flow->unanswered_ms, SILENT_MS);
}

static bool is_out_of_use(const struct flow *flow)
{
    return has_passed(flow->pool->upstream, flow->sent_ms, SILENT_MS);
}

bool nd_flow_needs_replacing(const struct flow *flow)
{
    const struct pool *pool = flow->pool;
    if (pool->tcp && flow->pending > 0)
        return false;
    return flow->sends >= (pool->tcp ? TCP_SENDS_MAX : UDP_SENDS_MAX) ||
           has_passed(pool->upstream, flow->opened_ms, AGE_MAX_MS);
}

/* Making room */

/* The analyzer cannot see that closing a flow takes it off the list that is walked next. */
/* NOLINTBEGIN(clang-analyzer-unix.Malloc) */

/* Closes one flow of `pool`, or of any dead pool if `pool` is NULL. The choice is random, so that
 * some flows live long enough to get a reply from a server that has come back but is slow or far
 * away. */
static void close_dead_flow(struct nd_upstream *upstream, const struct pool *pool)
{
    unsigned count = pool ? pool->flows : upstream->flows_by_state[POOL_DEAD];
    unsigned skip = nd_random_below(&upstream->shared.random, count);

    ND_LIST_FOR_EACH (struct flow, flow, &upstream->flows, in_upstream) {
        if ((pool ? flow->pool == pool : flow->pool->state == POOL_DEAD) && skip-- == 0) {
            close_flow(flow);
            return;
        }
    }
}

/* Whether pool a should lose a flow before pool b. If either has more flows than slots, the larger
 * pool loses one. Otherwise the pool that has been silent longest does. */
static bool gives_way_before(const struct pool *a, const struct pool *b)
{
    if (a->flows > SLOTS || b->flows > SLOTS)
        return a->flows > b->flows;
    return a->unanswered_ms < b->unanswered_ms;
}

/* Closes an idle flow if there is one. Otherwise it closes the least recently used flow of the pool
 * that gives_way_before ranks first. */
static void close_least_useful_flow(struct nd_upstream *upstream)
{
    struct flow *worst = ND_LIST_FIRST(&upstream->flows, struct flow, in_upstream);
    ND_LIST_FOR_EACH (struct flow, flow, &upstream->flows, in_upstream) {
        if (flow->pending == 0 && is_out_of_use(flow)) {
            worst = flow;
            break;
        }
        if (gives_way_before(flow->pool, worst->pool))
            worst = flow;
    }
    if (worst)
        close_flow(worst);
}

/* Closes a pool's least recently used retired flows until at most `keep` are left. */
static void limit_retired_flows(struct pool *pool, unsigned keep)
{
    unsigned retired = pool->flows;
    for (unsigned slot = 0; slot < SLOTS; slot++)
        retired -= pool->slots[slot] != NULL;
    if (retired <= keep)
        return;

    ND_LIST_FOR_EACH (struct flow, flow, &pool->upstream->flows, in_upstream) {
        if (flow->pool == pool && !flow->slot) {
            close_flow(flow);
            if (--retired == keep)
                return;
        }
    }
}

static void make_room_for_flow(struct pool *pool)
{
    struct nd_upstream *upstream = pool->upstream;
    limit_retired_flows(pool, pool->tcp ? RETIRED_CONNECTIONS_MAX : UDP_FLOWS_MAX - SLOTS);

    if (pool->state == POOL_DEAD) {
        while (!pool->tcp && pool->flows >= UDP_FLOWS_WHILE_SILENT)
            close_dead_flow(upstream, pool);
        while (upstream->flows_by_state[POOL_DEAD] >= flow_budgets[POOL_DEAD])
            close_dead_flow(upstream, NULL);
    }
    if (upstream->flow_count >= FLOWS_MAX)
        close_least_useful_flow(upstream);
}

/* A pool may have half as many pending exchanges as are still free in PENDING_SHARED, which is
 * 16,384 if no other pool has any. So silent servers always leave room for other servers. Each pool
 * may also have PENDING_ASSURED exchanges, however full the rest are. */
static bool has_room(const struct pool *pool)
{
    return pool->pending < PENDING_ASSURED ||
           pool->upstream->pending + 2 * pool->pending < PENDING_SHARED;
}

bool nd_pool_make_room(struct pool *pool)
{
    while (!has_room(pool)) {
        struct flow *worst = NULL;
        unsigned most = pool->pending - 1;
        ND_LIST_FOR_EACH (struct flow, flow, &pool->upstream->flows, in_upstream) {
            if (flow->pending > 0 && flow->pool->pending > most &&
                (nd_flow_is_silent(flow) || is_out_of_use(flow))) {
                worst = flow;
                most = flow->pool->pending;
            }
        }
        if (!worst)
            return false;
        close_flow(worst);
    }
    return true;
}

/* NOLINTEND(clang-analyzer-unix.Malloc) */

struct flow *nd_flow_open(struct pool *pool, unsigned slot)
{
    struct nd_upstream *upstream = pool->upstream;
    if (pool->slots[slot])
        nd_flow_retire(pool->slots[slot]);
    make_room_for_flow(pool);

    struct flow *flow = calloc(1, sizeof(*flow));
    if (!flow || nd_channel_new(&upstream->shared, &pool->server, pool->tcp, pool->tls_name, flow,
                                &flow->channel) < 0) {
        free(flow);
        return NULL;
    }

    flow->pool = pool;
    flow->slot = &pool->slots[slot];
    *flow->slot = flow;
    flow->opened_ms = pool->opened_ms = loop_now_ms(upstream);
    flow->unanswered_ms = NEVER;
    flow->generation = pool->generation;
    flow->idle_max_ms = pool->tcp && (slot == 0 || *pool->tls_name) ? IDLE_LONG_MS : IDLE_MS;
    nd_list_init(&flow->in_touched);
    nd_list_append(&upstream->flows, &flow->in_upstream);
    pool->flows++;
    upstream->flow_count++;
    upstream->flows_by_state[pool->state]++;
    return flow;
}

bool nd_pool_is_within_budget(const struct pool *pool)
{
    return pool->upstream->flows_by_state[pool->state] < flow_budgets[pool->state];
}
