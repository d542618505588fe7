#include "daemon/monitor.h"

#include <string.h>
#include <uv.h>

#include "daemon/query_log.h"
#include "http/http.h"
#include "resolver/zone.h"
#include "util/clock.h"
#include "util/log.h"

#define STALL_MS 100
#define AFTERMATH_MS 1000
#define SAMPLE_EVERY_MS 5000

const struct nd_stats *nd_monitor_stats(struct nd_monitor *monitor)
{
    struct nd_stats *stats = monitor->stats;
    nd_publisher_collect(monitor->publisher);

    struct nd_cache_usage usage = nd_cache_usage(monitor->cache);
    stats->entries = usage.entries;
    stats->cache_bytes = usage.bytes;
    stats->cache_max_bytes = usage.max_bytes;
    stats->evictions = usage.evictions;
    stats->log_drops = nd_log_dropped();
    stats->query_log_drops = nd_query_log_dropped();
    stats->uptime_seconds = (nd_now_ms() - monitor->started_ms) / 1000;
    nd_listen_measure(monitor->listener);
    return stats;
}

static bool report_zone(const struct nd_zone *zone, struct nd_zone_report *out)
{
    *out = (struct nd_zone_report){
        .id = zone->first_id,
        .name = strdup(nd_name_text(zone->options.name.wire).s),
        .stats = zone->stats,
        .servers = calloc(zone->options.server_count + 1, sizeof(*out->servers)),
    };
    out->stats.active_fetches = zone->load.active;
    out->stats.queued_fetches = zone->load.fetches.total - zone->load.active;
    out->stats.max_pending = zone->options.max_pending;
    out->stats.waiting_queries = zone->load.waiters.total;
    out->stats.up = !nd_zone_is_down(zone);

    for (size_t i = 0; out->servers && i < zone->options.server_count; i++) {
        const struct nd_server *server = &zone->servers[i];
        out->servers[i] = (struct nd_server_report){ server->addr, server->rtt_us, server->stats };
        out->servers[i].stats.up = !nd_server_is_down(server);
        out->server_count++;
    }

    if (nd_histogram_count(&zone->upstream_us) > 0) {
        out->upstream_us = malloc(sizeof(*out->upstream_us));
        if (!out->upstream_us)
            return false;
        *out->upstream_us = zone->upstream_us;
    }
    return out->name && out->servers;
}

struct nd_report *nd_monitor_report(struct nd_monitor *monitor)
{
    size_t count = nd_resolver_zone_count(monitor->resolver);
    struct nd_report *report = calloc(1, sizeof(*report) + count * sizeof(report->zones[0]));
    if (!report)
        return NULL;

    report->stats = *nd_monitor_stats(monitor);
    report->zone_count = count;
    for (size_t i = 0; i < count; i++) {
        if (!report_zone(nd_resolver_zone(monitor->resolver, i), &report->zones[i])) {
            nd_report_free(report);
            return NULL;
        }
    }
    return report;
}

uint64_t nd_monitor_reply(struct nd_monitor *monitor, const struct nd_reply *reply)
{
    struct nd_stats *stats = monitor->stats;
    const struct nd_key *key = &reply->query->key;

    /* A cache hit is answered within microseconds of being read, so it is not worth reading the
     * clock again. */
    uint64_t total_us = reply->client->queued_us;
    if (reply->outcome == ND_OUTCOME_HIT)
        stats->negative_hits += reply->rcode != ND_NOERROR || !nd_get16(reply->msg + ND_AT_COUNTS);
    else
        total_us += nd_now_us() - reply->client->received_us;

    nd_histogram_add(&stats->latency_us.query, total_us, 1);
    nd_stats_count_replies(stats, key->len ? nd_key_type(key) : 0, reply->rcode, reply->len, 1);
    return total_us;
}

static void add_sample(struct nd_monitor *monitor)
{
    struct nd_monitor_sample *samples = monitor->samples;
    nd_report_free(samples[0].report);
    memmove(samples, samples + 1, (ND_MONITOR_SAMPLES - 1) * sizeof(*samples));

    struct nd_monitor_sample *sample = &samples[ND_MONITOR_SAMPLES - 1];
    *sample =
        (struct nd_monitor_sample){ .report = nd_monitor_report(monitor), .at_ms = nd_now_ms() };

    /* Queries that queued up during a stall are counted just after it. A sample taken then keeps
     * the stall, so that `status` never shows those effects without their cause. */
    if (sample->at_ms - monitor->last_stall.ended_ms < AFTERMATH_MS)
        sample->stall = monitor->last_stall;
}

static uint64_t lag_us(const struct nd_monitor *monitor)
{
    uint64_t now_us = uv_hrtime() / 1000, due_us = monitor->beat_us + ND_HEARTBEAT_MS * 1000;
    return now_us > due_us ? now_us - due_us : 0;
}

void nd_monitor_check(struct nd_monitor *monitor)
{
    uint64_t lag_ms = lag_us(monitor) / 1000;
    if (lag_ms <= STALL_MS)
        return;

    monitor->last_stall = (struct nd_stall){ nd_now_ms(), lag_ms };
    for (size_t i = 0; i < ND_MONITOR_SAMPLES; i++)
        if (lag_ms > monitor->samples[i].stall.length_ms)
            monitor->samples[i].stall = monitor->last_stall;
}

void nd_monitor_beat(struct nd_monitor *monitor)
{
    nd_monitor_check(monitor);
    nd_histogram_add(&monitor->stats->latency_us.loop_lag, lag_us(monitor), 1);
    monitor->beat_us = uv_hrtime() / 1000;
    nd_publisher_collect(monitor->publisher);

    if (nd_now_ms() - monitor->samples[ND_MONITOR_SAMPLES - 1].at_ms >= SAMPLE_EVERY_MS)
        add_sample(monitor);
}

void nd_monitor_start(struct nd_monitor *monitor)
{
    monitor->started_ms = nd_now_ms();
    for (size_t i = 0; i < ND_MONITOR_SAMPLES; i++)
        add_sample(monitor);
    monitor->beat_us = uv_hrtime() / 1000;
}

void nd_monitor_deinit(struct nd_monitor *monitor)
{
    for (size_t i = 0; i < ND_MONITOR_SAMPLES; i++)
        nd_report_free(monitor->samples[i].report);
}
