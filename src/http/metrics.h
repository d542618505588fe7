/* A report in Prometheus's text format. Labels come from settings and fixed lists, never from
 * queries, so their number is bounded. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "stats/report.h"

/* late_ms is how overdue the loop's heartbeat is now. */
void nd_metrics_write(FILE *out, const struct nd_report *report, uint64_t late_ms);
