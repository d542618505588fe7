/* What the resolver knows of a zone and its servers. Others may read this, for reports. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "stats/stats.h"
#include "util/list.h"
#include "wire/route.h"

enum nd_health {
    ND_SERVER_UP,
    ND_SERVER_SILENT, /* up, but owes a reply, and is being probed */
    ND_SERVER_DOWN,
    ND_SERVER_LOOPING, /* down, because it sends our queries back to us */
};

struct nd_server {
    union nd_addr addr;
    bool is_tls;
    enum nd_health health;

    /* Both are 0 until it first replies. */
    uint32_t rtt_us;  /* smoothed, with the time that the server takes to resolve */
    uint32_t path_us; /* about the lowest of late: the network's part */

    uint64_t heard_ms;
    bool has_answered;  /* with more than an error */
    uint64_t stream_ms; /* when its TCP connection last gave a reply or was renewed */
    uint64_t renewed_ms;
    uint64_t recovered_ms;

    uint64_t nonce; /* in the name of its probes */
    uint32_t probes;
    uint64_t probed_ms, next_probe_ms;
    uint64_t down_ms; /* when it was marked down or, while silent, when it will be */
    bool probe_came_back;

    int last_error; /* an rcode, a negative errno, or 0 */
    uint64_t last_error_ms;
    struct nd_server_stats stats;
};

/* A question that was answered in a zone of this origin. key.len is 0 for none. */
struct nd_proof {
    struct nd_key key;
    uint32_t origin;
};

#define ND_SHARE_COUNTERS 1024

/* How much of something a zone holds: in all, and for each client. */
struct nd_shares {
    uint32_t total;
    uint32_t by_client[ND_SHARE_COUNTERS];
};

struct nd_zone {
    struct nd_zone_options options;
    uint32_t id;
    struct nd_server servers[ND_ZONE_MAX_SERVERS];

    /* Whose answers the cache holds: a hash of the first server or, while there is none, of the
     * last that was. 0 if there never was one. Snapshots hold it, so it must never be computed
     * otherwise. */
    uint32_t origin;
    struct nd_key answered; /* the latest question to get records, or else a denial; len may be 0 */
    struct nd_proof disowned; /* of saved records that were left out for their origin */

    /* Fetches, oldest first. */
    struct nd_list active, queued, held;
    uint32_t active_count, held_count;

    uint32_t resend_credit;  /* in halves of a re-send */
    uint64_t refresh_credit; /* in thousandths of a refresh */
    uint64_t refresh_credit_ms;

    struct nd_shares fetches, waiters;

    /* These pass to the zone that replaces it under the same name. */
    uint32_t first_id;
    struct nd_zone_stats stats;
    struct nd_name slow_name, failed_name; /* the latest of each */
    union nd_addr noisy_client;
};

static inline bool nd_server_is_down(const struct nd_server *server)
{
    return server->health >= ND_SERVER_DOWN;
}

/* Also true of a zone without servers. */
static inline bool nd_zone_is_down(const struct nd_zone *zone)
{
    for (size_t i = 0; i < zone->options.server_count; i++)
        if (!nd_server_is_down(&zone->servers[i]))
            return false;
    return true;
}
