/* Fuzzes the loading of settings. The input has four parts: neardns.conf, a drop-in file, and
 * kube-dns's stubDomains and upstreamNameservers. The files that they name are not opened. */
#include <errno.h>
#include <string.h>

#include "config/build.h"
#include "config/in_force.h"
#include "config/sources.h"
#include "fuzz.h"

static int load(struct input input, struct nd_config *config)
{
    static const struct {
        const char *file;
        nd_source_parser *parse_json;
    } parts[] = {
        { "/neardns.conf", NULL },
        { "/drop-in.conf", NULL },
        { "/stubDomains", nd_kube_dns_stub_domains },
        { "/upstreamNameservers", nd_kube_dns_upstreams },
    };
    int ret = nd_scopes_create(config);

    for (size_t i = 0; i < ND_LEN(parts) && ret == 0; i++) {
        struct input part = input_part(&input);
        ND_AUTO(nd_freep) char *text = input_text(part);
        if (parts[i].parse_json)
            ret =
                nd_config_skip(config, parts[i].parse_json(text, part.len, parts[i].file, config));
        else
            ret = nd_config_file_parse(text, part.len, parts[i].file, config);
    }
    if (ret == 0)
        ret = nd_log_filter_build(config);
    if (ret == 0)
        ret = nd_zones_build(config);
    return ret < 0 ? ret : nd_local_build(config);
}

/* An error must be one line that starts with a file's name and has no control characters. */
static void check_message(const char *text)
{
    REQUIRE(text[0] == '/');
    for (; *text; text++)
        REQUIRE((uint8_t)*text >= ' ');
}

/* The resolver relies on all of these conditions without checking them. */
static void check_zones(const struct nd_config *config)
{
    REQUIRE(config->zone_count >= 1 && config->zones[0].name.wire[0] == 0);

    for (const struct nd_zone_options *zone = config->zones;
         zone < config->zones + config->zone_count; zone++) {
        REQUIRE(zone->server_count <= ND_ZONE_MAX_SERVERS && zone->max_pending > 0);
        REQUIRE(zone->max_ttl_s <= ND_TTL_MAX_S && zone->max_negative_ttl_s <= ND_TTL_MAX_S);
        REQUIRE(zone->min_ttl_s <= zone->max_ttl_s);
        for (const struct nd_zone_options *earlier = config->zones; earlier < zone; earlier++)
            REQUIRE(!nd_name_within(earlier->name.wire, zone->name.wire));

        bool has_tls = zone->tls_names[0][0];
        REQUIRE(!has_tls || (zone->tcp && config->uses_tls));
        for (size_t i = 0; i < zone->server_count; i++)
            REQUIRE(nd_addr_port(&zone->servers[i]) && has_tls == (zone->tls_names[i][0] != 0));
    }
}

/* Returns what `neardnsctl settings` prints, without comments and without empty sections. */
static char *print_in_force(const struct nd_config *config)
{
    char *text;
    size_t len;
    FILE *out = open_memstream(&text, &len);
    REQUIRE(out);

    const struct nd_name *section = NULL;
    struct nd_in_force_cursor cursor = { 0 };
    for (struct nd_in_force item; nd_in_force_next(config, &cursor, &item);) {
        if (item.is_implied)
            continue;
        if (item.zone && item.zone != section) {
            ND_AUTO(nd_freep) char *zone = nd_config_quote(nd_name_text(item.zone->wire).s);
            fprintf(out, "%szone %s {\n", section ? "}\n" : "", zone);
            section = item.zone;
        }
        ND_AUTO(nd_freep) char *value = nd_in_force_text(&item);
        fprintf(out, "%s %s %s\n", item.setting->name, item.index ? "+=" : "=", value);
    }
    fputs(section ? "}\n" : "", out);
    fclose(out);
    return text;
}

/* The printed settings must be a valid neardns.conf that gives the same settings. */
static void check_in_force(const struct nd_config *config)
{
    ND_AUTO(nd_freep) char *printed = print_in_force(config);
    ND_AUTO(nd_freep) char *text = strdup(printed);
    ND_AUTO(nd_config_freep) struct nd_config *again = allocate(sizeof(*again));
    REQUIRE(text && nd_scopes_create(again) == 0);
    REQUIRE(nd_config_file_parse(text, strlen(text), "/neardns.conf", again) == 0);
    REQUIRE(nd_zones_build(again) == 0);

    ND_AUTO(nd_freep) char *reprinted = print_in_force(again);
    REQUIRE(strcmp(printed, reprinted) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ND_AUTO(nd_config_freep) struct nd_config *config = allocate(sizeof(*config));

    int ret = load((struct input){ data, size }, config);
    REQUIRE(ret == 0 || ret == -EINVAL);
    if (ret == 0) {
        check_zones(config);
        check_in_force(config);
    } else {
        check_message(config->error.text);
    }
    for (size_t i = 0; i < config->warning_count; i++)
        check_message(config->warnings[i]);
    return 0;
}
