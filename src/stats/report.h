/* A copy of every figure at one moment. It points to nothing else, so any thread may have it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "stats/stats.h"
#include "util/addr.h"

struct nd_server_report {
    union nd_addr addr;
    uint32_t rtt_us; /* 0 until it has replied */
    struct nd_server_stats stats;
};

struct nd_zone_report {
    uint32_t id; /* stays the same for as long as its counters go on */
    char *name;  /* printable ASCII, which may include backslashes and quotes */
    struct nd_zone_stats stats;
    struct nd_histogram *upstream_us; /* NULL until its first reply, so that idle zones are cheap */
    struct nd_server_report *servers;
    size_t server_count;
};

struct nd_report {
    struct nd_stats stats;
    size_t zone_count;
    struct nd_zone_report zones[];
};

/* The zone's upstream latencies since an earlier report. */
struct nd_histogram nd_report_upstream_since(const struct nd_zone_report *zone,
                                             const struct nd_report *then);

/* Accepts NULL. */
void nd_report_free(struct nd_report *report);
