/* Decides how many refreshes and guesses a zone may make. Each is paid for with a cache hit, so the
 * zone sends no more queries than its clients do. Together they keep to `refresh-rate`. The refresh
 * of an entry with few hits is called speculative, and such refreshes slow down while the upstream
 * loses or delays queries. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A token bucket that holds at most one second's worth of tokens. */
struct nd_bucket {
    uint64_t thousandths, filled_ms;
};

/* All zeroes at first. */
struct nd_budget {
    int32_t saved_hits; /* negative while guesses are unpaid */
    struct nd_bucket all, speculative;

    uint32_t overdue_ppm; /* the share of recent first sends that had no reply in time */
    uint32_t slowed_rate; /* the rate of speculative refreshes that was set at slowed_ms */
    uint64_t slowed_ms;   /* 0 if they have never been slowed */
};

enum nd_refresh_verdict {
    ND_REFRESH_GRANTED,
    ND_REFRESH_UNPAID,
    ND_REFRESH_DEFERRED,
};

/* Asks for one refresh. `hits` is the entry's count since its last refresh, which is added to the
 * zone's saved hits if the refresh is granted. `urgency` runs up to ND_ENTRY_MAX_HITS; when tokens
 * are scarce, the more urgent refreshes get them. */
enum nd_refresh_verdict nd_budget_take(struct nd_budget *budget, uint32_t rate, unsigned hits,
                                       unsigned urgency, uint64_t now_ms);

/* Returns whether a question may be fetched before any client has asked it. A guess spends a saved
 * hit, or else borrows from a small allowance until the client's query pays the hit back. */
bool nd_budget_take_guess(struct nd_budget *budget, uint32_t rate, uint64_t now_ms);

/* Adds to the saved hits. It is for queries that caused no fetch and are not counted in an entry's
 * `hits`. */
void nd_budget_save(struct nd_budget *budget, unsigned hits);

/* Removes one saved hit, or returns false if there is none. */
bool nd_budget_withdraw(struct nd_budget *budget);

void nd_budget_note_first_send(struct nd_budget *budget);

/* Records that a first send to a server that is up has had no reply in time. */
void nd_budget_note_overdue(struct nd_budget *budget, uint32_t rate, uint64_t now_ms);
