/* What was said where, and which of it counts. Functions return 0, -ENOMEM, or -EINVAL with *error
 * filled in. */
#pragma once

#include "config/value.h"

struct nd_values {
    struct nd_value *items;
    size_t count;
};

/* The settings given in one place. All zeroes is empty. */
struct nd_scope {
    struct nd_values of[ND_SETTING_COUNT];
};

struct nd_zone_section {
    struct nd_name zone;
    struct nd_place at;
    struct nd_scope scope;
};

/* All zeroes is empty. Places borrow their file's name from the caller. */
struct nd_scopes {
    struct nd_scope flags, file, defaults; /* the first that has a setting wins */
    struct nd_zone_section *sections;
    size_t section_count;
};

/* Appends to a list, or replaces a single value. */
int nd_scope_add(struct nd_scope *scope, enum nd_setting_id id, const char *text,
                 struct nd_place at, struct nd_config_error *error);

/* Of one setting, and of all. */
int nd_scope_add_default(struct nd_scope *scope, enum nd_setting_id id, struct nd_place at,
                         struct nd_config_error *error);
int nd_scope_add_defaults(struct nd_scope *scope, struct nd_config_error *error);

void nd_scope_clear(struct nd_scope *scope, enum nd_setting_id id);
void nd_scope_deinit(struct nd_scope *scope);
void nd_scopes_deinit(struct nd_scopes *scopes);

/* The values that count outside any section. */
const struct nd_values *nd_scopes_get(const struct nd_scopes *scopes, enum nd_setting_id id);

bool nd_scopes_is_default(const struct nd_scopes *scopes, enum nd_setting_id id);

/* Returns NULL if the zone has no section. */
const struct nd_zone_section *nd_scopes_section(const struct nd_scopes *scopes,
                                                const struct nd_name *zone);

/* Finds the zone's section, or adds an empty one. It is borrowed until the next is added. */
int nd_scopes_open_section(struct nd_scopes *scopes, const struct nd_name *zone, struct nd_place at,
                           struct nd_zone_section **out, struct nd_config_error *error);
