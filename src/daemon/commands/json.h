/* Helpers that several commands share, for reading a JSON request and for building a reply. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "control/control.h"
#include "history/event.h"
#include "stats/stats.h"
#include "wire/name.h"

/* On a bad request, the nd_request functions fail the call with a message and return false. */

/* Checks a request's keys and types against a json_unpack format. */
bool nd_request_read(struct nd_control_call *call, const json_t *request, const char *format, ...);

bool nd_request_name(struct nd_control_call *call, const char *text, struct nd_name *out);

/* Makes a selection from the values of the keys "name" and "zone", each of which may be NULL. If
 * both are NULL, it selects every name. */
bool nd_request_selection(struct nd_control_call *call, const char *name, const char *zone,
                          struct nd_selection *out);

/* Converts microseconds to milliseconds, with three decimals. */
json_t *nd_json_ms(double microseconds);

/* Converts a time of nd_now_ms to Unix time in seconds. The offset is nd_clock_wall_offset_ms. */
json_t *nd_json_time(uint64_t at_ms, int64_t wall_offset_ms);

/* Appends a string to a JSON array. It has the signature of the callbacks in wire/text.h. */
void nd_json_append_string(void *list, const char *text);

/* The count, median and 99th percentile of a histogram of microseconds. */
json_t *nd_json_latency(const struct nd_histogram *histogram);

/* The rates and latencies in the period between two readings of the counters. */
json_t *nd_json_period(const struct nd_stats *now, const struct nd_stats *then, uint64_t length_ms);

/* Returns the name of an outcome in the protocol, such as "hit" or "stale". */
const char *nd_outcome_text(enum nd_outcome outcome);

/* The answer section as a list of strings, each with a record's type and data: "A 192.0.2.1". A
 * long list is cut short, and then ends with "...". The list is empty if `answer` is NULL. */
json_t *nd_json_answer(const struct nd_answer *answer);

/* Describes a reply with the keys that `trace` and the query log have in common. */
json_t *nd_json_event(const struct nd_event *event);

static inline uint16_t nd_question_type(const uint8_t *question)
{
    return nd_get16(question + nd_name_len(question));
}
