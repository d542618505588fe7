#include "util/timers.h"

#include <errno.h>
#include <stdlib.h>

#define MAX_SLOTS (1U << 24)

static void place(struct nd_timers *timers, struct nd_timer *timer, size_t slot)
{
    timers->heap[slot] = timer;
    timer->slot = slot;
}

/* Puts a timer at its place in the heap, by sifting up or down from `slot`, which is treated as
 * empty. */
static void settle(struct nd_timers *timers, struct nd_timer *timer, size_t slot)
{
    struct nd_timer **heap = timers->heap;

    for (; slot > 1 && timer->due_ms < heap[slot / 2]->due_ms; slot /= 2)
        place(timers, heap[slot / 2], slot);

    for (size_t child; (child = slot * 2) <= timers->count; slot = child) {
        if (child < timers->count && heap[child + 1]->due_ms < heap[child]->due_ms)
            child++;
        if (timer->due_ms <= heap[child]->due_ms)
            break;
        place(timers, heap[child], slot);
    }
    place(timers, timer, slot);
}

static int grow(struct nd_timers *timers)
{
    size_t capacity = timers->capacity ? timers->capacity * 2 : 64;
    if (capacity > MAX_SLOTS)
        return -ENOMEM;

    struct nd_timer **heap = reallocarray(timers->heap, capacity, sizeof(void *));
    if (!heap)
        return -ENOMEM;
    timers->heap = heap;
    timers->capacity = capacity;
    return 0;
}

void nd_timers_deinit(struct nd_timers *timers)
{
    free(timers->heap);
    *timers = (struct nd_timers){ 0 };
}

int nd_timers_set(struct nd_timers *timers, struct nd_timer *timer, uint64_t due_ms)
{
    if (!timer->slot) {
        if (timers->count + 1 >= timers->capacity && grow(timers) < 0)
            return -ENOMEM;
        timer->slot = ++timers->count;
    }
    timer->due_ms = due_ms;
    settle(timers, timer, timer->slot);
    return 0;
}

void nd_timers_cancel(struct nd_timers *timers, struct nd_timer *timer)
{
    if (!timer->slot)
        return;

    struct nd_timer *last = timers->heap[timers->count--];
    if (last != timer)
        settle(timers, last, timer->slot);
    timer->slot = 0;
}
