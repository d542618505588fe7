#include "stats/stats.h"

#define COUNTER(name, help) { #name, help, false, offsetof(struct nd_stats, name) },
#define GAUGE(name, help) { #name, help, true, offsetof(struct nd_stats, name) },
#define LATENCY(name, help) { #name, help, false, offsetof(struct nd_stats, latency_us.name) },
#define TYPE(name, number) { #name, "", false, offsetof(struct nd_stats, replies_by_type.name) },
#define RCODE(name, number) { #name, "", false, offsetof(struct nd_stats, replies_by_rcode.name) },
#define ZONE(name, help) { #name, help, false, offsetof(struct nd_zone_stats, name) },
#define SERVER(name, help) { #name, help, false, offsetof(struct nd_server_stats, name) },
#define ZONE_GAUGE(name, help) { #name, help, true, offsetof(struct nd_zone_stats, name) },
#define SERVER_GAUGE(name, help) { #name, help, true, offsetof(struct nd_server_stats, name) },

/* clang-format off */
const struct nd_stat nd_stat_table[] = { ND_COUNTERS(COUNTER) ND_GAUGES(GAUGE) { 0 } };
const struct nd_stat nd_latency_table[] = { ND_LATENCIES(LATENCY) { 0 } };
const struct nd_stat nd_type_table[] = { ND_COUNTED_TYPES(TYPE) TYPE(other, 0) { 0 } };
const struct nd_stat nd_rcode_table[] = { ND_COUNTED_RCODES(RCODE) RCODE(other, 0) { 0 } };
const struct nd_stat nd_zone_stat_table[] = { ND_ZONE_COUNTERS(ZONE) ND_ZONE_GAUGES(ZONE_GAUGE) { 0 } };
const struct nd_stat nd_server_stat_table[] = {
    ND_SERVER_COUNTERS(SERVER) ND_SERVER_GAUGES(SERVER_GAUGE) { 0 }
};
/* clang-format on */

uint64_t nd_stat_value(const struct nd_stat *stat, const void *stats)
{
    return *(const uint64_t *)((const char *)stats + stat->offset);
}

const struct nd_histogram *nd_stat_histogram(const struct nd_stat *stat,
                                             const struct nd_stats *stats)
{
    return (const struct nd_histogram *)((const char *)stats + stat->offset);
}

#define CASE(name, number) \
    case (number):         \
        return &counts->name;

static uint64_t *count_of_type(struct nd_stats *stats, uint16_t type)
{
    __typeof__(stats->replies_by_type) *counts = &stats->replies_by_type;
    switch (type) {
        ND_COUNTED_TYPES(CASE)
    default:
        return &counts->other;
    }
}

static uint64_t *count_of_rcode(struct nd_stats *stats, unsigned rcode)
{
    __typeof__(stats->replies_by_rcode) *counts = &stats->replies_by_rcode;
    switch (rcode) {
        ND_COUNTED_RCODES(CASE)
    default:
        return &counts->other;
    }
}

void nd_stats_count_replies(struct nd_stats *stats, uint16_t type, unsigned rcode, size_t bytes,
                            uint64_t times)
{
    *count_of_type(stats, type) += times;
    *count_of_rcode(stats, rcode) += times;
    nd_histogram_add(&stats->reply_bytes, bytes, times);
}
