#include "stats/report.h"

#include <stdlib.h>

void nd_report_free(struct nd_report *report)
{
    for (size_t i = 0; report && i < report->zone_count; i++) {
        free(report->zones[i].name);
        free(report->zones[i].servers);
    }
    free(report);
}
