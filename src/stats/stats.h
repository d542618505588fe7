/* Every counter, gauge and histogram, each declared once with the help text of its metric. They are
 * plain integers that only the loop's thread touches. Other threads get a copy (report.h). */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "stats/histogram.h"

/* clang-format off */
#define ND_COUNTERS(X) \
    X(queries, "Queries received from clients that the access list allows") \
    X(hits, "Queries answered at once from the cache") \
    X(kernel_hits, "Hits that the kernel cache answered") \
    X(negative_hits, "Hits that gave NXDOMAIN or no answer records") \
    X(misses, "Queries for which the cache had no fresh answer") \
    X(local_answers, "Queries answered from local data instead of an upstream") \
    X(blocked_answers, "Queries denied because a name is blocked") \
    X(pinned_answers, "Queries answered for a name that is pinned") \
    X(bad_queries, "Queries that were malformed or not supported") \
    X(stale_answers, "Misses answered with expired data") \
    X(failed_answers, "Misses answered with an error") \
    X(shared_fetches, "Misses that joined a fetch already under way") \
    X(overload_refusals, "Misses not fetched because their zone had reached max-pending") \
    X(client_refusals, "Misses not fetched because a client was over its share of max-pending") \
    X(access_refusals, "Queries and connections from sources that are not allowed") \
    X(refreshes, "Fetches started to renew an answer before it expires") \
    X(refreshes_deferred, "Refreshes put off because of their zone's refresh-rate or load") \
    X(guesses, "Fetches made ahead of clients, for search walks and for witnesses") \
    X(saved_queries, "Upstream queries avoided because one denial (a witness) kept others fresh") \
    X(upstream_queries, "Queries sent upstream, re-sends and probes included") \
    X(upstream_resends, "Queries sent again because no reply came") \
    X(upstream_probes, "Probes sent to upstream servers that had stopped replying") \
    X(upstream_errors, "Upstream queries that ended in an error") \
    X(evictions, "Answers removed from the cache to make room") \
    X(tcp_queries, "Queries that came over TCP") \
    X(tcp_evictions, "TCP clients disconnected for lack of connections or memory") \
    X(unsent_replies, "Replies that could not be sent") \
    X(socket_drops, "Queries that the kernel dropped because the daemon's socket was full") \
    X(log_drops, "Log lines lost because standard error was not read fast enough") \
    X(query_log_drops, "Lines of the query log that were lost") \
    X(reloads, "Reloads that were applied") \
    X(failed_reloads, "Reloads that were refused because of an error")

#define ND_GAUGES(X) \
    X(entries, "Answers in the cache") \
    X(cache_bytes, "Memory that the cache uses") \
    X(cache_max_bytes, "Memory that the cache may use") \
    X(kernel_entries, "Answers in the kernel cache") \
    X(kernel_active, "1 while the kernel cache may answer, else 0") \
    X(pending_fetches, "Fetches under way or queued") \
    X(waiting_queries, "Queries waiting for an answer from an upstream") \
    X(socket_queue_bytes, "Kernel memory held by queries not yet read") \
    X(tcp_clients, "Open TCP connections from clients") \
    X(overrides, "Blocks and pins in force") \
    X(settings_refused, "1 if an error keeps some settings from taking effect, else 0") \
    X(uptime_seconds, "Time since the daemon started")

/* Histograms of microseconds. */
#define ND_LATENCIES(X) \
    X(query, "Time from a query's arrival at the daemon's socket to its reply") \
    X(socket_wait, "Time that a UDP query waited in the daemon's socket") \
    X(slot_wait, "Time that a fetch was queued because its zone had too many under way") \
    X(upstream, "Time from sending a query upstream to receiving the reply") \
    X(loop_lag, "How late the event loop's heartbeat ran")

/* Kept for each zone, and for each of its servers. */
#define ND_ZONE_COUNTERS(X) \
    X(misses, "Queries for which the cache had no fresh answer") \
    X(stale_answers, "Misses answered with expired data") \
    X(failed_answers, "Misses answered with an error") \
    X(overload_refusals, "Misses not fetched because the zone had reached max-pending") \
    X(client_refusals, "Misses not fetched because a client was over its share of max-pending") \
    X(fetches, "Fetches begun, refreshes included") \
    X(missed_refreshes, "Answers in use that expired because their refresh was put off") \
    X(delayed_fetches, "Fetches that were queued because too many were under way") \
    X(slow_fetches, "Fetches that spent over 250 ms upstream") \
    X(failed_fetches, "Fetches that ended in an error from every server that is up")

#define ND_SERVER_COUNTERS(X) \
    X(queries, "Queries sent to the server, re-sends and probes included") \
    X(replies, "Replies received from the server") \
    X(failures, "Fetches for which the server gave an error") \
    X(outages, "Times the server was marked down")

/* These gauges are not kept up to date. They are computed when a report is made. */
#define ND_ZONE_GAUGES(X) \
    X(active_fetches, "Fetches under way") \
    X(queued_fetches, "Fetches that are queued until others finish") \
    X(max_pending, "The most fetches that the zone may have under way or queued") \
    X(waiting_queries, "Queries waiting for an answer from an upstream") \
    X(up, "1 if any of the zone's servers is up, else 0")

#define ND_SERVER_GAUGES(X) \
    X(up, "0 while the server is marked down, else 1")

/* Replies are counted by these types and rcodes. All the rest count as "other", so the number of
 * label values is bounded. */
#define ND_COUNTED_TYPES(X) \
    X(A, 1) X(NS, 2) X(CNAME, 5) X(SOA, 6) X(PTR, 12) X(MX, 15) X(TXT, 16) X(AAAA, 28) X(SRV, 33) \
    X(HTTPS, 65)
#define ND_COUNTED_RCODES(X) \
    X(NOERROR, 0) X(FORMERR, 1) X(SERVFAIL, 2) X(NXDOMAIN, 3) X(NOTIMP, 4) X(REFUSED, 5)

#define ND_STAT_FIELD(name, help) uint64_t name;
#define ND_LATENCY_FIELD(name, help) struct nd_histogram name;
#define ND_LABEL_FIELD(name, number) uint64_t name;

struct nd_stats {
    ND_COUNTERS(ND_STAT_FIELD)
    ND_GAUGES(ND_STAT_FIELD)
    struct { ND_LATENCIES(ND_LATENCY_FIELD) } latency_us;
    struct { ND_COUNTED_TYPES(ND_LABEL_FIELD) uint64_t other; } replies_by_type;
    struct { ND_COUNTED_RCODES(ND_LABEL_FIELD) uint64_t other; } replies_by_rcode;
    struct nd_histogram reply_bytes;
};

struct nd_zone_stats { ND_ZONE_COUNTERS(ND_STAT_FIELD) ND_ZONE_GAUGES(ND_STAT_FIELD) };
struct nd_server_stats { ND_SERVER_COUNTERS(ND_STAT_FIELD) ND_SERVER_GAUGES(ND_STAT_FIELD) };
/* clang-format on */

/* Describes one field of one of those structs. */
struct nd_stat {
    const char *name, *help;
    bool is_gauge;
    size_t offset;
};

/* Each table ends with a NULL name. nd_zone_stat_table describes struct nd_zone_stats,
 * nd_server_stat_table describes struct nd_server_stats, and the rest describe struct nd_stats. */
extern const struct nd_stat nd_stat_table[], nd_latency_table[], nd_type_table[], nd_rcode_table[],
    nd_zone_stat_table[], nd_server_stat_table[];

uint64_t nd_stat_value(const struct nd_stat *stat, const void *stats);

/* `stat` must be a row of nd_latency_table. */
const struct nd_histogram *nd_stat_histogram(const struct nd_stat *stat,
                                             const struct nd_stats *stats);

void nd_stats_count_replies(struct nd_stats *stats, uint16_t type, unsigned rcode, size_t bytes,
                            uint64_t times);
