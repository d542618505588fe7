/* The `settings` command, which sends a line for each value in force. The listing keeps a reference
 * to the settings that it began with, so a reload cannot mix old values with new ones. */
#include "daemon/commands/commands.h"

#include <string.h>

#include "config/in_force.h"
#include "daemon/commands/listing.h"
#include "util/scrub.h"

struct settings {
    struct nd_listing listing;
    struct nd_config *config;
    struct nd_in_force_cursor cursor;
};

/* Makes a JSON string, and frees the text, which may be NULL. The text is scrubbed first, because
 * JSON must be UTF-8 and a path need not be. */
static json_t *scrubbed(char *text)
{
    if (text)
        nd_scrub(text);
    json_t *string = json_string(text);
    free(text);
    return string;
}

static json_t *value_of(const struct nd_in_force *item)
{
    enum nd_kind kind = item->setting->kind;
    if (item->is_empty)
        return json_null();
    if (kind == ND_KIND_SWITCH)
        return json_boolean(item->value.number);
    if (nd_kind_is_number(kind) && kind != ND_KIND_AUTO)
        return json_integer(item->value.number);
    return scrubbed(nd_value_text(item->setting, &item->value));
}

static json_t *describe(const struct nd_in_force *item)
{
    static const char *const sources[] = {
        [ND_SOURCE_DEFAULT] = "default",
        [ND_SOURCE_FLAG] = "flag",
        [ND_SOURCE_FILE] = "file",
        [ND_SOURCE_ENCLOSING_ZONE] = "enclosing_zone",
    };
    const struct nd_place *at = &item->value.at;
    struct nd_name_text zone =
        item->zone ? nd_name_text(item->zone->wire) : (struct nd_name_text){ 0 };

    /* clang-format off */
    return json_pack("{ss? so ss sI so so sb ss so so ss?}",
        "zone", item->zone ? zone.s : NULL,
        "zone_text", item->zone ? scrubbed(nd_config_quote(zone.s)) : json_null(),
        "setting", item->setting->name,
        "index", (json_int_t)item->index,
        "value", value_of(item),
        "text", scrubbed(nd_in_force_text(item)),
        "implied", item->is_implied,
        "source", sources[item->source],
        "file", at->file ? scrubbed(strdup(at->file)) : json_null(),
        "line", at->line ? json_integer(at->line) : json_null(),
        "given_as", item->source == ND_SOURCE_DEFAULT ? NULL : at->setting);
    /* clang-format on */
}

static bool step(struct nd_listing *listing)
{
    struct settings *settings = ND_CONTAINER(listing, struct settings, listing);
    struct nd_in_force item;
    if (!nd_in_force_next(settings->config, &settings->cursor, &item))
        return false;
    nd_listing_send(listing, describe(&item));
    return true;
}

static json_t *summarize(struct nd_listing *listing)
{
    return json_pack("{sI}", "shown", listing->shown);
}

static void release(struct nd_listing *listing)
{
    struct settings *settings = ND_CONTAINER(listing, struct settings, listing);
    nd_config_free(settings->config);
    free(settings);
}

void nd_command_settings(void *ctx, struct nd_control_call *call, ND_UNUSED const json_t *request)
{
    struct nd_commands *commands = ctx;
    struct settings *settings = malloc(sizeof(*settings));
    if (!settings) {
        nd_control_reply(call, NULL);
        return;
    }
    *settings =
        (struct settings){ .listing = { .step = step, .summarize = summarize, .release = release },
                           .config = nd_config_hold(*commands->config) };
    nd_listing_start(&settings->listing, commands->loop, call);
}
