#include "upstream/choose.h"

/* A silent socket is avoided, because a load balancer or a NAT rule may have tied it to a server
 * that has gone. */
static bool is_good_socket(const struct flow *flow)
{
    return flow && flow->generation == flow->pool->generation && !nd_flow_is_silent(flow) &&
           !nd_flow_needs_replacing(flow) && flow->pending < UDP_PENDING_MAX;
}

/* Whether a query should use the same socket as the previous one. Queries in one turn of the loop
 * share a socket, so that they share a system call. A new socket takes only one query, so that even
 * a single burst is spread over all the slots. */
static bool joins_batch(struct pool *pool, const struct flow *last)
{
    return pool->batch_turn == pool->upstream->turn && is_good_socket(last) && last->sends > 1 &&
           ++pool->batch_size < BATCH_MAX;
}

/* Picks any slot except the one that was used last: the next slot if it is empty, and otherwise a
 * random one. */
static unsigned draw_slot(struct pool *pool)
{
    unsigned slot = (pool->last_slot + 1) % SLOTS;
    if (pool->slots[slot])
        slot = (slot + nd_random_below(&pool->upstream->shared.random, SLOTS - 1)) % SLOTS;
    return slot;
}

/* Returns the best open socket, searching from slot `from`, or NULL if none is open. A good socket
 * is preferred to a poor one. Between equals, any other socket is preferred to `last`, the one used
 * last. */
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

/* Limits how often a good socket is replaced because a re-sent query asked for a new one. */
static bool take_renewal(struct pool *pool)
{
    uint64_t period = loop_now_ms(pool->upstream) / RENEWAL_PERIOD_MS;
    if (pool->renewal_period != period) {
        pool->renewal_period = period;
        pool->renewals = 0;
    }
    return pool->renewals++ < RENEWALS_MAX;
}

/* Whether to open a new socket in this slot, although a socket that is already open could be
 * used. */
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

/* Whether to open a socket when none of the open ones is good. If many servers fall silent together
 * and their budget runs out, each pool gets one new socket, and then has to use the sockets that it
 * has. */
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
