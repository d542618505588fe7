/* The settings in force, one value at a time, in the order of a neardns.conf that would give them.
 * Each zone's servers stand in its section, wherever they were named. */
#pragma once

#include "config/value.h"

enum nd_value_source {
    ND_SOURCE_DEFAULT,
    ND_SOURCE_FLAG,
    ND_SOURCE_FILE,
    ND_SOURCE_ENCLOSING_ZONE,
};

struct nd_in_force {
    const struct nd_name *zone; /* NULL at the top level */
    const struct nd_setting *setting;
    size_t index;          /* in its list */
    bool is_empty;         /* the setting has no value */
    struct nd_value value; /* its text and its place are borrowed from the config */
    enum nd_value_source source;

    /* It follows from something else, such as resolv.conf, and would stop doing so if it were
     * written in the file. */
    bool is_implied;
};

/* All zeroes is the start. */
struct nd_in_force_cursor {
    size_t section; /* 0 for the top level, and then each zone */
    int id;
    size_t index;
};

/* Returns false at the end. */
bool nd_in_force_next(const struct nd_config *config, struct nd_in_force_cursor *cursor,
                      struct nd_in_force *out);

/* Puts text in quotes, so that neardns.conf gives it back as it is. The result is printable ASCII,
 * and the caller frees it. May return NULL. */
char *nd_config_quote(const char *text);

/* The value as neardns.conf has it, in printable ASCII. The caller frees it. May return NULL. */
char *nd_in_force_text(const struct nd_in_force *item);
