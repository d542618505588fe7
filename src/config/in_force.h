/* Lists the settings that are in force, one value at a time, in the order of an equivalent
 * neardns.conf. Each zone's servers are listed in that zone's section, wherever they were named. */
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
    size_t index;          /* the value's position in the setting's list */
    bool is_empty;         /* the setting has no value */
    struct nd_value value; /* its text and its place are borrowed from the config */
    enum nd_value_source source;

    /* The value is derived from something else, such as resolv.conf. Writing it in neardns.conf
     * would fix it, so that it no longer followed its source. */
    bool is_implied;
};

/* A position in the list. A zeroed cursor is at the start. */
struct nd_in_force_cursor {
    size_t section; /* 0 for the top level, or 1 + the index of a zone */
    int id;
    size_t index;
};

/* Fills *out with the next value. Returns false at the end of the list. */
bool nd_in_force_next(const struct nd_config *config, struct nd_in_force_cursor *cursor,
                      struct nd_in_force *out);

/* Quotes and escapes text so that the parser of neardns.conf reads it back unchanged. The result is
 * printable ASCII, and the caller frees it. Returns NULL if memory runs out. */
char *nd_config_quote(const char *text);

/* Returns the value as it would be written in neardns.conf, in printable ASCII. The caller frees
 * it. Returns NULL if memory runs out. */
char *nd_in_force_text(const struct nd_in_force *item);
