/* Parses stubDomains and upstreamNameservers, the two JSON files of Kubernetes's kube-dns
 * ConfigMap. It does no I/O. */
#include "config/sources.h"

#include <jansson.h>
#include <string.h>

#include "config/build.h"
#include "config/lines.h"

/* Leaves *out NULL if the file is blank or holds the JSON value null. */
static int load_json(const char *text, size_t len, const char *file, struct nd_config *config,
                     json_t **out)
{
    struct nd_span span = nd_span_of_file(text, len);
    len = span.end - span.at;
    if (strspn(span.at, " \t\r\n") == len)
        return 0;

    json_error_t why;
    json_t *json = json_loadb(span.at, len, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &why);
    if (!json && json_error_code(&why) == json_error_duplicate_key) {
        nd_config_warn(config, (struct nd_place){ file, why.line, NULL }, "%s; the last one counts",
                       why.text);
        json = json_loadb(span.at, len, JSON_DECODE_ANY, &why);
    }
    if (!json)
        return nd_config_fail(config, (struct nd_place){ file, ND_MAX(why.line, 0), NULL },
                              "not JSON: %s", why.text);
    *out = json_is_null(json) ? NULL : json;
    return 0;
}

static int add_server(const struct nd_name *zone, const char *text, struct nd_place at,
                      struct nd_config *config)
{
    if (!text)
        return nd_config_fail(config, at, "a server of \"%s\" is not a string",
                              nd_name_text(zone->wire).s);
    if (config->servers.count >= nd_settings[ND_SET_FORWARD].list_max)
        return nd_config_fail(config, at, "too many servers in the ConfigMap with \"%.64s\"", text);

    struct nd_value server;
    int ret = nd_value_parse(&nd_settings[ND_SET_UPSTREAM], text, at, &server, config);
    server.zone = *zone;
    return ret < 0 ? ret : nd_values_add(&config->servers, &server);
}

static int add_servers(const char *zone_text, const json_t *servers, const char *file,
                       struct nd_config *config)
{
    struct nd_place at = { .file = file };
    struct nd_name zone;
    int ret = nd_value_parse_zone(zone_text, at, &zone, config);
    if (ret < 0)
        return ret;
    if (!json_is_array(servers))
        return nd_config_fail(config, at, "expected a list like [\"192.0.2.1\"] for \"%s\"",
                              nd_name_text(zone.wire).s);

    if (json_array_size(servers) && nd_zones_have_servers(config, &zone)) {
        nd_config_warn(config, at, "skipping \"%s\", which has servers already",
                       nd_name_text(zone.wire).s);
        return 0;
    }
    for (size_t i = 0; ret == 0 && i < json_array_size(servers); i++) {
        const char *server = json_string_value(json_array_get(servers, i));
        ret = nd_config_skip(config, add_server(&zone, server, at, config));
    }
    return ret;
}

int nd_kube_dns_stub_domains(char *text, size_t len, const char *file, struct nd_config *config)
{
    json_auto_t *zones = NULL;
    int ret = load_json(text, len, file, config, &zones);
    if (zones && !json_is_object(zones))
        return nd_config_fail(config, (struct nd_place){ .file = file },
                              "expected an object like {\"corp.example\": [\"10.0.0.1\"]}");

    const char *zone;
    json_t *servers;
    json_object_foreach (zones, zone, servers)
        if (ret == 0)
            ret = nd_config_skip(config, add_servers(zone, servers, file, config));
    return ret;
}

int nd_kube_dns_upstreams(char *text, size_t len, const char *file, struct nd_config *config)
{
    json_auto_t *servers = NULL;
    int ret = load_json(text, len, file, config, &servers);
    return servers ? add_servers(".", servers, file, config) : ret;
}
