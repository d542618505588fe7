/* Every counter, gauge and histogram, declared once. Plain numbers, written by the loop's thread
 * only; other threads get a copy (report.h). */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "stats/histogram.h"

/* clang-format off */
#define ND_COUNTERS(X) \
    X(queries, "Queries received from admitted clients") \
    X(hits, "Queries answered at once from the cache") \
    X(kernel_hits, "Hits that were answered in the kernel") \
    X(negative_hits, "Hits that gave NXDOMAIN or no answer records") \
    X(misses, "Queries for which the cache had no fresh answer") \
    X(local_answers, "Queries for names that are never forwarded") \
    X(blocked_answers, "Queries denied because a name is blocked") \
    X(pinned_answers, "Queries answered for a name that is pinned") \
    X(bad_queries, "Queries that were malformed or not supported") \
    X(stale_answers, "Misses answered with expired data") \
    X(failed_answers, "Misses answered with an error") \
    X(shared_fetches, "Misses that joined a fetch already under way") \
    X(overload_refusals, "Misses not fetched because their zone was full") \
    X(client_refusals, "Misses not fetched because their client was over its share") \
    X(access_refusals, "Queries and connections from sources that are not allowed") \
    X(refreshes, "Fetches started ahead of expiry") \
    X(refreshes_deferred, "Times a refresh was put off by its zone's rate or load") \
    X(guesses, "Later steps of search walks, and witnesses, fetched before any client asked") \
    X(saved_queries, "Upstream queries saved because a witness kept a denial fresh") \
    X(upstream_queries, "Queries sent upstream, re-sends and probes included") \
    X(upstream_resends, "Queries sent again because no reply came") \
    X(upstream_probes, "Probes sent to silent servers") \
    X(upstream_errors, "Upstream exchanges that ended in an error") \
    X(evictions, "Entries removed to make room") \
    X(tcp_queries, "Queries that came over TCP") \
    X(tcp_evictions, "TCP clients closed to make room") \
    X(unsent_replies, "Replies that could not be sent") \
    X(socket_drops, "Queries that the kernel dropped because our socket was full") \
    X(log_drops, "Log lines lost because nobody read them") \
    X(query_log_drops, "Lines of the query log that were lost") \
    X(reloads, "Reloads that were applied") \
    X(failed_reloads, "Reloads that were refused")

#define ND_GAUGES(X) \
    X(entries, "Answers in the cache") \
    X(cache_bytes, "Memory that the cache uses") \
    X(cache_max_bytes, "Memory that the cache may use") \
    X(kernel_entries, "Answers that are published to the kernel") \
    X(kernel_active, "1 while the kernel cache may answer, else 0") \
    X(pending_fetches, "Fetches under way or queued") \
    X(waiting_queries, "Queries waiting for a fetch") \
    X(socket_queue_bytes, "Kernel memory held by queries not yet read") \
    X(tcp_clients, "Open TCP connections from clients") \
    X(overrides, "Blocks and pins in force") \
    X(settings_refused, "1 if an error keeps some settings from taking effect, else 0") \
    X(uptime_seconds, "Time since the daemon started")

/* Histograms of microseconds. */
#define ND_LATENCIES(X) \
    X(query, "Time from a query's arrival at our socket to its reply") \
    X(socket_wait, "Time that a UDP query waited in our socket") \
    X(slot_wait, "Time that a fetch waited for one of its zone's slots") \
    X(upstream, "Time from a send upstream to its reply") \
    X(loop_lag, "How late the event loop's heartbeat ran")

/* Kept for each zone, and for each of its servers. */
#define ND_ZONE_COUNTERS(X) \
    X(misses, "Queries for which the cache had no fresh answer") \
    X(stale_answers, "Misses answered with expired data") \
    X(failed_answers, "Misses answered with an error") \
    X(overload_refusals, "Misses not fetched because the zone was full") \
    X(client_refusals, "Misses not fetched because their client was over its share") \
    X(fetches, "Fetches begun, refreshes included") \
    X(missed_refreshes, "Entries in use that expired because their refresh was put off") \
    X(delayed_fetches, "Fetches that had to wait for a slot") \
    X(slow_fetches, "Fetches that spent over 250 ms upstream") \
    X(failed_fetches, "Fetches that ended in an error from every server that is up")

#define ND_SERVER_COUNTERS(X) \
    X(queries, "Queries sent, re-sends and probes included") \
    X(replies, "Replies received") \
    X(failures, "Fetches that it failed with an error") \
    X(outages, "Times it was marked down")

/* These are filled in for a report only. */
#define ND_ZONE_GAUGES(X) \
    X(active_fetches, "Fetches that have a slot") \
    X(queued_fetches, "Fetches that wait for a slot") \
    X(max_pending, "The most fetches that the zone may have") \
    X(waiting_queries, "Queries waiting for a fetch") \
    X(up, "1 if any of its servers is up, else 0")

#define ND_SERVER_GAUGES(X) \
    X(up, "1 unless it is marked down")

/* Replies are counted by these; all others count together, so the labels are bounded. */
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

/* Each ends with a NULL name. The last two describe their own structs; the others nd_stats. */
extern const struct nd_stat nd_stat_table[], nd_latency_table[], nd_type_table[], nd_rcode_table[],
    nd_zone_stat_table[], nd_server_stat_table[];

uint64_t nd_stat_value(const struct nd_stat *stat, const void *stats);

/* For a row of nd_latency_table. */
const struct nd_histogram *nd_stat_histogram(const struct nd_stat *stat,
                                             const struct nd_stats *stats);

void nd_stats_count_replies(struct nd_stats *stats, uint16_t type, unsigned rcode, size_t bytes,
                            uint64_t times);
