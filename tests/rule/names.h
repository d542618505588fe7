/* The names of a world, numbered in the order in which they were added. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define FOREVER UINT64_MAX

enum {
    NAMES = 1600,
    NAME_SIZE = 64,

    /* Stands for every name that is not in the table, such as a probe's. It never exists. */
    NAME_FOREIGN = NAMES,
    NAME_NONE = -1,
};

/* When a name exists. All zeroes means that it never does. */
struct life {
    uint64_t from_ms, until_ms;
};

struct name {
    char text[NAME_SIZE]; /* with its last dot */
    struct life life;
    bool empty; /* the name exists without addresses, as a namespace's name does */
};

/* All zeroes is an empty table. */
struct names {
    unsigned count;
    struct name all[NAMES + 1];
    uint16_t slots[4096]; /* a hash table of indexes into `all`, plus 1; 0 is a free slot */
};

/* Adds the name unless it is in the table already, and returns its number. */
__attribute__((format(printf, 2, 3))) int names_add(struct names *names, const char *format, ...);

/* Returns NAME_FOREIGN if the name was never added. */
int names_find(const struct names *names, const char *text);
const char *names_text(const struct names *names, int name);

static inline bool life_includes(struct life life, uint64_t at_ms)
{
    return life.from_ms <= at_ms && at_ms < life.until_ms;
}

/* Returns when the name was last created or deleted before `at_ms`, or 0 if it never was. */
static inline uint64_t life_changed_ms(struct life life, uint64_t at_ms)
{
    if (life.until_ms <= at_ms)
        return life.until_ms;
    return life.from_ms <= at_ms ? life.from_ms : 0;
}
