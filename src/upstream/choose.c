#include "upstream/choose.h"

/* A silent socket is avoided, because a load balancer or a NAT rule may have tied it to a server
 * that has gone. */
static bool is_good_socket(const struct flow *flow)
{
    return flow && flow->generation == flow->pool->generation && !nd_flow_is_silent(flow) &&
           !nd_flow_needs_replacing(flow) && flow->pending < UDP_PENDING_MAX;
}

/* The sends of one turn share a socket, and so a system call. A new socket takes just one, so that
 * even a single burst is spread over all slots. */
static bool joins_batch(struct pool *pool, const struct flow *last)
{
    return pool->batch_turn == pool->upstream->turn && is_good_socket(last) && last->sends > 1 &&
           ++pool->batch_size < BATCH_MAX;
}

/* Any slot but the last one used: the next if that is empty, or else one at random. */
static unsigned draw_slot(struct pool *pool)
{
    unsigned slot = (pool->last_slot + 1) % SLOTS;
    if (pool->slots[slot])
        slot = (slot + nd_random_below(&pool->upstream->shared.random, SLOTS - 1)) % SLOTS;
    return slot;
}

/* The best socket that is open, looking from a slot onwards: a good one before one that is not, and
 * any other before the last one used. Returns NULL if there is none. */
static struct flow *best_open_socket(struct pool *pool, unsigned from, struct flow *last)
{
    struct flow *poor = NULL;
    for (unsigned i = 0; i < SLOTS; i++) {
        struct flow *flow = nd_flow_in_slot(pool, (from + i) % SLOTS);
        if (!flow || flow == last)
            continue;
        if (is_good_socket(flow))
            return flow;
        poor = flow;
    }
    return poor && !is_good_socket(last) ? poor : last;
}

static bool take_renewal(struct pool *pool)
{
    uint64_t period = loop_now_ms(pool->upstream) / RENEWAL_PERIOD_MS;
    if (pool->renewal_period != period) {
        pool->renewal_period = period;
        pool->renewals = 0;
    }
    return pool->renewals++ < RENEWALS_MAX;
}

/* Whether to open a socket in a slot, although an open one would do. */
static bool can_spare_socket(struct pool *pool, unsigned slot)
{
    if (!nd_pool_is_within_budget(pool))
        return false;
    if (pool->state != POOL_ANSWERING)
        return pool->flows < UDP_FLOWS_WHILE_SILENT;
    if (is_good_socket(pool->slots[slot]))
        return pool->flows < UDP_FLOWS_TO_RENEW && take_renewal(pool);
    return pool->flows < UDP_FLOWS_TO_FILL_SLOTS;
}

/* Whether to open a socket when no open one is good. If many servers fall silent together, each
 * gets one new socket, and then makes do with those that it has. */
static bool can_replace_sockets(const struct pool *pool)
{
    return pool->state != POOL_SILENT || nd_pool_is_within_budget(pool) ||
           pool->opened_ms < pool->unanswered_ms + SILENT_MS;
}

struct flow *nd_choose_socket(struct pool *pool, bool renew)
{
    struct flow *last = nd_flow_in_slot(pool, pool->last_slot);
    if (!renew && joins_batch(pool, last))
        return last;
    pool->batch_turn = pool->upstream->turn;
    pool->batch_size = 0;

    unsigned slot = draw_slot(pool);
    struct flow *flow = best_open_socket(pool, slot, last);

    bool open;
    if (!flow)
        open = true;
    else if (!is_good_socket(flow) || (renew && flow == last))
        open = can_replace_sockets(pool);
    else
        open = (renew || flow != pool->slots[slot]) && can_spare_socket(pool, slot);

    pool->last_slot = open ? slot : flow->slot - pool->slots;
    return open ? nd_flow_open(pool, slot) : flow;
}

struct flow *nd_choose_connection(struct pool *pool, const struct nd_exchange *exchange)
{
    assert(exchange->connection < ND_CONNECTIONS_MAX);
    struct flow *flow = nd_flow_in_slot(pool, exchange->connection);
    return flow && !exchange->renew && !nd_flow_needs_replacing(flow)
               ? flow
               : nd_flow_open(pool, exchange->connection);
}
