/* Reads values from the daemon's JSON replies, and turns them into text for people. A missing key
 * is never an error, because the daemon may be of another version. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* For a value that is missing or null, these return "-", 0 and false. */
const char *nd_ctl_string(const json_t *object, const char *key);
double nd_ctl_number(const json_t *object, const char *key);
bool nd_ctl_is_true(const json_t *object, const char *key);
bool nd_ctl_has(const json_t *object, const char *key);
bool nd_ctl_equals(const json_t *object, const char *key, const char *text);

struct nd_ctl_text {
    char s[40];
};

struct nd_ctl_text nd_ctl_count(uint64_t value);      /* 1,234,567 */
struct nd_ctl_text nd_ctl_entries(uint64_t count);    /* 1 entry, 1,000 entries */
struct nd_ctl_text nd_ctl_bytes(uint64_t bytes);      /* 512 B, 1.5 MiB */
struct nd_ctl_text nd_ctl_duration(uint64_t seconds); /* 42s, 3m 5s, 2d 7h */
struct nd_ctl_text nd_ctl_date(time_t when);          /* 2027-01-04, in local time */
struct nd_ctl_text nd_ctl_clock(time_t when);         /* 03:14:07, in local time */

/* Returns text such as 0.02 ms, 20.4 ms or 1,800 ms, or "-" for a missing value. The unit is always
 * the same, so that the figures in a column are easy to compare. */
struct nd_ctl_text nd_ctl_ms(const json_t *object, const char *key);

struct nd_ctl_client_text {
    char s[400];
};

/* Returns the object's "client", followed by its "pod" if the pod is known. */
struct nd_ctl_client_text nd_ctl_client(const json_t *object);

/* Prints up to `most` records of the object's "answer", with commas between them, and "..." if
 * there are more. Returns how many records it printed. */
size_t nd_ctl_print_answer(const json_t *object, size_t most);
