#include "resolver/connections.h"

#include <string.h>

#include "resolver/policy.h"

#define PROBE_CONNECTION (ND_CONNECTIONS_MAX - 1)
#define NO_CONNECTION (-1)

_Static_assert(ND_TLS_CONNECTIONS <= PROBE_CONNECTION, "no connection is left for probes");

void nd_connections_init(struct nd_connection_table *table)
{
    nd_list_init(&table->servers);
}

void nd_connections_prune(struct nd_connection_table *table,
                          bool (*keep)(const void *ctx, const union nd_addr *server),
                          const void *ctx)
{
    ND_LIST_FOR_EACH (struct nd_connections, set, &table->servers, link) {
        if (!keep || !keep(ctx, &set->server)) {
            nd_list_remove(&set->link);
            free(set);
        }
    }
}

/* Returns NULL without memory. */
static struct nd_connections *connections_for(struct nd_connection_table *table,
                                              const struct nd_exchange *exchange)
{
    const char *tls_name = exchange->tls_name ? exchange->tls_name : "";
    ND_LIST_FOR_EACH (struct nd_connections, set, &table->servers, link)
        if (nd_addr_equal(&set->server, &exchange->server) && strcmp(set->tls_name, tls_name) == 0)
            return set;

    struct nd_connections *set = calloc(1, sizeof(*set));
    if (set) {
        set->server = exchange->server;
        snprintf(set->tls_name, sizeof(set->tls_name), "%s", tls_name);
        nd_list_append(&table->servers, &set->link);
    }
    return set;
}

/* The index of the best connection of each kind, or NO_CONNECTION. */
struct survey {
    int unused, moving, silent;
    int working; /* unused or moving, and it has replied */
    unsigned unused_count, count;
};

static void keep_shorter_pipeline(const struct nd_connections *set, int *best, int candidate)
{
    if (*best == NO_CONNECTION ||
        set->connections[candidate].pending <= set->connections[*best].pending)
        *best = candidate;
}

static struct survey survey_connections(const struct nd_connections *set, uint32_t timeout_ms,
                                        uint64_t now_ms)
{
    struct survey found = { NO_CONNECTION, NO_CONNECTION, NO_CONNECTION, NO_CONNECTION,
                            .count = *set->tls_name ? ND_TLS_CONNECTIONS : ND_TCP_CONNECTIONS };
    uint32_t first_len =
        now_ms < set->out_of_order_until_ms ? ND_OUT_OF_ORDER_PIPELINE_LEN : ND_FIRST_PIPELINE_LEN;

    for (int i = found.count - 1; i >= 0; i--) {
        const struct nd_connection *connection = &set->connections[i];
        uint64_t still_ms = now_ms - connection->moved_ms;
        if (connection->has_replied && (!connection->pending || still_ms < timeout_ms))
            keep_shorter_pipeline(set, &found.working, i);

        /* A query that gets no reply has no result, so only time frees its connection. */
        if (!connection->pending || still_ms >= ND_WAIT_MS) {
            found.unused = i;
            found.unused_count++;
        } else if (still_ms < timeout_ms) {
            /* A pipeline may grow only as quick replies come, so that one slow name does not hold
             * up a whole burst of queries. */
            if (connection->pending < first_len + connection->quick_replies)
                keep_shorter_pipeline(set, &found.moving, i);
        } else if (still_ms >= ND_CONNECTION_SILENT_MS && now_ms >= set->next_replacement_ms) {
            if (found.silent == NO_CONNECTION ||
                connection->moved_ms < set->connections[found.silent].moved_ms)
                found.silent = i;
        }
    }
    return found;
}

struct choice {
    int index;
    enum {
        KEEP_OR_RENEW, /* replace the connection if it is silent or the exchange asks */
        KEEP,
        JOIN_PIPELINE,
    } how;
};

static struct choice choose_own(struct nd_connections *set, struct survey found, uint64_t now_ms)
{
    if (found.unused != NO_CONNECTION || found.silent == NO_CONNECTION)
        return (struct choice){ found.unused, KEEP_OR_RENEW };
    set->next_replacement_ms = now_ms + ND_REPLACEMENT_MS;
    return (struct choice){ found.silent, KEEP_OR_RENEW };
}

static struct choice choose_any(struct nd_connections *set, struct survey found, uint64_t now_ms)
{
    if (found.unused == NO_CONNECTION && found.moving != NO_CONNECTION)
        return (struct choice){ found.moving, JOIN_PIPELINE };

    struct choice own = choose_own(set, found, now_ms);
    if (own.index != NO_CONNECTION || now_ms < set->next_overtake_test_ms)
        return own;

    /* Every connection is held up. Now and then a query is sent anyway, to test whether the server
     * answers out of order. */
    set->next_overtake_test_ms = now_ms + ND_CONNECTION_SILENT_MS;
    return (struct choice){ 0, JOIN_PIPELINE };
}

static struct choice choose(struct nd_connections *set, struct survey found,
                            enum nd_connection_need need, bool renew, uint64_t now_ms)
{
    bool allows_pipelining = now_ms >= set->no_pipelining_until_ms;
    bool can_share = allows_pipelining && now_ms < set->out_of_order_until_ms && !renew &&
                     found.moving != NO_CONNECTION;

    if (need == ND_NEED_PROBE)
        return (struct choice){ PROBE_CONNECTION, KEEP_OR_RENEW };
    if (need == ND_NEED_SPARE)
        return (struct choice){ 2 * found.unused_count > found.count ? found.unused : NO_CONNECTION,
                                KEEP_OR_RENEW };
    if (need != ND_NEED_OWN && can_share)
        return (struct choice){ found.moving, JOIN_PIPELINE };
    if (need == ND_NEED_UNBLOCKED)
        return (struct choice){ found.unused_count > 1 ? found.unused : NO_CONNECTION,
                                KEEP_OR_RENEW };
    if (need == ND_NEED_OWN || !allows_pipelining)
        return choose_own(set, found, now_ms);
    if (need == ND_NEED_WORKING && found.working != NO_CONNECTION)
        return (struct choice){ found.working,
                                set->connections[found.working].pending ? JOIN_PIPELINE : KEEP };
    return choose_any(set, found, now_ms);
}

enum nd_placement nd_connections_place(struct nd_connection_table *table,
                                       struct nd_exchange *exchange, enum nd_connection_need need,
                                       uint32_t timeout_ms, uint64_t now_ms)
{
    struct nd_connections *set = connections_for(table, exchange);
    if (!set)
        return ND_NOT_PLACED;
    struct choice choice =
        choose(set, survey_connections(set, timeout_ms, now_ms), need, exchange->renew, now_ms);
    if (choice.index == NO_CONNECTION)
        return ND_NOT_PLACED;

    struct nd_connection *connection = &set->connections[choice.index];
    exchange->renew = choice.how == KEEP_OR_RENEW && (exchange->renew || connection->pending);
    if (choice.how != JOIN_PIPELINE)
        *connection =
            (struct nd_connection){ .pipeline = ++table->last_pipeline,
                                    .moved_ms = now_ms,
                                    .has_replied = connection->has_replied && !exchange->renew };
    exchange->connection = choice.index;
    exchange->pipeline = connection->pipeline;
    exchange->position = connection->sent++;
    connection->pending++;
    return choice.how == JOIN_PIPELINE && now_ms >= set->out_of_order_until_ms ? ND_PLACED_BEHIND
                                                                               : ND_PLACED_FIRST;
}

static void note_reply(struct nd_connections *set, struct nd_connection *connection,
                       uint32_t position, bool was_quick, uint64_t now_ms)
{
    /* Only a quick reply that overtakes others shows that the server answers out of order. A slow
     * reply may just have waited until the server gave up on the queries before it. */
    bool overtook = position > connection->sent - connection->pending;
    if (overtook && was_quick)
        set->out_of_order_until_ms = now_ms + ND_OUT_OF_ORDER_MS;
    if (overtook && now_ms >= set->out_of_order_until_ms)
        connection->pending = connection->sent - position;

    connection->pending--;
    connection->quick_replies = was_quick ? connection->quick_replies + 1 : 0;
    connection->moved_ms = now_ms;
}

void nd_connections_note_result(struct nd_connection_table *table,
                                const struct nd_exchange *exchange, const struct nd_result *result,
                                uint64_t now_ms)
{
    ND_LIST_FOR_EACH (struct nd_connections, set, &table->servers, link) {
        struct nd_connection *connection = &set->connections[exchange->connection];
        if (connection->pipeline != exchange->pipeline || !connection->pending)
            continue;

        connection->has_replied = !result->error;
        if (!result->error) {
            note_reply(set, connection, exchange->position,
                       result->elapsed_us < ND_CONNECTION_SILENT_MS * 1000, now_ms);
            return;
        }
        if (result->error == -EAGAIN && connection->sent > 1 &&
            connection->sent - connection->pending <= 1)
            set->no_pipelining_until_ms = now_ms + ND_NO_PIPELINING_MS;
        connection->pending = result->error == -ENOBUFS ? connection->pending - 1 : 0;
        return;
    }
}
