/* Measures the daemon itself. It detects stalls of the event loop, builds reports of the
 * statistics, and keeps a few recent reports so that `status` can show what has changed lately. */
#pragma once

#include <stdint.h>

#include "daemon/publisher.h"
#include "stats/report.h"

#define ND_MONITOR_SAMPLES 3

struct nd_stall {
    uint64_t ended_ms, length_ms; /* both are 0 if there was no stall */
};

/* The statistics as they were at one moment. */
struct nd_monitor_sample {
    struct nd_report *report;
    uint64_t at_ms;
    struct nd_stall stall; /* the longest stall since that moment */
};

/* Fill in the first group of fields, and zero the rest. */
struct nd_monitor {
    struct nd_stats *stats;
    struct nd_cache *cache;
    struct nd_resolver *resolver;
    struct nd_listen *listener;
    struct nd_publisher *publisher;

    uint64_t started_ms;
    uint64_t beat_us; /* the last heartbeat, on libuv's clock, which stops during a suspend */
    struct nd_stall last_stall;
    struct nd_monitor_sample
        samples[ND_MONITOR_SAMPLES]; /* oldest first; a report is NULL if memory was short */
};

void nd_monitor_start(struct nd_monitor *monitor);
void nd_monitor_deinit(struct nd_monitor *monitor);

/* Call every ND_HEARTBEAT_MS. */
void nd_monitor_beat(struct nd_monitor *monitor);

/* Records a stall that has just ended, even if the heartbeat has not run since. */
void nd_monitor_check(struct nd_monitor *monitor);

/* Counts a reply, and returns the microseconds since its query arrived. */
uint64_t nd_monitor_reply(struct nd_monitor *monitor, const struct nd_reply *reply);

/* Updates the statistics that are not counted as they happen, and returns all statistics. */
const struct nd_stats *nd_monitor_stats(struct nd_monitor *monitor);

/* Returns a new report, with the zones in the resolver's order, or NULL if memory is short. */
struct nd_report *nd_monitor_report(struct nd_monitor *monitor);
