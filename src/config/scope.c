#include "config/scope.h"

#include <errno.h>
#include <string.h>

void nd_scope_clear(struct nd_scope *scope, enum nd_setting_id id)
{
    struct nd_values *values = &scope->of[id];
    if (nd_settings[id].kind >= ND_KIND_PATH)
        for (size_t i = 0; i < values->count; i++)
            free(values->items[i].text);
    free(values->items);
    *values = (struct nd_values){ 0 };
}

int nd_scope_add(struct nd_scope *scope, enum nd_setting_id id, const char *text,
                 struct nd_place at, struct nd_config_error *error)
{
    const struct nd_setting *setting = &nd_settings[id];
    struct nd_values *values = &scope->of[id];

    if (!setting->list_max)
        nd_scope_clear(scope, id);
    else if (values->count == setting->list_max)
        return nd_config_fail(error, at, "too many values (at most %zu)", setting->list_max);

    /* The array doubles, so it is full whenever the count is 0 or a power of two. */
    if ((values->count & (values->count - 1)) == 0) {
        struct nd_value *items =
            reallocarray(values->items, ND_MAX(values->count * 2, 1), sizeof(*items));
        if (!items)
            return -ENOMEM;
        values->items = items;
    }

    int ret = nd_value_parse(setting, text, at, &values->items[values->count], error);
    if (ret == 0)
        values->count++;
    return ret;
}

int nd_scope_add_default(struct nd_scope *scope, enum nd_setting_id id, struct nd_place at,
                         struct nd_config_error *error)
{
    char *words = strdup(nd_settings[id].fallback), *rest = words;
    int ret = words ? 0 : -ENOMEM;
    while (ret == 0 && rest && *rest)
        ret = nd_scope_add(scope, id, strsep(&rest, " "), at, error);
    free(words);
    return ret;
}

int nd_scope_add_defaults(struct nd_scope *scope, struct nd_config_error *error)
{
    int ret = 0;
    for (int id = 0; id < ND_SETTING_COUNT && ret == 0; id++)
        ret = nd_scope_add_default(scope, id, (struct nd_place){ .setting = nd_settings[id].name },
                                   error);
    return ret;
}

void nd_scope_deinit(struct nd_scope *scope)
{
    for (int id = 0; id < ND_SETTING_COUNT; id++)
        nd_scope_clear(scope, id);
}

void nd_scopes_deinit(struct nd_scopes *scopes)
{
    nd_scope_deinit(&scopes->flags);
    nd_scope_deinit(&scopes->file);
    nd_scope_deinit(&scopes->defaults);
    for (size_t i = 0; i < scopes->section_count; i++)
        nd_scope_deinit(&scopes->sections[i].scope);
    free(scopes->sections);
}

const struct nd_values *nd_scopes_get(const struct nd_scopes *scopes, enum nd_setting_id id)
{
    if (scopes->flags.of[id].count)
        return &scopes->flags.of[id];
    return scopes->file.of[id].count ? &scopes->file.of[id] : &scopes->defaults.of[id];
}

bool nd_scopes_is_default(const struct nd_scopes *scopes, enum nd_setting_id id)
{
    return nd_scopes_get(scopes, id) == &scopes->defaults.of[id];
}

const struct nd_zone_section *nd_scopes_section(const struct nd_scopes *scopes,
                                                const struct nd_name *zone)
{
    for (size_t i = 0; i < scopes->section_count; i++)
        if (nd_name_equal(scopes->sections[i].zone.wire, zone->wire))
            return &scopes->sections[i];
    return NULL;
}

int nd_scopes_open_section(struct nd_scopes *scopes, const struct nd_name *zone, struct nd_place at,
                           struct nd_zone_section **out, struct nd_config_error *error)
{
    *out = (struct nd_zone_section *)nd_scopes_section(scopes, zone);
    if (*out)
        return 0;

    /* One more than the limit, for the root. */
    if (scopes->section_count > ND_CONFIG_MAX_ZONES)
        return nd_config_fail(error, at, "too many zones (at most %d)", ND_CONFIG_MAX_ZONES);

    struct nd_zone_section *all =
        reallocarray(scopes->sections, scopes->section_count + 1, sizeof(*all));
    if (!all)
        return -ENOMEM;
    scopes->sections = all;
    *out = &all[scopes->section_count++];
    **out = (struct nd_zone_section){ .zone = *zone, .at = at };
    return 0;
}
