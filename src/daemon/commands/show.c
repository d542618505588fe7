/* The `show` command. It sends a line for each selected cache entry, with its records as text and
 * with where the answer came from. */
#include "daemon/commands/commands.h"

#include <errno.h>
#include <string.h>

#include "daemon/commands/json.h"
#include "daemon/commands/listing.h"
#include "daemon/commands/overrides.h"
#include "resolver/local.h"
#include "resolver/zone.h"
#include "util/clock.h"
#include "wire/text.h"

#define MAX_SUGGESTIONS 10

/* Cached names that begin with the name that the user asked about. Only the first few in sort order
 * are kept. */
struct suggestions {
    struct nd_name names[MAX_SUGGESTIONS];
    size_t count;
    bool cut;
};

struct show {
    struct nd_listing listing;
    struct nd_commands *commands;
    struct nd_selection selection;
    size_t cursor;
    bool name_exists; /* an entry was shown that is not NXDOMAIN */
    struct suggestions existing, denied;
};

static void suggest(struct suggestions *list, const uint8_t *name)
{
    size_t at = 0;
    int order = 1;
    while (at < list->count && (order = memcmp(name, list->names[at].wire, nd_name_len(name))) > 0)
        at++;
    if (order == 0)
        return;

    list->cut |= list->count == MAX_SUGGESTIONS;
    if (at == MAX_SUGGESTIONS)
        return;
    list->count = ND_MIN(list->count + 1, MAX_SUGGESTIONS);
    memmove(&list->names[at + 1], &list->names[at], (list->count - 1 - at) * sizeof(*list->names));
    nd_name_set(&list->names[at], name);
}

/* Whether the name is the selected one with a suffix, as a search list would make it. */
static bool completes(const uint8_t *name, const struct nd_selection *selection)
{
    if (selection->with_subtree)
        return false;
    size_t len = nd_name_len(selection->name.wire) - 1;
    return len > 0 && nd_name_len(name) - 1 > len && memcmp(name, selection->name.wire, len) == 0;
}

/* The next two functions return null for a time of 0, which means that the time is unknown. */

static json_t *seconds_ago(uint64_t then_ms)
{
    uint64_t now_s = nd_now_ms() / 1000;
    return then_ms ? json_integer(now_s - ND_MIN(then_ms / 1000, now_s)) : json_null();
}

static json_t *wall_time(uint64_t then_ms)
{
    int64_t age_s = (int64_t)(nd_now_ms() - then_ms) / 1000;
    return then_ms ? json_integer(time(NULL) - age_s) : json_null();
}

/* Describes where the answer came from, and anything that may keep clients from getting a newer
 * answer. */
static json_t *explain(struct nd_resolver *resolver, const struct nd_key *key,
                       const struct nd_entry *entry, const struct nd_entry_status *status)
{
    const struct nd_provenance *provenance = &status->provenance;
    const struct nd_zone *zone = nd_resolver_zone_for(resolver, key);
    struct nd_chain chain;
    const struct nd_override *override =
        nd_overrides_find_on_chain(nd_resolver_overrides(resolver), &entry->answer, &chain);
    bool has_server = provenance->server.sa.sa_family != AF_UNSPEC;

    /* clang-format off */
    return json_pack("{so so so sb sb sb so ss sb ss?}",
        "fetched_at", wall_time(provenance->fetched_ms),
        "fetched_seconds_ago", seconds_ago(provenance->fetched_ms),
        "upstream", has_server ? json_string(nd_addr_text(&provenance->server).s) : json_null(),
        "joined", provenance->joined,
        "derived", entry->answer.flags & ND_ANSWER_DERIVED,
        "ttl_raised", entry->answer.flags & ND_ANSWER_RAISED,
        "failed_seconds_ago", seconds_ago(status->failed_ms),
        "zone", nd_name_text(zone->options.name.wire).s,
        "zone_replies", nd_zone_health(zone) == ND_SERVER_UP,
        "override", nd_override_text(override));
    /* clang-format on */
}

static json_t *describe(struct nd_resolver *resolver, const struct nd_entry *entry,
                        struct nd_entry_status status)
{
    static const char *const states[] = {
        [ND_ENTRY_FRESH] = "fresh", [ND_ENTRY_STALE] = "stale", [ND_ENTRY_EXPIRED] = "expired"
    };
    struct nd_key key;
    nd_answer_key(&entry->answer, &key);

    json_auto_t *records = json_array();
    int ret =
        nd_answer_text(&entry->answer, ND_MAX(status.ttl_s, 0), nd_json_append_string, records);
    if (ret == -ENOMEM)
        return NULL;

    struct nd_name_text witness = nd_name_text(status.witness ? status.witness : key.question);

    /* clang-format off */
    json_auto_t *line = json_pack("{ss ss ss sb sb ss ss sb si ss? sO sb}",
        "name", nd_name_text(key.question).s,
        "class", nd_class_text(nd_key_class(&key)).s,
        "type", nd_type_text(nd_key_type(&key)).s,
        "dnssec_ok", key.bits & ND_KEY_DO,
        "checking_disabled", key.bits & ND_KEY_CD,
        "rcode", nd_rcode_text(nd_answer_rcode(&entry->answer)).s,
        "state", states[status.state],
        "in_use", status.in_use,
        "ttl", status.ttl_s,
        "witness", status.witness ? witness.s : NULL,
        "records", records,
        "cut", ret == -E2BIG);
    /* clang-format on */
    ret = json_object_update_new(line, explain(resolver, &key, entry, &status));
    return ret == 0 ? ND_MOVE(line) : NULL;
}

static bool visit(void *ctx, struct nd_entry *entry)
{
    struct show *show = ctx;
    struct nd_resolver *resolver = show->commands->resolver;
    const uint8_t *name = entry->answer.body;
    bool is_selected = nd_selection_has(&show->selection, name);
    if (!is_selected && !completes(name, &show->selection))
        return true;

    struct nd_entry_status status = nd_resolver_entry_status(resolver, entry, nd_now_ms());
    bool exists = !nd_answer_denies_name(&entry->answer);
    if (status.state == ND_ENTRY_DROPPED)
        return true;

    if (is_selected) {
        nd_listing_send(&show->listing, describe(resolver, entry, status));
        show->name_exists |= exists;
    } else {
        suggest(exists ? &show->existing : &show->denied, name);
    }
    return true;
}

/* A search walk leaves many denials in the cache beside the name that it found. So denied names are
 * suggested only if no existing name can be. */
static void add_suggestions(const struct show *show, json_t *summary)
{
    const struct suggestions *list = show->existing.count ? &show->existing : &show->denied;
    if (show->name_exists || !list->count)
        return;

    json_t *names = json_array();
    for (size_t i = 0; i < list->count; i++)
        nd_json_append_string(names, nd_name_text(list->names[i].wire).s);
    json_object_set_new(summary, "suggestions", names);
    json_object_set_new(summary, "suggestions_cut", json_boolean(list->cut));
}

/* Returns "block", "pin" or "local" if one of those answers for the selected name in place of the
 * cache, or else NULL. */
static const char *answered_by(const struct show *show)
{
    struct nd_resolver *resolver = show->commands->resolver;
    struct nd_key key;
    nd_key_init(&key, show->selection.name.wire, ND_TYPE_A, ND_CLASS_IN);

    const struct nd_override *override = nd_overrides_find(nd_resolver_overrides(resolver), &key);
    if (override)
        return nd_override_text(override);
    const uint8_t *zone = nd_resolver_zone_for(resolver, &key)->options.name.wire;
    return nd_local_covers(&(*show->commands->config)->records, &key, zone) ? "local" : NULL;
}

static json_t *summarize(struct nd_listing *listing)
{
    const struct show *show = ND_CONTAINER(listing, struct show, listing);
    bool lacks_name = !show->selection.with_subtree && show->listing.shown == 0;
    json_t *summary = json_pack("{sI ss*}", "shown", show->listing.shown, "answered_by",
                                lacks_name ? answered_by(show) : NULL);
    add_suggestions(show, summary);
    return summary;
}

static bool step(struct nd_listing *listing)
{
    struct show *show = ND_CONTAINER(listing, struct show, listing);
    return nd_cache_walk(show->commands->cache, &show->cursor, 1, visit, show);
}

static void release(struct nd_listing *listing)
{
    free(ND_CONTAINER(listing, struct show, listing));
}

void nd_command_show(void *ctx, struct nd_control_call *call, const json_t *request)
{
    struct nd_commands *commands = ctx;
    const char *name = NULL, *zone = NULL;
    struct nd_selection selection;
    if (!nd_request_read(call, request, "{s?s s?s}", "name", &name, "zone", &zone) ||
        !nd_request_selection(call, name, zone, &selection))
        return;

    struct show *show = malloc(sizeof(*show));
    if (!show) {
        nd_control_reply(call, NULL);
        return;
    }
    *show = (struct show){ .listing = { .step = step, .summarize = summarize, .release = release },
                           .commands = commands,
                           .selection = selection };
    nd_listing_start(&show->listing, commands->loop, call);
}
