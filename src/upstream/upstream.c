/* Which socket an exchange leaves from, and how many sockets and exchanges there may be.
 *
 * A pool holds the links to one server over one transport; a link is a channel with its socket. New
 * exchanges go to the links in the pool's lanes. A retired link has left its lane, and is closed
 * once its last exchange has ended. */
#include "upstream/upstream.h"

#include <errno.h>
#include <string.h>

#include "upstream/channel.h"
#include "util/list.h"

enum {
    LANES_MAX = 16,
    BATCH_MAX = 32, /* exchanges that share a lane in one turn of the loop */

    TICK_MS = 500,
    LINK_AGE_MAX_MS = 20000, /* with the time to drain, a link lives less than 30 s */

    /* Beyond the first limit only a pool that has no usable link gets a new one. The second keeps
     * within the usual 1,024 descriptors. A channel of c-ares 1.18 takes 75 KB. */
    LINKS_PLENTY = 256,
    LINKS_MAX = 768,

    /* See has_room. With LINKS_MAX, these keep the total under 65,536. */
    PENDING_SHARED = 49152,
    PENDING_ASSURED = 16,
    QUEUE_MAX = 65536,

    POOL_BUCKETS = 64,
};

struct limits {
    unsigned lanes;
    unsigned links;   /* retired ones included */
    unsigned sends;   /* after which a link is due for renewal */
    unsigned idle_ms; /* after which it is closed */
};

static const struct limits udp_limits = {
    .lanes = LANES_MAX,
    .links = 64,
    .sends = 4096,
    .idle_ms = 2000,
};
static const struct limits tcp_limits = {
    .lanes = 1, .links = 8, .sends = 65536, .idle_ms = 10000
};

struct link {
    struct nd_list in_upstream, in_touched;
    struct pool *pool;
    struct link **lane; /* NULL once retired */
    struct nd_channel *channel;
    uint64_t opened_ms, used_ms;
    uint64_t opened_turn;
    unsigned sends, pending;
};

struct pool {
    struct nd_list in_bucket;
    struct nd_upstream *upstream;
    union nd_addr server;
    bool tcp;
    char tls_name[ND_TLS_NAME_SIZE];
    const struct limits *limits;
    unsigned links, pending;

    struct link *lanes[LANES_MAX];
    unsigned lane; /* the one last used */
    uint64_t batch_turn;
    unsigned batch_size;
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

    struct nd_list queue;   /* errands that have no link yet */
    struct nd_list links;   /* the least recently used first */
    struct nd_list touched; /* links to flush or to close */
    struct nd_list pools[POOL_BUCKETS];
    unsigned queued, pending, link_count, pool_count;
};

static void on_idle(uv_idle_t *idle);
static void on_tick(uv_timer_t *tick);

static uint64_t loop_now_ms(const struct nd_upstream *upstream)
{
    return uv_now(upstream->shared.loop);
}

/* Links */

static void touch_link(struct link *link)
{
    struct nd_upstream *upstream = link->pool->upstream;
    if (nd_list_empty(&link->in_touched))
        nd_list_append(&upstream->touched, &link->in_touched);
    uv_idle_start(&upstream->idle, on_idle);
}

static void close_link(struct link *link)
{
    if (link->lane)
        *link->lane = NULL;
    link->pool->links--;
    link->pool->upstream->link_count--;
    nd_list_remove(&link->in_upstream);
    nd_list_remove(&link->in_touched);
    nd_channel_free(link->channel);
    free(link);
}

/* May close the link. */
static void retire_link(struct link *link)
{
    if (link->lane)
        *ND_MOVE(link->lane) = NULL;
    if (link->pending == 0)
        close_link(link);
}

/* Puts a new link in the pool's current lane, and retires the one there. NULL without memory. */
static struct link *open_link(struct pool *pool)
{
    struct nd_upstream *upstream = pool->upstream;
    struct link *link = calloc(1, sizeof(*link));
    if (!link || nd_channel_new(&upstream->shared, &pool->server, pool->tcp, pool->tls_name, link,
                                &link->channel) < 0) {
        free(link);
        return NULL;
    }

    link->pool = pool;
    link->opened_ms = loop_now_ms(upstream);
    link->opened_turn = upstream->turn;
    nd_list_init(&link->in_touched);
    nd_list_append(&upstream->links, &link->in_upstream);
    pool->links++;
    upstream->link_count++;

    link->lane = &pool->lanes[pool->lane];
    if (*link->lane)
        retire_link(*link->lane);
    *link->lane = link;
    return link;
}

static void close_an_idle_link(struct nd_upstream *upstream)
{
    ND_LIST_FOR_EACH (struct link, link, &upstream->links, in_upstream) {
        if (link->pending == 0) {
            close_link(link);
            return;
        }
    }
}

/* Pools */

/* Makes the pool if there is none. NULL without memory. */
static struct pool *get_pool(struct nd_upstream *upstream, const struct nd_errand *errand)
{
    const struct nd_exchange *exchange = &errand->exchange;
    static const struct nd_secret no_secret; /* the operator chooses the servers */
    size_t len;
    const uint8_t *host = nd_addr_bytes(&exchange->server, &len);
    uint64_t hash = nd_hash(&no_secret, host, len) + nd_addr_port(&exchange->server);
    struct nd_list *bucket = &upstream->pools[hash % POOL_BUCKETS];

    ND_LIST_FOR_EACH (struct pool, pool, bucket, in_bucket)
        if (pool->tcp == exchange->tcp && nd_addr_equal(&pool->server, &exchange->server) &&
            strcmp(pool->tls_name, errand->tls_name) == 0)
            return pool;

    struct pool *pool = malloc(sizeof(*pool));
    if (!pool)
        return NULL;
    *pool = (struct pool){
        .upstream = upstream,
        .server = exchange->server,
        .tcp = exchange->tcp,
        .limits = exchange->tcp ? &tcp_limits : &udp_limits,
    };
    snprintf(pool->tls_name, sizeof(pool->tls_name), "%s", errand->tls_name);
    nd_list_append(bucket, &pool->in_bucket);
    if (upstream->pool_count++ == 0)
        uv_timer_start(&upstream->tick, on_tick, TICK_MS, TICK_MS);
    return pool;
}

static void free_unused_pools(struct nd_upstream *upstream)
{
    for (size_t i = 0; i < POOL_BUCKETS; i++) {
        ND_LIST_FOR_EACH (struct pool, pool, &upstream->pools[i], in_bucket) {
            if (pool->links == 0) {
                nd_list_remove(&pool->in_bucket);
                upstream->pool_count--;
                free(pool);
            }
        }
    }
    if (upstream->pool_count == 0)
        uv_timer_stop(&upstream->tick);
}

/* A pool may hold half as many exchanges as are still free, which makes 16,384 if it is alone. So
 * dead servers leave room for live ones, and however many there are, each pool is sure of a few. */
static bool has_room(const struct pool *pool)
{
    return pool->pending < PENDING_ASSURED ||
           pool->upstream->pending + 2 * pool->pending < PENDING_SHARED;
}

/* The sends of one turn share a lane, and so a system call. A new link takes just one, so that even
 * a single burst is spread over all lanes. A later turn never starts in the same lane, so that a
 * re-send does not follow its original into a black hole. */
static void choose_lane(struct pool *pool)
{
    struct nd_upstream *upstream = pool->upstream;
    const struct link *last = pool->lanes[pool->lane];
    unsigned lanes = pool->limits->lanes;

    if (pool->batch_turn == upstream->turn && last && last->sends > 1 &&
        ++pool->batch_size < BATCH_MAX)
        return;
    pool->batch_turn = upstream->turn;
    pool->batch_size = 0;

    pool->lane = (pool->lane + 1) % lanes;
    if (lanes > 2 && pool->lanes[pool->lane])
        pool->lane = (pool->lane + nd_random_below(&upstream->shared.random, lanes - 1)) % lanes;
}

/* The link in a lane, if it can still send. */
static struct link *usable_link(struct pool *pool, unsigned lane)
{
    struct link *link = pool->lanes[lane];
    if (link && nd_channel_is_spent(link->channel)) {
        retire_link(link);
        return NULL;
    }
    return link;
}

/* A NAT rule may tie every one of our flows to a server that has gone. */
static void retire_lanes(struct pool *pool)
{
    for (unsigned lane = 0; lane < pool->limits->lanes; lane++)
        if (pool->lanes[lane] && pool->lanes[lane]->opened_turn != pool->upstream->turn)
            retire_link(pool->lanes[lane]);
}

/* Where no new link is to be had, one that is due for renewal does better than none. */
static struct link *choose_link(struct pool *pool, bool renew)
{
    struct nd_upstream *upstream = pool->upstream;
    if (renew && !pool->tcp && pool->links + pool->limits->lanes <= pool->limits->links)
        retire_lanes(pool);
    choose_lane(pool);

    struct link *link = usable_link(pool, pool->lane);
    if (link) {
        /* A connection from this very turn cannot be the one that went silent. */
        bool silent = renew && pool->tcp && link->opened_turn != upstream->turn;
        if (!silent && link->sends < pool->limits->sends)
            return link;
    }

    if (upstream->link_count >= LINKS_PLENTY)
        close_an_idle_link(upstream);

    struct link *other = NULL;
    for (unsigned i = 0; i < pool->limits->lanes && !other; i++)
        other = usable_link(pool, (pool->lane + i) % pool->limits->lanes);

    unsigned links_max = other && !pool->tcp ? LINKS_PLENTY : LINKS_MAX;
    if (upstream->link_count >= links_max || (other && pool->links >= pool->limits->links))
        return other;
    link = open_link(pool);
    return link ? link : other;
}

/* Exchanges */

static void start_errand(struct nd_upstream *upstream, struct nd_errand *errand)
{
    struct pool *pool = get_pool(upstream, errand);
    struct link *link = pool && has_room(pool) ? choose_link(pool, errand->exchange.renew) : NULL;
    if (!link) {
        struct nd_result result = { .error = -ENOBUFS };
        upstream->on_result(upstream->ctx, &errand->exchange, &result);
        free(errand);
        return;
    }

    link->sends++;
    link->pending++;
    pool->pending++;
    upstream->pending++;
    link->used_ms = loop_now_ms(upstream);
    nd_list_remove(&link->in_upstream);
    nd_list_append(&upstream->links, &link->in_upstream);
    touch_link(link);
    nd_channel_send(link->channel, errand);
}

static void on_ended(void *ctx, const struct nd_exchange *exchange, const struct nd_result *result)
{
    struct link *link = ctx;
    struct nd_upstream *upstream = link->pool->upstream;

    link->pending--;
    link->pool->pending--;
    upstream->pending--;
    if (!link->lane && link->pending == 0)
        touch_link(link);
    if (result)
        upstream->on_result(upstream->ctx, exchange, result);
}

static void on_idle(uv_idle_t *idle)
{
    struct nd_upstream *upstream = idle->data;
    upstream->turn++;

    /* What a failure's callback sends waits for the next turn, or it could starve the loop. */
    unsigned count = upstream->queued;
    for (struct nd_list *at = upstream->queue.next; count > 0; count--) {
        struct nd_errand *errand = ND_CONTAINER(at, struct nd_errand, link);
        at = at->next;
        nd_list_remove(&errand->link);
        upstream->queued--;
        start_errand(upstream, errand);
    }

    ND_LIST_FOR_EACH (struct link, link, &upstream->touched, in_touched) {
        nd_channel_flush(link->channel);
        nd_list_remove(&link->in_touched);
        if (!link->lane || nd_channel_is_spent(link->channel))
            retire_link(link);
    }

    if (upstream->queued == 0)
        uv_idle_stop(idle);
}

static void on_tick(uv_timer_t *tick)
{
    struct nd_upstream *upstream = tick->data;
    uint64_t now_ms = loop_now_ms(upstream);

    ND_LIST_FOR_EACH (struct link, link, &upstream->links, in_upstream) {
        nd_channel_expire(link->channel);
        bool old = now_ms - link->opened_ms >= LINK_AGE_MAX_MS;
        bool idle = link->pending == 0 && now_ms - link->used_ms >= link->pool->limits->idle_ms;
        if (old || idle || nd_channel_is_spent(link->channel))
            retire_link(link);
    }
    free_unused_pools(upstream);
}

void nd_upstream_send(struct nd_upstream *upstream, const struct nd_exchange *exchange)
{
    const char *tls_name = exchange->tls_name ? exchange->tls_name : "";
    size_t name_size = strlen(tls_name) + 1;
    struct nd_errand *errand =
        upstream->queued < QUEUE_MAX ? malloc(sizeof(*errand) + name_size) : NULL;
    if (!errand)
        return;

    errand->exchange = *exchange;
    errand->exchange.tls_name = NULL;
    errand->exchange.tcp |= name_size > 1;
    memcpy(errand->tls_name, tls_name, name_size);
    nd_list_append(&upstream->queue, &errand->link);
    upstream->queued++;
    uv_idle_start(&upstream->idle, on_idle);
}

void nd_upstream_trust(struct nd_upstream *upstream, struct nd_trust *trust)
{
    nd_trust_free(upstream->shared.trust);
    upstream->shared.trust = trust;

    ND_LIST_FOR_EACH (struct link, link, &upstream->links, in_upstream)
        if (*link->pool->tls_name)
            retire_link(link);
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
    nd_list_init(&upstream->links);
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

    ND_LIST_FOR_EACH (struct nd_errand, errand, &upstream->queue, link)
        free(errand);
    ND_LIST_FOR_EACH (struct link, link, &upstream->links, in_upstream)
        close_link(link);
    free_unused_pools(upstream);
    nd_channel_shared_deinit(&upstream->shared);
    uv_close((uv_handle_t *)&upstream->idle, on_closed);
    uv_close((uv_handle_t *)&upstream->tick, on_closed);
}
