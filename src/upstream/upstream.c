/* Exchanges are queued as they come. Once in each turn of the loop, each queued exchange is given a
 * flow in its server's pool (flow.h), and the flows are flushed. */
#include "upstream/upstream.h"

#include <errno.h>
#include <string.h>

#include "upstream/choose.h"

static void on_idle(uv_idle_t *idle);
static void on_tick(uv_timer_t *tick);

static void touch_flow(struct flow *flow)
{
    struct nd_upstream *upstream = flow->pool->upstream;
    if (nd_list_empty(&flow->in_touched))
        nd_list_append(&upstream->touched, &flow->in_touched);
    uv_idle_start(&upstream->idle, on_idle);
}

/* Pools */

/* Returns the request's pool, and creates it if needed. Returns NULL if memory runs out. */
static struct pool *get_pool(struct nd_upstream *upstream, const struct nd_request *request)
{
    const struct nd_exchange *exchange = &request->exchange;
    uint32_t zone_id = exchange->tcp ? 0 : exchange->zone_id;
    static const struct nd_secret no_secret; /* safe, because clients cannot choose the servers */
    size_t len;
    const uint8_t *host = nd_addr_bytes(&exchange->server, &len);
    uint64_t hash = nd_hash(&no_secret, host, len) + nd_addr_port(&exchange->server) + zone_id;
    struct nd_list *bucket = &upstream->pools[hash % POOL_BUCKETS];

    ND_LIST_FOR_EACH (struct pool, pool, bucket, in_bucket)
        if (pool->tcp == exchange->tcp && pool->zone_id == zone_id &&
            nd_addr_equal(&pool->server, &exchange->server) &&
            strcmp(pool->tls_name, request->tls_name) == 0)
            return pool;

    struct pool *pool = malloc(sizeof(*pool));
    if (!pool)
        return NULL;
    *pool = (struct pool){
        .upstream = upstream,
        .server = exchange->server,
        .tcp = exchange->tcp,
        .zone_id = zone_id,
        .state = POOL_ANSWERING,
        .unanswered_ms = NEVER,
    };
    snprintf(pool->tls_name, sizeof(pool->tls_name), "%s", request->tls_name);
    nd_list_append(bucket, &pool->in_bucket);
    if (upstream->pool_count++ == 0)
        uv_timer_start(&upstream->tick, on_tick, TICK_MS, TICK_MS);
    return pool;
}

static void free_pool(struct pool *pool)
{
    if (--pool->upstream->pool_count == 0)
        uv_timer_stop(&pool->upstream->tick);
    nd_list_remove(&pool->in_bucket);
    free(pool);
}

static void update_state(struct pool *pool)
{
    struct nd_upstream *upstream = pool->upstream;
    enum pool_state state = POOL_ANSWERING;
    if (has_passed(upstream, pool->unanswered_ms, SILENT_MS))
        state =
            pool->sent_ms - pool->unanswered_ms < ND_UPSTREAM_TIMEOUT_MS ? POOL_SILENT : POOL_DEAD;

    if (pool->state == POOL_ANSWERING && state != POOL_ANSWERING)
        pool->generation++;
    upstream->flows_by_state[pool->state] -= pool->flows;
    upstream->flows_by_state[state] += pool->flows;
    pool->state = state;
}

static void note_query(struct pool *pool)
{
    uint64_t now_ms = loop_now_ms(pool->upstream);
    if (pool->unanswered_ms == NEVER || now_ms - pool->sent_ms >= PAUSE_MS)
        pool->unanswered_ms = now_ms;
    pool->sent_ms = now_ms;
    update_state(pool);
}

/* Returns NULL if there is no room for the exchange. */
static struct flow *choose_flow(struct pool *pool, const struct nd_exchange *exchange)
{
    note_query(pool);
    if (!nd_pool_make_room(pool))
        return NULL;
    return pool->tcp ? nd_choose_connection(pool, exchange)
                     : nd_choose_socket(pool, exchange->renew);
}

/* Exchanges */

static void start_request(struct nd_upstream *upstream, struct nd_request *request)
{
    struct pool *pool = get_pool(upstream, request);
    struct flow *flow = pool ? choose_flow(pool, &request->exchange) : NULL;
    if (!flow) {
        struct nd_result result = { .error = -ENOBUFS };
        upstream->on_result(upstream->ctx, &request->exchange, &result);
        free(request);
        return;
    }

    flow->sends++;
    flow->pending++;
    pool->pending++;
    upstream->pending++;
    flow->sent_ms = flow->active_ms = loop_now_ms(upstream);
    flow->unanswered_ms = ND_MIN(flow->unanswered_ms, flow->sent_ms);
    nd_list_remove(&flow->in_upstream);
    nd_list_append(&upstream->flows, &flow->in_upstream);
    touch_flow(flow);
    nd_channel_send(flow->channel, request);
}

static void on_ended(void *ctx, const struct nd_exchange *exchange, const struct nd_result *result)
{
    struct flow *flow = ctx;
    struct pool *pool = flow->pool;
    struct nd_upstream *upstream = pool->upstream;

    flow->pending--;
    pool->pending--;
    upstream->pending--;
    if (result && result->error == 0) {
        flow->active_ms = loop_now_ms(upstream);
        flow->unanswered_ms = pool->unanswered_ms = NEVER;
        flow->generation = pool->generation;
        update_state(pool);
    } else if (result && result->error == -ENOBUFS && flow->sends > 1) {
        /* A socket that used to work has failed on this host, as when the host loses an address.
         * The pool's other sockets may have failed too. */
        pool->generation++;
    }
    if (!flow->slot && flow->pending == 0)
        touch_flow(flow);
    if (result)
        upstream->on_result(upstream->ctx, exchange, result);
}

static void on_idle(uv_idle_t *idle)
{
    struct nd_upstream *upstream = idle->data;
    upstream->turn++;

    /* A failure's callback may queue another request. That request waits for the next turn, or
     * repeated failures could keep this function from ever returning. */
    unsigned count = upstream->queued;
    for (struct nd_list *at = upstream->queue.next; count > 0; count--) {
        struct nd_request *request = ND_CONTAINER(at, struct nd_request, in_list);
        at = at->next;
        nd_list_remove(&request->in_list);
        upstream->queued--;
        start_request(upstream, request);
    }

    ND_LIST_FOR_EACH (struct flow, flow, &upstream->touched, in_touched) {
        nd_channel_flush(flow->channel);
        nd_list_remove(&flow->in_touched);
        if (!flow->slot || nd_channel_is_spent(flow->channel))
            nd_flow_retire(flow);
    }

    if (upstream->queued == 0)
        uv_idle_stop(idle);
}

static void on_tick(uv_timer_t *tick)
{
    struct nd_upstream *upstream = tick->data;

    ND_LIST_FOR_EACH (struct flow, flow, &upstream->flows, in_upstream) {
        nd_channel_expire(flow->channel);
        bool idle = flow->pending == 0 && has_passed(upstream, flow->active_ms, flow->idle_max_ms);
        if (idle || nd_flow_needs_replacing(flow) || nd_channel_is_spent(flow->channel))
            nd_flow_retire(flow);
    }

    for (size_t i = 0; i < POOL_BUCKETS; i++) {
        ND_LIST_FOR_EACH (struct pool, pool, &upstream->pools[i], in_bucket) {
            if (pool->flows == 0 && has_passed(upstream, pool->sent_ms, PAUSE_MS))
                free_pool(pool);
            else
                update_state(pool);
        }
    }
}

void nd_upstream_send(struct nd_upstream *upstream, const struct nd_exchange *exchange)
{
    const char *tls_name = exchange->tls_name ? exchange->tls_name : "";
    size_t name_size = strlen(tls_name) + 1;
    struct nd_request *request =
        upstream->queued < QUEUE_MAX ? malloc(sizeof(*request) + name_size) : NULL;
    if (!request)
        return;

    request->exchange = *exchange;
    request->exchange.tls_name = NULL;
    request->exchange.tcp |= name_size > 1;
    memcpy(request->tls_name, tls_name, name_size);
    nd_list_append(&upstream->queue, &request->in_list);
    upstream->queued++;
    uv_idle_start(&upstream->idle, on_idle);
}

void nd_upstream_trust(struct nd_upstream *upstream, struct nd_trust *trust)
{
    nd_trust_free(upstream->shared.trust);
    upstream->shared.trust = trust;

    ND_LIST_FOR_EACH (struct flow, flow, &upstream->flows, in_upstream)
        if (*flow->pool->tls_name)
            nd_flow_retire(flow);
}

int nd_upstream_new(uv_loop_t *loop, nd_upstream_result_fn *on_result, void *ctx,
                    struct nd_upstream **out)
{
    ND_AUTO(nd_freep) struct nd_upstream *upstream = calloc(1, sizeof(*upstream));
    if (!upstream)
        return -ENOMEM;

    int ret = nd_channel_shared_init(&upstream->shared, loop, on_ended);
    if (ret < 0)
        return ret;

    upstream->on_result = on_result;
    upstream->ctx = ctx;
    nd_list_init(&upstream->queue);
    nd_list_init(&upstream->flows);
    nd_list_init(&upstream->touched);
    for (size_t i = 0; i < POOL_BUCKETS; i++)
        nd_list_init(&upstream->pools[i]);

    uv_idle_init(loop, &upstream->idle);
    uv_timer_init(loop, &upstream->tick);
    upstream->idle.data = upstream->tick.data = upstream;
    upstream->open_handles = 2;
    *out = ND_MOVE(upstream);
    return 0;
}

static void on_closed(uv_handle_t *handle)
{
    struct nd_upstream *upstream = handle->data;
    if (--upstream->open_handles == 0)
        free(upstream);
}

void nd_upstream_free(struct nd_upstream *upstream)
{
    if (!upstream)
        return;

    ND_LIST_FOR_EACH (struct nd_request, request, &upstream->queue, in_list)
        free(request);
    ND_LIST_FOR_EACH (struct flow, flow, &upstream->flows, in_upstream)
        nd_flow_free(flow);
    for (size_t i = 0; i < POOL_BUCKETS; i++)
        ND_LIST_FOR_EACH (struct pool, pool, &upstream->pools[i], in_bucket)
            free_pool(pool);
    nd_channel_shared_deinit(&upstream->shared);
    uv_close((uv_handle_t *)&upstream->idle, on_closed);
    uv_close((uv_handle_t *)&upstream->tick, on_closed);
}
