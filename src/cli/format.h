/* A reply's values as text for people. What a reply lacks is never an error, as the daemon may be
 * of another version. */
#pragma once

#include <jansson.h>
#include <stdint.h>
#include <time.h>

struct nd_ctl_text {
    char s[40];
};

/* These give "-" and 0 for what is missing or null. */
const char *nd_ctl_string(const json_t *object, const char *key);
double nd_ctl_number(const json_t *object, const char *key);

struct nd_ctl_text nd_ctl_count(uint64_t value);      /* 1,234,567 */
struct nd_ctl_text nd_ctl_entries(uint64_t count);    /* 1 entry, 1,000 entries */
struct nd_ctl_text nd_ctl_bytes(uint64_t bytes);      /* 512 B, 1.5 MiB */
struct nd_ctl_text nd_ctl_duration(uint64_t seconds); /* 42s, 3m 5s, 2d 7h */
struct nd_ctl_text nd_ctl_clock(time_t when);         /* 03:14:07, in local time */

/* 0.02 ms, 20.4 ms, 1,800 ms, or "-". One unit, so that a column compares at a glance. */
struct nd_ctl_text nd_ctl_ms(const json_t *object, const char *key);

/* The "client" of an object, with its "pod" after it if that is known. */
struct nd_ctl_client_text {
    char s[400];
};
struct nd_ctl_client_text nd_ctl_client(const json_t *object);
