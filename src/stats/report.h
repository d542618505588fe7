/* A report is a copy of all statistics at one moment. It owns all the memory that it points to, so
 * it can be passed to another thread. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "stats/stats.h"
#include "util/addr.h"

struct nd_server_report {
    union nd_addr addr;
    uint32_t rtt_us; /* 0 until the server has replied */
    struct nd_server_stats stats;
};

struct nd_zone_report {
    uint32_t id; /* changes only when the zone's counters start again from zero */
    char *name;  /* printable ASCII, which may include backslashes and quotes */
    struct nd_zone_stats stats;
    /* NULL until the zone's first reply, to keep unused zones cheap. */
    struct nd_histogram *upstream_us;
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
