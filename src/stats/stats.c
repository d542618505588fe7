#include "stats/stats.h"

#define COUNTER(name, help) { #name, help, false, offsetof(struct nd_stats, name) },
#define GAUGE(name, help) { #name, help, true, offsetof(struct nd_stats, name) },

const struct nd_stat nd_stat_table[] = { ND_COUNTERS(COUNTER) ND_GAUGES(GAUGE){ 0 } };

uint64_t nd_stat_value(const struct nd_stat *stat, const struct nd_stats *stats)
{
    return *(const uint64_t *)((const char *)stats + stat->offset);
}
