/* What the resolver knows about a zone and its servers. Code outside the resolver may read it, for
 * reports. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "resolver/budget.h"
#include "resolver/load.h"
#include "resolver/server.h"
#include "stats/stats.h"
#include "util/list.h"
#include "wire/answer.h"
#include "wire/route.h"

/* A question that was once answered in a zone with that first server. Before it takes over, a new
 * daemon checks that it can get an answer too. key.len is 0 if there is no question. */
struct nd_test_question {
    struct nd_key key;
    uint32_t first_server_hash;
};

struct nd_zone {
    struct nd_zone_options options;
    uint32_t id;
    struct nd_server servers[ND_ZONE_MAX_SERVERS]; /* a server's index is its rank */

    /* Identifies the server whose answers the cache holds for this zone. It is the nd_server_hash
     * of the first server, and keeps its value while the list of servers is empty. It is 0 if the
     * zone has never had a server. */
    uint32_t first_server_hash;

    /* The latest question that got records, or a denied question if none has. Its length is 0 until
     * the zone has had an answer. */
    struct nd_key answered;

    /* The question of an entry with records that was not restored from a snapshot, because the
     * zone has another first server now. */
    struct nd_test_question dropped_question;

    /* Until this time, the zone's servers are assumed to cache denials for longer than
     * `max-negative-ttl`. */
    uint64_t caches_denials_until_ms;

    /* The fetches that have a slot, that wait for a slot, and that have failed, each oldest
     * first. */
    struct nd_list active, queued, held;
    uint32_t held_count;

    struct nd_load load;
    struct nd_budget budget;

    /* If a zone of the same name replaces this zone, it inherits the fields below. */
    uint32_t first_id;
    struct nd_zone_stats stats;
    struct nd_histogram upstream_us;       /* from a send to its reply */
    struct nd_name slow_name, failed_name; /* the names of the latest slow and failed fetches */
    union nd_addr noisy_client;
};

/* Whether `filter-aaaa` applies to the question. It does not with DO, because such a client checks
 * signatures and would reject an unsigned empty answer. */
static inline bool nd_zone_filters(const struct nd_zone *zone, const struct nd_key *key)
{
    return zone->options.filters_aaaa && nd_key_type(key) == ND_TYPE_AAAA &&
           nd_key_class(key) == ND_CLASS_IN && !(key->bits & ND_KEY_DO);
}

static inline void nd_zone_mark_order(const struct nd_zone *zone, struct nd_answer *answer)
{
    answer->flags &= ~ND_ANSWER_IN_ORDER;
    answer->flags |= zone->options.keeps_order ? ND_ANSWER_IN_ORDER : 0;
}

/* Returns NULL if the zone has no such server. */
static inline struct nd_server *nd_zone_server_at(struct nd_zone *zone, const union nd_addr *addr)
{
    for (size_t i = 0; i < zone->options.server_count; i++)
        if (nd_addr_equal(&zone->servers[i].addr, addr))
            return &zone->servers[i];
    return NULL;
}

/* Returns the first of the servers with the best health. For a zone without servers, it returns a
 * server that is all zeroes. */
static inline const struct nd_server *nd_zone_best_server(const struct nd_zone *zone)
{
    const struct nd_server *best = zone->servers;
    for (size_t i = 1; i < zone->options.server_count; i++)
        if (zone->servers[i].health < best->health)
            best = &zone->servers[i];
    return best;
}

static inline enum nd_health nd_zone_health(const struct nd_zone *zone)
{
    return zone->options.server_count ? nd_zone_best_server(zone)->health : ND_SERVER_DOWN;
}

static inline bool nd_zone_is_down(const struct nd_zone *zone)
{
    return nd_zone_health(zone) == ND_SERVER_DOWN;
}

/* Whether every server before that rank is down. */
static inline bool nd_zone_is_down_before(const struct nd_zone *zone, size_t rank)
{
    for (size_t earlier = 0; earlier < rank; earlier++)
        if (!nd_server_is_down(&zone->servers[earlier]))
            return false;
    return true;
}
