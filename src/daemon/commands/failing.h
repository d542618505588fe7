/* Finds the clients whose lookups mostly fail, for `status`, in fixed memory. A table of all zeroes
 * is empty.
 *
 * Even a lookup that succeeds can get NXDOMAIN for each suffix of its search list: three times in a
 * pod, and a few more if the node has suffixes of its own. So a client counts as failing only when
 * nearly all of its replies are failures. NOERROR is a success, with or without records. */
#pragma once

#include "history/event.h"

#define ND_FAILING_ROWS 512
#define ND_FAILING_PERIODS 3 /* each lasts 5 s, and the latest is still under way */

struct nd_failing_counts {
    uint64_t replies, nxdomain, errors;
};

struct nd_failing {
    struct nd_failing_row {
        struct in6_addr client;
        uint64_t period;                                     /* the latest period with a reply */
        struct nd_failing_counts counts[ND_FAILING_PERIODS]; /* newest first, from `period` */
    } rows[ND_FAILING_ROWS];

    /* A name that failed, for each row. The names are kept outside the rows so that counting a
     * success touches less memory. */
    struct nd_failing_example {
        struct nd_name name;
        int64_t lead; /* its failures minus those of other names, since it was chosen */
    } examples[ND_FAILING_ROWS];
};

struct nd_failing_client {
    union nd_addr addr;
    struct nd_failing_counts counts; /* of the last 10 to 15 s */
    const uint8_t *example;          /* a name that failed lately; borrowed */
};

void nd_failing_note(struct nd_failing *table, const struct nd_event *event);

/* Fills `out` with the failing clients, those with the most failures first, and returns how many it
 * filled. If `blames_errors` is false, only NXDOMAIN counts as a failure, and errors such as
 * SERVFAIL do not. */
size_t nd_failing_worst(const struct nd_failing *table, uint64_t now_ms, bool blames_errors,
                        struct nd_failing_client *out, size_t most);
