#include "stats/histogram.h"

struct nd_histogram nd_histogram_since(const struct nd_histogram *now,
                                       const struct nd_histogram *then)
{
    struct nd_histogram added = { .sum = now->sum - then->sum };
    for (size_t i = 0; i < ND_HISTOGRAM_BUCKETS; i++)
        added.counts[i] = now->counts[i] - then->counts[i];
    return added;
}

uint64_t nd_histogram_count(const struct nd_histogram *histogram)
{
    uint64_t count = 0;
    for (size_t i = 0; i < ND_HISTOGRAM_BUCKETS; i++)
        count += histogram->counts[i];
    return count;
}

double nd_histogram_quantile(const struct nd_histogram *histogram, double share)
{
    double left = share * nd_histogram_count(histogram);

    for (size_t i = 0; i < ND_HISTOGRAM_BUCKETS; i++) {
        double count = histogram->counts[i];
        if (count > 0 && left <= count) {
            double low = i ? nd_histogram_bound(i - 1) : 0;
            return low + (nd_histogram_bound(i) - low) * left / count;
        }
        left -= count;
    }
    return 0;
}
