/* Every counter and gauge, declared once. Plain numbers, written by the loop's thread only. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* clang-format off */
#define ND_COUNTERS(X) \
    X(queries, "Queries received from admitted clients") \
    X(hits, "Queries answered at once from the cache") \
    X(misses, "Queries for which the cache had no fresh answer") \
    X(local_answers, "Queries for names that are never forwarded") \
    X(bad_queries, "Queries that were malformed or not supported") \
    X(stale_answers, "Misses answered with expired data") \
    X(failed_answers, "Misses answered with SERVFAIL") \
    X(shared_fetches, "Misses that joined a fetch already under way") \
    X(overload_refusals, "Misses not fetched because their zone was full") \
    X(client_refusals, "Misses not fetched because their client was over its share") \
    X(access_refusals, "Queries and connections from sources that are not allowed") \
    X(refreshes, "Fetches started ahead of expiry") \
    X(refreshes_deferred, "Times a refresh was put off by its zone's rate or load") \
    X(upstream_queries, "Queries sent upstream, re-sends and probes included") \
    X(upstream_resends, "Queries sent again because no reply came") \
    X(upstream_probes, "Probes sent to silent servers") \
    X(upstream_errors, "Upstream exchanges that ended in an error") \
    X(evictions, "Entries removed to make room") \
    X(tcp_queries, "Queries that came over TCP") \
    X(tcp_evictions, "TCP clients closed to make room") \
    X(unsent_replies, "Replies that could not be sent") \
    X(reloads, "Reloads that were applied") \
    X(failed_reloads, "Reloads that were refused")

#define ND_GAUGES(X) \
    X(entries, "Answers in the cache") \
    X(cache_bytes, "Memory that the cache uses") \
    X(cache_max_bytes, "Memory that the cache may use") \
    X(pending_fetches, "Fetches under way or queued") \
    X(waiting_queries, "Queries waiting for a fetch") \
    X(tcp_clients, "Open TCP connections from clients") \
    X(uptime_seconds, "Time since the daemon started")
/* clang-format on */

struct nd_stats {
#define ND_STAT_FIELD(name, help) uint64_t name;
    ND_COUNTERS(ND_STAT_FIELD)
    ND_GAUGES(ND_STAT_FIELD)
#undef ND_STAT_FIELD
};

/* Describes one field of struct nd_stats. */
struct nd_stat {
    const char *name, *help;
    bool is_gauge;
    size_t offset;
};

/* Ends with a NULL name. */
extern const struct nd_stat nd_stat_table[];

uint64_t nd_stat_value(const struct nd_stat *stat, const struct nd_stats *stats);
