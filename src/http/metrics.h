/* Writes a report of the daemon's statistics as Prometheus metrics. Label values come from the
 * settings and from fixed lists, never from queries, so the number of series is bounded. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "stats/report.h"

/* late_ms is how overdue the loop's heartbeat is now. */
void nd_metrics_write(FILE *out, const struct nd_report *report, uint64_t late_ms);
