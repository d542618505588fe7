/* Writes Prometheus's text format. */
#pragma once

#include "util/macro.h"

struct nd_metric {
    FILE *out;
    char name[96];
};

/* Writes a metric's HELP and TYPE lines. Its name is "neardns_" followed by the formatted
 * arguments. */
struct nd_metric nd_metric_begin(FILE *out, const char *type, const char *help, const char *format,
                                 ...) ND_PRINTF(4);

/* Writes one sample, with `suffix` added to the metric's name. `labels` is NULL, or ND_LABELS(name,
 * value, ...). */
void nd_metric_add(const struct nd_metric *metric, const char *suffix, const char *const *labels,
                   double value);
#define ND_LABELS(...) ((const char *const[]){ __VA_ARGS__, NULL })
