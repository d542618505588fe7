/* A table that maps names to values, and finds the longest suffix of a name that it holds. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "wire/name.h"

struct nd_suffix {
    struct nd_name name; /* padded with zeroes */
    void *value;
};

struct nd_suffixes {
    struct nd_suffix *rows;
    size_t count;
};

/* Makes room for that many rows; free `rows` afterwards. Returns 0 or -ENOMEM. */
int nd_suffixes_init(struct nd_suffixes *table, size_t capacity);

/* Call nd_suffixes_sort after the last row is added, and before any search. */
void nd_suffixes_add(struct nd_suffixes *table, const uint8_t *name, void *value);
void nd_suffixes_sort(struct nd_suffixes *table);

/* Returns the value of the longest suffix, or NULL. */
void *nd_suffixes_find(const struct nd_suffixes *table, const uint8_t *name);
