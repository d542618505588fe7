/* Stores the values of settings by where they were given (the flags, the files, a zone section or
 * the defaults), and finds the values that take effect. Functions that return int give 0, -ENOMEM,
 * or -EINVAL with config->error set. */
#pragma once

#include <stdatomic.h>

#include "config/value.h"

/* The settings that were given in one place. A zeroed scope is empty. */
struct nd_scope {
    struct nd_values of[ND_SETTING_COUNT];
};

struct nd_zone_section {
    struct nd_name zone;
    struct nd_place at;
    struct nd_scope scope;
};

/* All the scopes of a load. They never change after loading, so several configs can share them. */
struct nd_scopes {
    struct nd_scope flags, file, defaults; /* the first that has a setting wins */
    struct nd_zone_section *sections;
    size_t section_count;
    char **files; /* the file names that each nd_place points to */
    size_t file_count;
    atomic_uint extra_owners; /* owners besides the first */
};

/* Appends a copy of the value. */
int nd_values_add(struct nd_values *values, const struct nd_value *value);

/* Appends a copy of the text. Returns the copy, or NULL if memory runs out. */
const char *nd_strings_add(char ***strings, size_t *count, const char *text);
void nd_strings_free(char **strings, size_t count);

/* Parses the text. If the setting is a list, the value is appended to it. Otherwise it replaces the
 * earlier value. */
int nd_scope_add(struct nd_scope *scope, enum nd_setting_id id, const char *text,
                 struct nd_place at, struct nd_config *config);
int nd_scope_add_default(struct nd_scope *scope, enum nd_setting_id id, struct nd_place at,
                         struct nd_config *config);
void nd_scope_clear(struct nd_scope *scope, enum nd_setting_id id);
void nd_scope_deinit(struct nd_scope *scope);

/* Creates config->settings, with only the defaults in it. */
int nd_scopes_create(struct nd_config *config);

/* Frees the scopes once every owner has called this. Accepts NULL. */
void nd_scopes_release(struct nd_scopes *scopes);

/* Returns the values that take effect at the top level, outside any zone section. */
const struct nd_values *nd_scopes_get(const struct nd_scopes *scopes, enum nd_setting_id id);

/* Returns the text of a setting that holds one path or name, or NULL if it is not set. */
const char *nd_scopes_text(const struct nd_scopes *scopes, enum nd_setting_id id);

bool nd_scopes_is_default(const struct nd_scopes *scopes, enum nd_setting_id id);

/* Returns NULL if the zone has no section. */
struct nd_zone_section *nd_scopes_section(const struct nd_scopes *scopes,
                                          const struct nd_name *zone);
