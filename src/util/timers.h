/* A set of timers, ordered by when they are due. It is a binary heap of small nodes that are
 * embedded in their owners' structs. It reads no clock: the caller passes in the time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ND_NEVER UINT64_MAX

/* A zeroed timer is not set. */
struct nd_timer {
    uint64_t due_ms : 40;
    uint64_t slot : 24;
};

/* A zeroed struct is an empty set. */
struct nd_timers {
    struct nd_timer **heap; /* from index 1 */
    size_t count, capacity;
};

void nd_timers_deinit(struct nd_timers *timers);

/* Sets a timer, or changes its time. Returns 0 or -ENOMEM. Changing a timer that is already set
 * cannot fail. */
int nd_timers_set(struct nd_timers *timers, struct nd_timer *timer, uint64_t due_ms);

/* Accepts a timer that is not set. */
void nd_timers_cancel(struct nd_timers *timers, struct nd_timer *timer);

/* Call this after a timer, whether set or not, has been copied to a new address, so that the heap
 * points to the copy. */
static inline void nd_timers_note_move(struct nd_timers *timers, struct nd_timer *copy)
{
    if (copy->slot)
        timers->heap[copy->slot] = copy;
}

static inline bool nd_timer_is_set(const struct nd_timer *timer)
{
    return timer->slot != 0;
}

/* When the earliest timer is due, or ND_NEVER. */
static inline uint64_t nd_timers_next_ms(const struct nd_timers *timers)
{
    return timers->count ? timers->heap[1]->due_ms : ND_NEVER;
}

/* Returns the earliest timer if it is due, and otherwise NULL. The timer stays set, so the caller
 * must set it again or cancel it. */
static inline struct nd_timer *nd_timers_due(const struct nd_timers *timers, uint64_t now_ms)
{
    return nd_timers_next_ms(timers) <= now_ms ? timers->heap[1] : NULL;
}
