/* Records the recent replies to each client, within a budget of memory. Equal replies to one client
 * are folded into one row. This code does no I/O, reads no clock, and is not thread-safe. */
#pragma once

#include "history/event.h"
#include "util/hash.h"

/* A row covers at most this long, so that its times and its count stay meaningful. */
#define ND_HISTORY_FOLD_MS (10 * 60 * 1000)

/* A row keeps at most this many bytes of a question and its answer section, which is enough for
 * about 90 IPv4 addresses. */
#define ND_HISTORY_BODY_MAX 1500

/* The longest NAMESPACE/NAME that is kept. Kubernetes allows 63 and 253 bytes for the two parts. */
#define ND_HISTORY_POD_MAX 317

struct nd_history;

/* Where the daemon found a fresh answer that an upstream had given. */
enum nd_source {
    ND_SOURCE_KERNEL,
    ND_SOURCE_CACHE,
    ND_SOURCE_UPSTREAM,
    ND_SOURCES,
};

/* Equal replies to one client. Cache hits and fetched answers share a row, whose outcome is
 * ND_OUTCOME_HIT. A row with any other outcome counts all its replies under ND_SOURCE_CACHE. */
struct nd_history_row {
    struct nd_event event;
    uint32_t counts[ND_SOURCES];
    bool is_cut; /* the answer had more records than the row keeps */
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
        ND_GAP_OLDEST,    /* the oldest rows were dropped to make room */
        ND_GAP_CROWDING,  /* rows were dropped from the client that had the most */
        ND_GAP_UNTALLIED, /* the kernel cache had no room to count these hits by client */
        ND_GAP_CAUSES,
    } cause;
    const union nd_addr *client; /* for ND_GAP_CROWDING, and otherwise NULL */
    const char *pod;             /* or NULL */
    uint64_t replies;
    uint64_t until_ms; /* when the last missing reply was given */
};

/* Returns NULL if memory is short. Nothing is recorded until nd_history_resize sets a budget. */
struct nd_history *nd_history_new(const struct nd_secret *secret);

/* Accepts NULL. */
void nd_history_free(struct nd_history *history);

/* Sets the budget, and keeps the rows that fit in it. A budget of 0 turns recording off and erases
 * everything. Memory is used only as rows fill it. Returns 0, or -ENOMEM with the history
 * unchanged. */
int nd_history_resize(struct nd_history *history, size_t max_bytes, uint64_t now_ms);

void nd_history_add(struct nd_history *history, const struct nd_event *event);

/* Adds a row that another daemon recorded. Later replies are not folded into it. */
void nd_history_restore(struct nd_history *history, const struct nd_history_row *row,
                        uint64_t now_ms);

void nd_history_add_gap(struct nd_history *history, const struct nd_history_gap *gap);

/* Returns when recording began, in this daemon or in a daemon that handed over to it, or ND_NEVER
 * while recording is off. nd_history_extend_back moves that time earlier. */
uint64_t nd_history_began_ms(const struct nd_history *history);
void nd_history_extend_back(struct nd_history *history, uint64_t began_ms);

/* The gap is valid only during the call, which must not change the history. */
typedef void nd_history_gap_fn(void *ctx, const struct nd_history_gap *gap);
void nd_history_each_gap(const struct nd_history *history, nd_history_gap_fn *visit, void *ctx);
