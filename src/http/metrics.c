#include "http/metrics.h"

#include "http/prometheus.h"

static struct nd_metric begin_stat(FILE *out, const char *prefix, const struct nd_stat *stat)
{
    return nd_metric_begin(out, stat->is_gauge ? "gauge" : "counter", stat->help, "%s%s%s", prefix,
                           stat->name, stat->is_gauge ? "" : "_total");
}

/* `zone` is NULL for a histogram of the whole daemon. */
static void put_histogram(struct nd_metric metric, const char *zone,
                          const struct nd_histogram *histogram, double per_unit)
{
    const char *const *labels = zone ? ND_LABELS("zone", zone) : NULL;
    uint64_t count = 0;
    for (size_t i = 0; i < ND_HISTOGRAM_BUCKETS; i++) {
        char bound[32] = "+Inf";
        if (i + 1 < ND_HISTOGRAM_BUCKETS)
            snprintf(bound, sizeof(bound), "%.15g", nd_histogram_bound(i) / per_unit);
        count += histogram->counts[i];
        nd_metric_add(&metric, "_bucket",
                      zone ? ND_LABELS("zone", zone, "le", bound) : ND_LABELS("le", bound), count);
    }
    nd_metric_add(&metric, "_sum", labels, histogram->sum / per_unit);
    nd_metric_add(&metric, "_count", labels, count);
}

static void put_replies_by(FILE *out, const char *label, const char *help,
                           const struct nd_stat *table, const struct nd_stats *stats)
{
    struct nd_metric metric = nd_metric_begin(out, "counter", help, "replies_by_%s_total", label);
    for (; table->name; table++)
        nd_metric_add(&metric, "", ND_LABELS(label, table->name), nd_stat_value(table, stats));
}

static void put_daemon(FILE *out, const struct nd_stats *stats)
{
    for (const struct nd_stat *stat = nd_stat_table; stat->name; stat++) {
        struct nd_metric metric = begin_stat(out, "", stat);
        nd_metric_add(&metric, "", NULL, nd_stat_value(stat, stats));
    }
    for (const struct nd_stat *stat = nd_latency_table; stat->name; stat++)
        put_histogram(nd_metric_begin(out, "histogram", stat->help, "%s_seconds", stat->name), NULL,
                      nd_stat_histogram(stat, stats), 1e6);

    put_histogram(nd_metric_begin(out, "histogram", "The size of replies", "reply_size_bytes"),
                  NULL, &stats->reply_bytes, 1);
    put_replies_by(out, "type", "Replies, by the type asked for", nd_type_table, stats);
    put_replies_by(out, "rcode", "Replies, by their rcode", nd_rcode_table, stats);
}

static void put_zones(FILE *out, const struct nd_report *report)
{
    for (const struct nd_stat *stat = nd_zone_stat_table; stat->name; stat++) {
        struct nd_metric metric = begin_stat(out, "zone_", stat);
        for (size_t z = 0; z < report->zone_count; z++)
            nd_metric_add(&metric, "", ND_LABELS("zone", report->zones[z].name),
                          nd_stat_value(stat, &report->zones[z].stats));
    }

    struct nd_metric metric = nd_metric_begin(
        out, "histogram", "Time from sending a query upstream to receiving the reply",
        "zone_upstream_seconds");
    for (size_t z = 0; z < report->zone_count; z++)
        if (report->zones[z].upstream_us)
            put_histogram(metric, report->zones[z].name, report->zones[z].upstream_us, 1e6);
}

/* Writes one sample for each server: its value of `stat`, or its round-trip time if `stat` is
 * NULL. */
static void put_servers(struct nd_metric metric, const struct nd_report *report,
                        const struct nd_stat *stat)
{
    for (size_t z = 0; z < report->zone_count; z++) {
        const struct nd_zone_report *zone = &report->zones[z];
        for (size_t s = 0; s < zone->server_count; s++) {
            const struct nd_server_report *server = &zone->servers[s];
            struct nd_addr_text addr = nd_addr_text(&server->addr);
            nd_metric_add(&metric, "", ND_LABELS("zone", zone->name, "upstream", addr.s),
                          stat ? nd_stat_value(stat, &server->stats) : server->rtt_us / 1e6);
        }
    }
}

void nd_metrics_write(FILE *out, const struct nd_report *report, uint64_t late_ms)
{
    struct nd_metric metric =
        nd_metric_begin(out, "gauge", "The version that is running", "build_info");
    nd_metric_add(&metric, "", ND_LABELS("version", ND_VERSION), 1);

    metric = nd_metric_begin(out, "gauge",
                             "How late the event loop is now, which is the other metrics' age",
                             "heartbeat_late_seconds");
    nd_metric_add(&metric, "", NULL, late_ms / 1e3);

    put_daemon(out, &report->stats);
    put_zones(out, report);
    for (const struct nd_stat *stat = nd_server_stat_table; stat->name; stat++)
        put_servers(begin_stat(out, "server_", stat), report, stat);
    metric = nd_metric_begin(out, "gauge",
                             "The server's smoothed round-trip time, or 0 until it has replied",
                             "server_rtt_seconds");
    put_servers(metric, report, NULL);
}
