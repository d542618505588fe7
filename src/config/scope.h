/* What was said where, and which of it counts. Functions return 0, -ENOMEM, or -EINVAL with
 * config->error set. */
#pragma once

#include <stdatomic.h>

#include "config/value.h"

/* The settings given in one place. All zeroes is empty. */
struct nd_scope {
    struct nd_values of[ND_SETTING_COUNT];
};

struct nd_zone_section {
    struct nd_name zone;
    struct nd_place at;
    struct nd_scope scope;
};

/* Once it is filled, it is only read. */
struct nd_scopes {
    struct nd_scope flags, file, defaults; /* the first that has a setting wins */
    struct nd_zone_section *sections;
    size_t section_count;
    char **files; /* the names that places point to */
    size_t file_count;
    atomic_uint extra_owners; /* owners besides the first */
};

/* Appends a copy of the value, or of the text. The latter returns the copy, or NULL. */
int nd_values_add(struct nd_values *values, const struct nd_value *value);
const char *nd_strings_add(char ***strings, size_t *count, const char *text);
void nd_strings_free(char **strings, size_t count);

/* Appends to a list, or replaces a single value. */
int nd_scope_add(struct nd_scope *scope, enum nd_setting_id id, const char *text,
                 struct nd_place at, struct nd_config *config);
int nd_scope_add_default(struct nd_scope *scope, enum nd_setting_id id, struct nd_place at,
                         struct nd_config *config);
void nd_scope_clear(struct nd_scope *scope, enum nd_setting_id id);
void nd_scope_deinit(struct nd_scope *scope);

/* Makes config->settings, which holds only the defaults. */
int nd_scopes_create(struct nd_config *config);

/* Frees it once every owner has called this. Accepts NULL. */
void nd_scopes_release(struct nd_scopes *scopes);

/* The values that count outside any section. */
const struct nd_values *nd_scopes_get(const struct nd_scopes *scopes, enum nd_setting_id id);

/* Of a single path or name. Returns NULL if it is not set. */
const char *nd_scopes_text(const struct nd_scopes *scopes, enum nd_setting_id id);

bool nd_scopes_is_default(const struct nd_scopes *scopes, enum nd_setting_id id);

/* Returns NULL if the zone has no section. */
struct nd_zone_section *nd_scopes_section(const struct nd_scopes *scopes,
                                          const struct nd_name *zone);
