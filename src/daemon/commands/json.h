/* The pieces of requests and answers that several commands share. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "control/control.h"
#include "history/event.h"
#include "stats/stats.h"
#include "wire/name.h"

/* The readers return false once they have failed the call. */

/* Checks a request's keys and types against a json_unpack format. */
bool nd_request_read(struct nd_control_call *call, const json_t *request, const char *format, ...);

bool nd_request_name(struct nd_control_call *call, const char *text, struct nd_name *out);

/* From the keys "name" and "zone", which may be NULL. Neither selects everything. */
bool nd_request_selection(struct nd_control_call *call, const char *name, const char *zone,
                          struct nd_selection *out);

/* Milliseconds, to the microsecond. */
json_t *nd_json_ms(double microseconds);

/* The count, median and 99th percentile of a histogram of microseconds. */
json_t *nd_json_latency(const struct nd_histogram *histogram);

/* The rates and latencies between two readings. */
json_t *nd_json_period(const struct nd_stats *now, const struct nd_stats *then, uint64_t length_ms);

/* Such as "hit" or "stale". */
const char *nd_outcome_text(enum nd_outcome outcome);

/* The answer section as a list of strings, each a record's type and data: "A 192.0.2.1". A long
 * one is cut short, and then ends with "...". The list is empty for NULL. */
json_t *nd_json_answer(const struct nd_answer *answer);

/* What `trace` and the query log both say of a reply. */
json_t *nd_json_event(const struct nd_event *event);

static inline uint16_t nd_question_type(const uint8_t *question)
{
    return nd_get16(question + nd_name_len(question));
}
