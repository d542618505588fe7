/* Operations on domain names in wire form. A name must be uncompressed, already checked, and in
 * lower case. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "wire/dns.h"

/* A zeroed struct is the root name. */
struct nd_name {
    uint8_t wire[ND_NAME_MAX];
};

/* Returned by value, so that `nd_name_text(n).s` can be an argument. */
struct nd_name_text {
    char s[ND_NAME_MAX * 4 + 1];
};

static inline uint8_t nd_lower(uint8_t byte)
{
    return byte + ((uint8_t)(byte - 'A') < 26 ? 'a' - 'A' : 0);
}

/* The length in bytes, including the root's zero byte. */
size_t nd_name_len(const uint8_t *name);

/* The number of labels, not counting the root. */
size_t nd_name_labels(const uint8_t *name);

/* Returns the name without its first `labels` labels. The name must have at least that many. */
const uint8_t *nd_name_skip(const uint8_t *name, size_t labels);

/* Puts `len` bytes of whole labels before a suffix. Returns false if the name would be too long. */
bool nd_name_join(const uint8_t *labels, size_t len, const uint8_t *suffix, struct nd_name *out);

void nd_name_set(struct nd_name *to, const uint8_t *name);

bool nd_name_equal(const uint8_t *a, const uint8_t *b);

/* Whether name is zone, or lies below it. */
bool nd_name_within(const uint8_t *name, const uint8_t *zone);

/* Selects either a single name, or a name and all the names below it. */
struct nd_selection {
    struct nd_name name;
    bool with_subtree;
};

static inline bool nd_selection_has(const struct nd_selection *selection, const uint8_t *name)
{
    return selection->with_subtree ? nd_name_within(name, selection->name.wire)
                                   : nd_name_equal(name, selection->name.wire);
}

/* Parses a name in zone-file syntax, with or without the final dot. Returns 0 or -EINVAL. It
 * allocates memory, so it is not for the packet path. */
int nd_name_parse(const char *text, struct nd_name *out);

/* Zone-file syntax in printable ASCII, with the final dot. */
struct nd_name_text nd_name_text(const uint8_t *name);
