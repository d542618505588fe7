/* Histograms whose buckets double in width, so that adding a value is a few instructions. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Bucket i holds values up to 16 << i, which for microseconds gives bounds from 16 us to 4.2 s. The
 * last bucket holds all larger values. */
#define ND_HISTOGRAM_BUCKETS 20

struct nd_histogram {
    uint64_t counts[ND_HISTOGRAM_BUCKETS]; /* not cumulative */
    uint64_t sum;
};

static inline uint64_t nd_histogram_bound(size_t bucket)
{
    return UINT64_C(16) << bucket;
}

static inline void nd_histogram_add(struct nd_histogram *histogram, uint64_t value, uint64_t times)
{
    size_t bucket = value <= 16 ? 0 : 60 - __builtin_clzll(value - 1);
    histogram->counts[bucket < ND_HISTOGRAM_BUCKETS ? bucket : ND_HISTOGRAM_BUCKETS - 1] += times;
    histogram->sum += value * times;
}

/* Returns the values that were added between two readings of one histogram. */
struct nd_histogram nd_histogram_since(const struct nd_histogram *now,
                                       const struct nd_histogram *then);

uint64_t nd_histogram_count(const struct nd_histogram *histogram);

/* Estimates the value below which `share` (0 to 1) of all values lie. Returns 0 for an empty
 * histogram. */
double nd_histogram_quantile(const struct nd_histogram *histogram, double share);
