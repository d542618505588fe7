#include "stats/report.h"

#include <stdlib.h>

struct nd_histogram nd_report_upstream_since(const struct nd_zone_report *zone,
                                             const struct nd_report *then)
{
    if (!zone->upstream_us)
        return (struct nd_histogram){ 0 };

    for (size_t i = 0; i < then->zone_count; i++)
        if (then->zones[i].id == zone->id && then->zones[i].upstream_us)
            return nd_histogram_since(zone->upstream_us, then->zones[i].upstream_us);
    return *zone->upstream_us;
}

void nd_report_free(struct nd_report *report)
{
    for (size_t i = 0; report && i < report->zone_count; i++) {
        free(report->zones[i].name);
        free(report->zones[i].upstream_us);
        free(report->zones[i].servers);
    }
    free(report);
}
