#include "config/in_force.h"

#include <string.h>

#include "config/build.h"

static void take_value(struct nd_in_force *item, const struct nd_value *value)
{
    item->value = *value;
    item->source = value->at.file ? ND_SOURCE_FILE : ND_SOURCE_FLAG;
}

/* Each of the next three functions fills in the value at item->index, and returns false if the
 * setting has no value at that index. */

static bool find_at_top_level(const struct nd_config *config, int id, struct nd_in_force *item)
{
    const struct nd_values *values = nd_scopes_get(config->settings, id);
    if (id == ND_SET_UPSTREAM || id == ND_SET_FORWARD || item->index >= ND_MAX(values->count, 1))
        return false;

    if (values->count)
        take_value(item, &values->items[item->index]);
    item->is_empty = !values->count || nd_value_is_empty(item->setting, &item->value);
    if (nd_scopes_is_default(config->settings, id)) {
        item->source = ND_SOURCE_DEFAULT;
        item->is_implied = item->setting->default_gives_way;
    }
    return true;
}

static bool find_server(const struct nd_config *config, const struct nd_zone_options *zone,
                        struct nd_in_force *item)
{
    if (item->index >= ND_MAX(zone->server_count, 1))
        return false;

    bool is_given;
    const struct nd_value *first = nd_zones_first_named(config, zone, &is_given);
    if (first)
        take_value(item, first);
    else if (zone != config->zones)
        item->source = ND_SOURCE_ENCLOSING_ZONE;
    item->is_implied = !is_given;

    /* If a zone was given only the daemon's own address, it has no server. That address is listed
     * all the same, or the zone would seem to inherit its servers. */
    item->is_empty = !zone->server_count && !is_given;
    if (zone->server_count) {
        item->value.addr = zone->servers[item->index];
        memcpy(item->value.tls_name, zone->tls_names[item->index], sizeof(item->value.tls_name));
    }
    return true;
}

static bool find_in_section(const struct nd_config *config, const struct nd_zone_options *zone,
                            int id, struct nd_in_force *item)
{
    item->zone = &zone->name;
    if (id == ND_SET_UPSTREAM)
        return find_server(config, zone, item);
    if (id < ND_SET_FIRST_PER_ZONE || item->index > 0)
        return false;

    const struct nd_zone_section *section = nd_scopes_section(config->settings, &zone->name);
    if (section && section->scope.of[id].count) {
        take_value(item, section->scope.of[id].items);
        return true;
    }

    /* A setting that is not in the section has its top-level value, and is not listed again. The
     * exception is `tcp`, when "options use-vc" in resolv.conf has turned it on. */
    if (id != ND_SET_TCP || !zone->tcp || zone->tls_names[0][0] ||
        !nd_scopes_is_default(config->settings, id))
        return false;
    struct nd_place at = { .file = nd_scopes_text(config->settings, ND_SET_RESOLV_CONF) };
    take_value(item, &(struct nd_value){ .at = at, .number = 1 });
    item->is_implied = true;
    return true;
}

bool nd_in_force_next(const struct nd_config *config, struct nd_in_force_cursor *cursor,
                      struct nd_in_force *out)
{
    for (; cursor->section <= config->zone_count; cursor->section++, cursor->id = 0) {
        for (; cursor->id < ND_SETTING_COUNT; cursor->id++, cursor->index = 0) {
            *out = (struct nd_in_force){ .setting = &nd_settings[cursor->id],
                                         .index = cursor->index++ };
            if (cursor->section == 0
                    ? find_at_top_level(config, cursor->id, out)
                    : find_in_section(config, &config->zones[cursor->section - 1], cursor->id, out))
                return true;
        }
    }
    return false;
}

char *nd_config_quote(const char *text)
{
    char *quoted = malloc(strlen(text) * strlen("\\xff") + sizeof("\"\"")), *at = quoted;
    if (!quoted)
        return NULL;

    *at++ = '"';
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        bool is_printable = *c >= ' ' && *c <= '~';
        at += sprintf(at, !is_printable ? "\\x%02x" : strchr("\"\\$", *c) ? "\\%c" : "%c", *c);
    }
    memcpy(at, "\"", sizeof("\""));
    return quoted;
}

char *nd_in_force_text(const struct nd_in_force *item)
{
    if (item->is_empty)
        return strdup(item->setting->list_max ? "{}" : "\"\"");

    ND_AUTO(nd_freep) char *text = nd_value_text(item->setting, &item->value);
    return text && !nd_kind_is_number(item->setting->kind) ? nd_config_quote(text) : ND_MOVE(text);
}
