/* What the resolver knows of a zone and its servers. Others may read this, for reports. */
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

/* A question that was answered in a zone of this origin. key.len is 0 for none. */
struct nd_test_question {
    struct nd_key key;
    uint32_t first_server_hash;
};

struct nd_zone {
    struct nd_zone_options options;
    uint32_t id;
    struct nd_server servers[ND_ZONE_MAX_SERVERS]; /* a server's index is its rank */

    /* Whose answers the cache holds: a hash of the first server or, while there is none, of the
     * last that was. 0 if there never was one. Snapshots hold it, so it must never be computed
     * otherwise. */
    uint32_t first_server_hash;
    struct nd_key answered; /* the latest question to get records, or else a denial; len may be 0 */
    struct nd_test_question
        dropped_question; /* of saved records that were left out for their origin */

    uint64_t caches_denials_until_ms; /* its servers seem to, for longer than we do */

    /* Fetches, oldest first. */
    struct nd_list active, queued, held;
    uint32_t held_count;

    struct nd_load load;
    struct nd_budget budget;

    /* These pass to the zone that replaces it under the same name. */
    uint32_t first_id;
    struct nd_zone_stats stats;
    struct nd_histogram upstream_us;       /* from a send to its reply */
    struct nd_name slow_name, failed_name; /* the latest of each */
    union nd_addr noisy_client;
};

/* Whether `filter-aaaa` applies. A client that sets DO checks signatures, and would reject an empty
 * answer that has none. */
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

/* The first of the healthiest servers. In a zone without servers it is all zeroes. */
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
