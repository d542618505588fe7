/* A record of what clients were told lately, within a byte budget. Equal replies to one client are
 * folded into one row. No I/O and no clock; not thread-safe. */
#pragma once

#include "history/event.h"
#include "util/hash.h"

/* A row folds the replies of at most this long, so that its times and its count stay meaningful. */
#define ND_HISTORY_FOLD_MS (10 * 60 * 1000)

/* The bytes of a question and its answer section that a row keeps: about 90 IPv4 addresses. */
#define ND_HISTORY_BODY_MAX 1500

/* A longer pod name is cut off. Kubernetes allows 63 bytes for the namespace and 253 for the pod.
 */
#define ND_HISTORY_POD_MAX 317

struct nd_history;

/* Where a fresh answer from an upstream was found. */
enum nd_source {
    ND_SOURCE_KERNEL,
    ND_SOURCE_CACHE,
    ND_SOURCE_UPSTREAM,
    ND_SOURCES,
};

/* Equal replies to one client. Hits and fetched answers share a row, whose outcome is a hit. The
 * counts of a row with any other outcome are all under ND_SOURCE_CACHE. */
struct nd_history_row {
    struct nd_event event;
    uint32_t counts[ND_SOURCES];
    bool is_cut; /* the answer had more records */
};

static inline struct nd_history_row nd_history_row_of(const struct nd_event *event)
{
    struct nd_history_row row = { .event = *event };
    bool was_fetched = event->outcome == ND_OUTCOME_FETCHED;
    row.event.outcome = was_fetched ? ND_OUTCOME_HIT : event->outcome;
    row.counts[event->by_kernel ? ND_SOURCE_KERNEL
               : was_fetched    ? ND_SOURCE_UPSTREAM
                                : ND_SOURCE_CACHE] = event->count;
    return row;
}

/* Replies that the history no longer has, or never had. */
struct nd_history_gap {
    enum nd_gap_cause {
        ND_GAP_OLDEST,    /* rows that had to make room */
        ND_GAP_CROWDING,  /* the same, but taken from one client because it had the most */
        ND_GAP_UNTALLIED, /* hits that the kernel could not tell by client */
        ND_GAP_CAUSES,
    } cause;
    const union nd_addr *client; /* for ND_GAP_CROWDING, and otherwise NULL */
    const char *pod;             /* or NULL */
    uint64_t replies;
    uint64_t until_ms; /* when the last of them was given */
};

/* The history records nothing until it is given a budget. Returns NULL without memory. */
struct nd_history *nd_history_new(const struct nd_secret *secret);

/* Accepts NULL. */
void nd_history_free(struct nd_history *history);

/* Keeps what fits the new budget. 0 turns recording off, and forgets everything. Memory is touched
 * only as it is filled. Returns 0, or -ENOMEM with no change. */
int nd_history_resize(struct nd_history *history, size_t max_bytes, uint64_t now_ms);

void nd_history_add(struct nd_history *history, const struct nd_event *event);

/* Adds a row that another daemon recorded. Later replies are not folded into it. */
void nd_history_restore(struct nd_history *history, const struct nd_history_row *row,
                        uint64_t now_ms);

void nd_history_add_gap(struct nd_history *history, const struct nd_history_gap *gap);

/* When recording began, here or in a daemon that handed over; ND_NEVER while it is off. */
uint64_t nd_history_began_ms(const struct nd_history *history);
void nd_history_extend_back(struct nd_history *history, uint64_t began_ms);

/* The gap is borrowed, and the history must not be changed meanwhile. */
typedef void nd_history_gap_fn(void *ctx, const struct nd_history_gap *gap);
void nd_history_each_gap(const struct nd_history *history, nd_history_gap_fn *visit, void *ctx);
