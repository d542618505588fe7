#include "http/metrics.h"

#include <inttypes.h>

#include "util/macro.h"

/* A metric's name is made of these parts. */
struct name {
    const char *prefix, *stem, *suffix;
};

static void put_name(FILE *out, struct name name)
{
    fprintf(out, "neardns_%s%s%s", name.prefix, name.stem, name.suffix);
}

static void put_family(FILE *out, struct name name, const char *type, const char *help)
{
    fputs("# HELP ", out);
    put_name(out, name);
    fprintf(out, " %s.\n# TYPE ", help);
    put_name(out, name);
    fprintf(out, " %s\n", type);
}

static struct name put_stat_family(FILE *out, const char *prefix, const struct nd_stat *stat)
{
    struct name name = { prefix, stat->name, stat->is_gauge ? "" : "_total" };
    put_family(out, name, stat->is_gauge ? "gauge" : "counter", stat->help);
    return name;
}

static void put_label(FILE *out, char before, const char *label, const char *value)
{
    fprintf(out, "%c%s=\"", before, label);
    for (; *value; value++) {
        if (*value == '\\' || *value == '"')
            fputc('\\', out);
        fputc(*value, out);
    }
    fputc('"', out);
}

/* server may be NULL. */
static void put_zone_sample(FILE *out, struct name name, const struct nd_zone_report *zone,
                            const struct nd_server_report *server, double value)
{
    put_name(out, name);
    put_label(out, '{', "zone", zone->name);
    if (server)
        put_label(out, ',', "upstream", nd_addr_text(&server->addr).s);
    fprintf(out, "} %.15g\n", value);
}

static void put_histogram(FILE *out, struct name name, const char *help,
                          const struct nd_histogram *histogram, double per_unit)
{
    put_family(out, name, "histogram", help);

    uint64_t count = 0;
    for (size_t i = 0; i < ND_HISTOGRAM_BUCKETS; i++) {
        count += histogram->counts[i];
        put_name(out, name);
        if (i + 1 < ND_HISTOGRAM_BUCKETS)
            fprintf(out, "_bucket{le=\"%.15g\"}", nd_histogram_bound(i) / per_unit);
        else
            fputs("_bucket{le=\"+Inf\"}", out);
        fprintf(out, " %" PRIu64 "\n", count);
    }
    put_name(out, name);
    fprintf(out, "_sum %.15g\n", histogram->sum / per_unit);
    put_name(out, name);
    fprintf(out, "_count %" PRIu64 "\n", count);
}

static void put_replies_by(FILE *out, const char *label, const char *help,
                           const struct nd_stat *table, const struct nd_stats *stats)
{
    struct name name = { "replies_by_", label, "_total" };
    put_family(out, name, "counter", help);
    for (; table->name; table++) {
        put_name(out, name);
        put_label(out, '{', label, table->name);
        fprintf(out, "} %" PRIu64 "\n", nd_stat_value(table, stats));
    }
}

static void put_daemon(FILE *out, const struct nd_stats *stats)
{
    for (const struct nd_stat *stat = nd_stat_table; stat->name; stat++) {
        put_name(out, put_stat_family(out, "", stat));
        fprintf(out, " %" PRIu64 "\n", nd_stat_value(stat, stats));
    }
    for (const struct nd_stat *stat = nd_latency_table; stat->name; stat++)
        put_histogram(out, (struct name){ "", stat->name, "_seconds" }, stat->help,
                      nd_stat_histogram(stat, stats), 1e6);

    put_histogram(out, (struct name){ "", "reply_size", "_bytes" }, "The size of replies",
                  &stats->reply_bytes, 1);
    put_replies_by(out, "type", "Replies, by the type asked for", nd_type_table, stats);
    put_replies_by(out, "rcode", "Replies, by their rcode", nd_rcode_table, stats);
}

static void put_zones(FILE *out, const struct nd_report *report)
{
    for (const struct nd_stat *stat = nd_zone_stat_table; stat->name; stat++) {
        struct name name = put_stat_family(out, "zone_", stat);
        for (size_t z = 0; z < report->zone_count; z++)
            put_zone_sample(out, name, &report->zones[z], NULL,
                            nd_stat_value(stat, &report->zones[z].stats));
    }
}

static void put_servers(FILE *out, const struct nd_report *report)
{
    for (const struct nd_stat *stat = nd_server_stat_table; stat->name; stat++) {
        struct name name = put_stat_family(out, "server_", stat);
        for (const struct nd_zone_report *zone = report->zones;
             zone < report->zones + report->zone_count; zone++)
            for (size_t s = 0; s < zone->server_count; s++)
                put_zone_sample(out, name, zone, &zone->servers[s],
                                nd_stat_value(stat, &zone->servers[s].stats));
    }

    struct name rtt = { "server_", "rtt", "_seconds" };
    put_family(out, rtt, "gauge", "Smoothed round-trip time; 0 until it has replied");
    for (const struct nd_zone_report *zone = report->zones;
         zone < report->zones + report->zone_count; zone++)
        for (size_t s = 0; s < zone->server_count; s++)
            put_zone_sample(out, rtt, zone, &zone->servers[s], zone->servers[s].rtt_us / 1e6);
}

void nd_metrics_write(FILE *out, const struct nd_report *report, uint64_t late_ms)
{
    struct name info = { "", "build", "_info" }, late = { "", "heartbeat_late", "_seconds" };
    put_family(out, info, "gauge", "The version that is running");
    put_name(out, info);
    fputs("{version=\"" ND_VERSION "\"} 1\n", out);

    put_family(out, late, "gauge", "How overdue the event loop is now; other metrics are that old");
    put_name(out, late);
    fprintf(out, " %.3f\n", late_ms / 1e3);

    put_daemon(out, &report->stats);
    put_zones(out, report);
    put_servers(out, report);
}
