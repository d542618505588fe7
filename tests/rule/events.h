/* Simulated time. Events that are due at the same moment happen in the order they were added. */
#pragma once

#include "message.h"
#include "util/macro.h"

struct event {
    uint64_t due_ms;
    void (*happen)(const struct event *event);
    void *target;
    unsigned tag;
    struct response response;
    uint64_t order;
};

/* All zeroes is an empty queue at time 0. */
struct events {
    uint64_t now_ms, added;
    struct event *heap;
    size_t count, capacity;
    bool traced;
};

void events_deinit(struct events *events);
void events_add(struct events *events, struct event event);

/* Returns when the next event is due, or UINT64_MAX if there is no event. */
uint64_t events_next_ms(const struct events *events);
void events_run_next(struct events *events);

/* Prints a line with the time. The arguments are evaluated only in a traced run. */
#define TRACE(events, format, ...)                                                           \
    do {                                                                                     \
        if ((events)->traced)                                                                \
            printf("%7llu " format "\n", (unsigned long long)(events)->now_ms, __VA_ARGS__); \
    } while (0)

/* Returns an array with room for one more than `count` items. Aborts if there is no memory. */
void *make_room(void *items, size_t count, size_t *capacity, size_t item_size);
