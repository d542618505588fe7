/* Finds the clients whose lookups mostly fail, for `status`, in fixed memory. All zeroes is empty.
 *
 * A lookup that succeeds can still get NXDOMAIN for each suffix of its search list: three in a pod,
 * and a few more where the node has suffixes of its own. So NXDOMAIN counts against a client only
 * once it leaves hardly any other replies. NOERROR is a success, with records or without. */
#pragma once

#include "history/event.h"

#define ND_FAILING_ROWS 512
#define ND_FAILING_PERIODS 3 /* of 5 s, of which the latest is under way */

struct nd_failing_counts {
    uint64_t replies, nxdomain, errors;
};

struct nd_failing {
    struct nd_failing_row {
        struct in6_addr client;
        uint64_t period;                                     /* the latest with a reply */
        struct nd_failing_counts counts[ND_FAILING_PERIODS]; /* that period's first */
    } rows[ND_FAILING_ROWS];

    /* For each row. They are apart, so that successes do not touch their memory. */
    struct nd_failing_example {
        struct nd_name name;
        int64_t lead; /* its failures, less those of other names, since it was chosen */
    } examples[ND_FAILING_ROWS];
};

struct nd_failing_client {
    union nd_addr addr;
    struct nd_failing_counts counts; /* of the last 10 to 15 s */
    const uint8_t *example;          /* a name that failed lately; borrowed */
};

void nd_failing_note(struct nd_failing *table, const struct nd_event *event);

/* Fills `out` with the failing clients, those with the most failures first, and returns how many.
 * Without `blames_errors`, only NXDOMAIN counts as a failure. */
size_t nd_failing_worst(const struct nd_failing *table, uint64_t now_ms, bool blames_errors,
                        struct nd_failing_client *out, size_t most);
