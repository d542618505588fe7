#include "config/scope.h"

#include <errno.h>
#include <string.h>

int nd_values_add(struct nd_values *values, const struct nd_value *value)
{
    /* The array doubles, so it is full whenever the count is 0 or a power of two. */
    if ((values->count & (values->count - 1)) == 0) {
        struct nd_value *items =
            reallocarray(values->items, ND_MAX(values->count * 2, 1), sizeof(*items));
        if (!items)
            return -ENOMEM;
        values->items = items;
    }
    values->items[values->count++] = *value;
    return 0;
}

const char *nd_strings_add(char ***strings, size_t *count, const char *text)
{
    char **all = reallocarray(*strings, *count + 1, sizeof(char *));
    if (!all)
        return NULL;
    *strings = all;
    all[*count] = strdup(text);
    return all[*count] ? all[(*count)++] : NULL;
}

void nd_strings_free(char **strings, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(strings[i]);
    free(strings);
}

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
                 struct nd_place at, struct nd_config *config)
{
    const struct nd_setting *setting = &nd_settings[id];
    struct nd_values *values = &scope->of[id];

    if (!setting->list_max)
        nd_scope_clear(scope, id);
    else if (values->count == setting->list_max)
        return nd_config_fail(config, at, "too many values (at most %zu)", setting->list_max);

    if (nd_values_add(values, &(struct nd_value){ 0 }) < 0)
        return -ENOMEM;
    return nd_value_parse(setting, text, at, &values->items[values->count - 1], config);
}

int nd_scope_add_default(struct nd_scope *scope, enum nd_setting_id id, struct nd_place at,
                         struct nd_config *config)
{
    int ret = 0;
    const char *rest = nd_settings[id].default_text ?: "";
    char word[64];
    for (int len; ret == 0 && sscanf(rest, "%63s%n", word, &len) == 1; rest += len)
        ret = nd_scope_add(scope, id, word, at, config);
    return ret;
}

int nd_scopes_create(struct nd_config *config)
{
    config->settings = calloc(1, sizeof(*config->settings));
    int ret = config->settings ? 0 : -ENOMEM;
    for (int id = 0; id < ND_SETTING_COUNT && ret == 0; id++)
        ret = nd_scope_add_default(&config->settings->defaults, id,
                                   (struct nd_place){ .setting = nd_settings[id].name }, config);
    return ret;
}

void nd_scope_deinit(struct nd_scope *scope)
{
    for (int id = 0; id < ND_SETTING_COUNT; id++)
        nd_scope_clear(scope, id);
}

void nd_scopes_release(struct nd_scopes *scopes)
{
    if (!scopes || scopes->extra_owners-- > 0)
        return;
    nd_scope_deinit(&scopes->flags);
    nd_scope_deinit(&scopes->file);
    nd_scope_deinit(&scopes->defaults);
    for (size_t i = 0; i < scopes->section_count; i++)
        nd_scope_deinit(&scopes->sections[i].scope);
    free(scopes->sections);
    nd_strings_free(scopes->files, scopes->file_count);
    free(scopes);
}

const struct nd_values *nd_scopes_get(const struct nd_scopes *scopes, enum nd_setting_id id)
{
    if (scopes->flags.of[id].count)
        return &scopes->flags.of[id];
    return scopes->file.of[id].count ? &scopes->file.of[id] : &scopes->defaults.of[id];
}

const char *nd_scopes_text(const struct nd_scopes *scopes, enum nd_setting_id id)
{
    const struct nd_values *values = nd_scopes_get(scopes, id);
    return values->count ? values->items->text : NULL;
}

bool nd_scopes_is_default(const struct nd_scopes *scopes, enum nd_setting_id id)
{
    return nd_scopes_get(scopes, id) == &scopes->defaults.of[id];
}

struct nd_zone_section *nd_scopes_section(const struct nd_scopes *scopes,
                                          const struct nd_name *zone)
{
    for (size_t i = 0; i < scopes->section_count; i++)
        if (nd_name_equal(scopes->sections[i].zone.wire, zone->wire))
            return &scopes->sections[i];
    return NULL;
}
