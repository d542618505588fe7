#include "daemon/commands/overrides.h"

#include <arpa/inet.h>
#include <errno.h>
#include <string.h>

#include "daemon/commands/json.h"
#include "resolver/witness.h"
#include "util/clock.h"
#include "util/log.h"

#define LOCALHOST ((const uint8_t *)"\011localhost")

static const char *const kinds[] = { [ND_BLOCK] = "block", [ND_PIN] = "pin" };
static const char *const states[] = { [ND_BLOCK] = "blocked", [ND_PIN] = "pinned" };

/* Describing overrides. */

const char *nd_override_text(const struct nd_override *override)
{
    return override ? kinds[override->kind] : NULL;
}

static json_t *describe(const struct nd_override *override, uint64_t now_ms)
{
    json_t *addresses = json_array();
    for (size_t i = 0; i < override->address_count; i++)
        json_array_append_new(addresses, json_string(nd_addr_host_text(&override->addresses[i]).s));
    json_int_t left_s = (override->ends_ms - ND_MIN(override->ends_ms, now_ms) + 999) / 1000;

    /* clang-format off */
    return json_pack("{ss ss so sI so}",
        "kind", kinds[override->kind],
        "name", nd_name_text(override->name.wire).s,
        "addresses", addresses,
        "set_at", (json_int_t)override->set_at_s,
        "seconds_left", override->ends_ms == ND_NEVER ? json_null() : json_integer(left_s));
    /* clang-format on */
}

json_t *nd_json_overrides(const struct nd_resolver *resolver)
{
    const struct nd_overrides *table = nd_resolver_overrides(resolver);
    json_t *list = json_array();
    for (size_t i = 0; i < table->count; i++)
        json_array_append_new(list, describe(&table->rows[i], nd_now_ms()));
    return list;
}

void nd_command_overrides(void *ctx, struct nd_control_call *call, const json_t *request)
{
    const struct nd_commands *commands = ctx;
    const struct nd_life *life = &commands->restart->life;
    if (nd_request_read(call, request, "{}"))
        nd_control_reply(call,
                         json_pack("{so sb}", "overrides", nd_json_overrides(commands->resolver),
                                   "saved", life->saver.has_disk && !life->override_store.error));
}

/* Reading a request. The readers return false once they have failed the call. */

/* Returns what is wrong with a text that is probably not meant as a name, or NULL. Such a text
 * would parse as a valid name, and the override would then silently do nothing. */
static const char *find_mistake(const char *text)
{
    if (inet_pton(AF_INET, text, &(struct in_addr){ 0 }) == 1 ||
        inet_pton(AF_INET6, text, &(struct in6_addr){ 0 }) == 1)
        return "is an address, not a name";
    if (strchr(text, '*'))
        return "has a wildcard; a block already covers all names below its name, and a pin covers "
               "one name";
    for (const char *at = text; *at; at++)
        if ((uint8_t)*at < ' ' || (uint8_t)*at > '~')
            return "is not plain ASCII; give an international name in its xn-- form";
    return strpbrk(text, ":/, []") ? "is not a domain name; give one name, without a scheme, port "
                                     "or path"
                                   : NULL;
}

static bool read_name(struct nd_control_call *call, const char *text, struct nd_name *out)
{
    const char *mistake = find_mistake(text);
    if (mistake)
        nd_control_fail(call, "\"%s\" %s", text, mistake);
    return !mistake && nd_request_name(call, text, out);
}

static bool read_end(struct nd_control_call *call, const json_t *seconds, struct nd_override *out)
{
    json_int_t for_s = json_integer_value(seconds);
    if (seconds && (for_s < 1 || for_s > ND_OVERRIDE_MAX_S)) {
        nd_control_fail(call, "the time must be from 1 to %d whole seconds", ND_OVERRIDE_MAX_S);
        return false;
    }
    out->set_at_s = time(NULL);
    out->ends_ms = seconds ? nd_now_ms() + for_s * 1000 : ND_NEVER;
    return true;
}

static void add_address(struct nd_override *pin, union nd_addr address)
{
    for (size_t i = 0; i < pin->address_count; i++)
        if (nd_addr_same_host(&pin->addresses[i], &address))
            return;
    pin->addresses[pin->address_count++] = address;
}

static bool read_addresses(struct nd_control_call *call, const json_t *list,
                           struct nd_override *pin)
{
    if (json_array_size(list) < 1 || json_array_size(list) > ND_PIN_ADDRESSES_MAX) {
        nd_control_fail(call, "a pin takes from 1 to %d addresses", ND_PIN_ADDRESSES_MAX);
        return false;
    }

    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *text = json_string_value(json_array_get(list, i)) ?: "";
        int family = strchr(text, ':') ? AF_INET6 : AF_INET;
        struct in6_addr bytes;
        if (inet_pton(family, text, &bytes) != 1) {
            nd_control_fail(call, "\"%s\" is not an IPv4 or IPv6 address", text);
            return false;
        }
        add_address(pin, nd_addr_from_bytes(family, &bytes));
    }
    return true;
}

/* Guards against mistakes. */

/* Makes the name LABELS.svc.DOMAIN, if the zone is a cluster's domain. Returns false for any other
 * zone. */
static bool name_in_services(const struct nd_zone *zone, const uint8_t *labels, struct nd_name *out)
{
    struct nd_name services;
    return zone->options.is_cluster_domain &&
           nd_name_join(ND_SERVICES_LABEL, ND_SERVICES_LABEL_LEN, zone->options.name.wire,
                        &services) &&
           nd_name_join(labels, nd_name_len(labels) - 1, services.wire, out);
}

/* Returns why the name may not be overridden, or NULL. */
static const char *find_danger(const struct nd_resolver *resolver,
                               const struct nd_override *override)
{
    const uint8_t *name = override->name.wire;
    if (!name[0])
        return "it is the root, above every name";
    if (nd_name_equal(name, LOCALHOST))
        return "programs rely on it to reach their own host";

    struct nd_name services;
    for (size_t i = 0; override->kind == ND_BLOCK && i < nd_resolver_zone_count(resolver); i++)
        if (name_in_services(nd_resolver_zone(resolver, i), (const uint8_t *)"", &services) &&
            nd_name_within(services.wire, name))
            return "every Service of the cluster is below it";
    return NULL;
}

static bool is_cached_as_existing(const struct nd_commands *commands, const uint8_t *name)
{
    struct nd_key key;
    nd_key_init(&key, name, ND_TYPE_A, ND_CLASS_IN);
    const struct nd_entry *entry = nd_cache_find(commands->cache, &key);
    return entry && nd_answer_rcode(&entry->answer) == ND_NOERROR;
}

/* Warns if the name looks like a short one. An override of a short name has no effect, because the
 * application's resolver adds a search suffix before it asks us. */
static void note_short_name(const struct nd_commands *commands, const struct nd_override *override,
                            json_t *notes)
{
    const uint8_t *name = override->name.wire;
    struct nd_name full;
    for (size_t i = 0; i < nd_resolver_zone_count(commands->resolver); i++)
        if (name_in_services(nd_resolver_zone(commands->resolver, i), name, &full) &&
            is_cached_as_existing(commands, full.wire))
            json_array_append_new(notes,
                                  json_sprintf("pods that look up this name reach %s first, "
                                               "which is not affected; %s that instead",
                                               nd_name_text(full.wire).s, kinds[override->kind]));
    if (nd_name_labels(name) == 1)
        json_array_append_new(notes, json_sprintf("%s is taken as a full name; to %s a host or a "
                                                  "Service, give its name with its domain",
                                                  nd_name_text(name).s, kinds[override->kind]));
}

static void note_pins_within(const struct nd_overrides *table, const uint8_t *name, json_t *notes)
{
    for (const struct nd_override *row = table->rows; row < table->rows + table->count; row++)
        if (row->kind == ND_PIN && nd_name_within(row->name.wire, name))
            json_array_append_new(notes, json_sprintf("%s stays pinned, and so is not blocked",
                                                      nd_name_text(row->name.wire).s));
}

/* Making a change. */

struct change {
    struct nd_override_change wait;
    struct nd_control_call *call;
    json_t *reply;
};

static void on_changed(struct nd_override_change *wait, int error)
{
    struct change *change = ND_CONTAINER(wait, struct change, wait);
    json_object_set_new(change->reply, "saved", json_boolean(error == 0));
    if (error && error != -ENOMEDIUM)
        nd_control_fail(change->call,
                        "the change is in force, but a restart would undo it: cannot save it in "
                        "the state directory: %s",
                        strerror(-error));
    else
        nd_control_reply(change->call, json_incref(change->reply));
    json_decref(change->reply);
    free(change);
}

static void refuse(struct nd_control_call *call, int error)
{
    if (error == -EAGAIN)
        nd_control_retry(call, "a hand-over or exit is under way; try again");
    else if (error == -EBUSY)
        nd_control_fail(call, "an older daemon that stands by is not responding, and would undo "
                              "the change if it served again; kill it");
    else if (error == -ENOSPC)
        nd_control_fail(call,
                        "there are %d blocks and pins already, which is the limit; put a long list "
                        "in local-zone or in a hosts file",
                        ND_OVERRIDES_MAX);
    else
        nd_control_reply(call, NULL);
}

/* Applies the change. The reply is sent later, once the change is saved, so the caller can still
 * add to its list of notes, which this returns. Returns NULL once it has failed the call. */
static json_t *make_change(struct nd_commands *commands, struct nd_control_call *call,
                           const struct nd_override *override, enum nd_override_action action)
{
    struct change *change = malloc(sizeof(*change));
    json_t *reply = json_pack("{so s[]}", action == ND_SET_OVERRIDE ? "set" : "lifted",
                              describe(override, nd_now_ms()), "notes");
    int ret = -ENOMEM;
    if (change && reply) {
        *change = (struct change){ { .done = on_changed }, call, reply };
        ret = nd_life_override(&commands->restart->life, action, override, &change->wait,
                               nd_now_ms());
    }
    if (ret == 0)
        return json_object_get(reply, "notes");

    refuse(call, ret);
    json_decref(reply);
    free(change);
    return NULL;
}

static void log_set(const struct nd_override *override, const json_t *seconds)
{
    char addresses[ND_PIN_ADDRESSES_MAX * (INET6_ADDRSTRLEN + 4) + 1] = "", *end = addresses;
    for (size_t i = 0; i < override->address_count; i++)
        end = stpcpy(stpcpy(end, i ? ", " : " to "), nd_addr_host_text(&override->addresses[i]).s);

    char span[40] = "";
    if (seconds)
        snprintf(span, sizeof(span), " for %" JSON_INTEGER_FORMAT " s",
                 json_integer_value(seconds));
    nd_log("%s %s%s%s", states[override->kind], nd_name_text(override->name.wire).s, addresses,
           span);
}

static void set(struct nd_commands *commands, struct nd_control_call *call,
                struct nd_override *override, const json_t *seconds)
{
    const char *danger = find_danger(commands->resolver, override);
    if (danger) {
        nd_control_fail(call, "refusing to %s \"%s\": %s", kinds[override->kind],
                        nd_name_text(override->name.wire).s, danger);
        return;
    }
    json_t *notes = read_end(call, seconds, override)
                        ? make_change(commands, call, override, ND_SET_OVERRIDE)
                        : NULL;
    if (!notes)
        return;

    log_set(override, seconds);
    note_short_name(commands, override, notes);
    if (override->kind == ND_BLOCK)
        note_pins_within(nd_resolver_overrides(commands->resolver), override->name.wire, notes);
}

void nd_command_block(void *ctx, struct nd_control_call *call, const json_t *request)
{
    struct nd_override block = { .kind = ND_BLOCK };
    const char *name;
    const json_t *seconds = NULL;
    if (nd_request_read(call, request, "{ss s?o}", "name", &name, "for_seconds", &seconds) &&
        read_name(call, name, &block.name))
        set(ctx, call, &block, seconds);
}

void nd_command_pin(void *ctx, struct nd_control_call *call, const json_t *request)
{
    struct nd_override pin = { .kind = ND_PIN };
    const char *name;
    const json_t *addresses, *seconds = NULL;
    if (nd_request_read(call, request, "{ss so s?o}", "name", &name, "addresses", &addresses,
                        "for_seconds", &seconds) &&
        read_name(call, name, &pin.name) && read_addresses(call, addresses, &pin))
        set(ctx, call, &pin, seconds);
}

static void report_absence(struct nd_control_call *call, const struct nd_overrides *table,
                           enum nd_override_kind kind, const uint8_t *name)
{
    const struct nd_override *above = nd_overrides_block_over(table, name);
    if (kind == ND_BLOCK && above)
        nd_control_fail(
            call,
            "%s has no block of its own, but is below %s; unblock that name, or pin this "
            "name",
            nd_name_text(name).s, nd_name_text(above->name.wire).s);
    else
        nd_control_fail(call, "%s is not %s; \"neardnsctl overrides\" lists the blocks and pins",
                        nd_name_text(name).s, states[kind]);
}

static void lift(struct nd_commands *commands, struct nd_control_call *call, const json_t *request,
                 enum nd_override_kind kind)
{
    const struct nd_overrides *table = nd_resolver_overrides(commands->resolver);
    const char *text;
    struct nd_name name;
    if (!nd_request_read(call, request, "{ss}", "name", &text) ||
        !nd_request_name(call, text, &name))
        return;

    const struct nd_override *row = nd_overrides_get(table, kind, name.wire);
    if (!row) {
        report_absence(call, table, kind, name.wire);
        return;
    }
    struct nd_override lifted = *row;
    json_t *notes = make_change(commands, call, &lifted, ND_LIFT_OVERRIDE);
    if (!notes)
        return;

    nd_log("un%s %s", states[kind], nd_name_text(name.wire).s);
    const struct nd_override *left =
        nd_overrides_get(table, ND_PIN, name.wire) ?: nd_overrides_block_over(table, name.wire);
    if (left)
        json_array_append_new(notes,
                              json_sprintf("the %s of %s still applies to it", kinds[left->kind],
                                           nd_name_text(left->name.wire).s));
}

void nd_command_unblock(void *ctx, struct nd_control_call *call, const json_t *request)
{
    lift(ctx, call, request, ND_BLOCK);
}

void nd_command_unpin(void *ctx, struct nd_control_call *call, const json_t *request)
{
    lift(ctx, call, request, ND_PIN);
}
