#include "config/zones.h"

#include <errno.h>
#include <string.h>

struct builder {
    struct nd_config *config;
    const struct nd_scopes *scopes;
    const struct nd_resolv_conf *resolv_conf;
    struct nd_config_error *error;
};

/* A list that names servers for a zone. Only a forward list holds other zones' servers too. */
struct source {
    const struct nd_values *values;
    const struct nd_name *filter;
};

/* Returns the source's first server at or after *index and moves past it, or returns NULL. */
static const struct nd_value *next_server(struct source source, size_t *index)
{
    while (source.values && *index < source.values->count) {
        const struct nd_value *value = &source.values->items[(*index)++];
        if (!source.filter || nd_name_equal(value->zone.wire, source.filter->wire))
            return value;
    }
    return NULL;
}

static const struct nd_value *first_server(struct source source)
{
    return next_server(source, &(size_t){ 0 });
}

/* Finds the lists that name servers for the zone, with flags before the file. Returns how many. */
static size_t find_sources(const struct nd_scopes *scopes, const struct nd_name *zone,
                           struct source found[static 3])
{
    const struct nd_zone_section *section = nd_scopes_section(scopes, zone);
    const struct source candidates[] = {
        { nd_scopes_get(scopes, ND_SET_UPSTREAM), zone },
        { nd_scopes_get(scopes, ND_SET_FORWARD), zone },
        { section ? &section->scope.of[ND_SET_UPSTREAM] : NULL, NULL },
    };

    size_t count = 0;
    for (int in_file = 0; in_file <= 1 && count == 0; in_file++) {
        for (size_t i = 0; i < ND_LEN(candidates); i++) {
            const struct nd_value *first = first_server(candidates[i]);
            if (first && (first->at.file != NULL) == in_file)
                found[count++] = candidates[i];
        }
    }
    return count;
}

bool nd_zones_have_servers(const struct nd_scopes *scopes, const struct nd_name *zone)
{
    struct source found[3];
    return find_sources(scopes, zone, found) > 0;
}

/* Where the kernel delivers what is sent to this address. */
static union nd_addr destination(union nd_addr addr)
{
    if (addr.sa.sa_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&addr.in6.sin6_addr)) {
        struct sockaddr_in in = { .sin_family = AF_INET, .sin_port = addr.in6.sin6_port };
        memcpy(&in.sin_addr, &addr.in6.sin6_addr.s6_addr[12], sizeof(in.sin_addr));
        addr.in = in;
    }
    if (nd_addr_is_wildcard(&addr) && addr.sa.sa_family == AF_INET)
        addr.in.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    else if (nd_addr_is_wildcard(&addr))
        addr.in6.sin6_addr = in6addr_loopback;
    return addr;
}

/* Docker redirects 127.0.0.11:53 to its own resolver, so a wildcard does not receive it. */
static bool reaches_wildcard(const union nd_addr *to)
{
    bool is_docker = to->sa.sa_family == AF_INET && nd_addr_port(to) == 53 &&
                     to->in.sin_addr.s_addr == htonl(0x7f00000b);
    return !is_docker && nd_addr_is_local(to);
}

static bool is_our_own(const struct nd_config *config, const union nd_addr *server)
{
    union nd_addr to = destination(*server);
    for (size_t i = 0; i < config->listen_count; i++) {
        const union nd_addr *listen = &config->listen[i];
        if (listen->sa.sa_family != to.sa.sa_family || nd_addr_port(listen) != nd_addr_port(&to))
            continue;
        if (nd_addr_is_wildcard(listen) ? reaches_wildcard(&to) : nd_addr_same_host(listen, &to))
            return true;
    }
    return false;
}

/* Returns 0, -ENOMEM, or -ENOSPC if the zone is full. */
static int add_server(struct nd_config *config, struct nd_zone_options *zone,
                      const union nd_addr *server, struct nd_place at)
{
    if (is_our_own(config, server))
        return nd_config_warn(config, at, "skipping %s, which is our own address",
                              nd_addr_text(server).s);

    for (size_t i = 0; i < zone->server_count; i++)
        if (nd_addr_equal(&zone->servers[i], server))
            return 0;
    if (zone->server_count == ND_ZONE_MAX_SERVERS)
        return -ENOSPC;
    zone->servers[zone->server_count++] = *server;
    return 0;
}

static int take_from_source(struct builder *b, struct nd_zone_options *zone, struct source source)
{
    size_t index = 0;
    for (const struct nd_value *value; (value = next_server(source, &index));) {
        size_t rank = zone->server_count;
        if (!*value->tls_name != !*first_server(source)->tls_name)
            return nd_config_fail(b->error, value->at,
                                  "%s has servers with TLS and without, so its queries could fall "
                                  "back to clear text (use one kind)",
                                  nd_name_text(zone->name.wire).s);

        int ret = add_server(b->config, zone, &value->addr, value->at);
        if (zone->server_count > rank)
            memcpy(zone->tls_names[rank], value->tls_name, sizeof(value->tls_name));
        if (ret == -ENOSPC)
            return nd_config_fail(b->error, value->at, "too many servers for %s (at most %d)",
                                  nd_name_text(zone->name.wire).s, ND_ZONE_MAX_SERVERS);
        if (ret < 0)
            return ret;
    }
    if (zone->server_count)
        return 0;
    return nd_config_warn(b->config, first_server(source)->at,
                          "no server is left for \"%s\" (name another)",
                          nd_name_text(zone->name.wire).s);
}

static int take_from_resolv_conf(struct builder *b, struct nd_zone_options *zone)
{
    struct nd_place at = { .file = nd_scopes_get(b->scopes, ND_SET_RESOLV_CONF)->items->text };
    for (size_t i = 0; i < b->resolv_conf->server_count; i++) {
        int ret = add_server(b->config, zone, &b->resolv_conf->servers[i], at);
        if (ret == -ENOSPC)
            break;
        if (ret < 0)
            return ret;
    }
    if (zone->server_count || !b->resolv_conf->server_count)
        return 0;
    return nd_config_warn(b->config, at, "no other nameserver is listed (set upstream)");
}

static int fill_servers(struct builder *b, struct nd_zone_options *zone)
{
    struct source found[3];
    size_t count = find_sources(b->scopes, &zone->name, found);
    if (count > 1)
        return nd_config_fail(b->error, first_server(found[1])->at,
                              "\"%s\" also has servers from %s (keep one of the two)",
                              nd_name_text(zone->name.wire).s, first_server(found[0])->at.setting);
    if (count == 1)
        return take_from_source(b, zone, found[0]);
    if (zone == b->config->zones)
        return take_from_resolv_conf(b, zone);

    /* Longer names come later, so the first match going back is the closest. */
    const struct nd_zone_options *outer = zone - 1;
    while (!nd_name_within(zone->name.wire, outer->name.wire))
        outer--;
    memcpy(zone->servers, outer->servers, sizeof(zone->servers));
    memcpy(zone->tls_names, outer->tls_names, sizeof(zone->tls_names));
    zone->server_count = outer->server_count;
    return 0;
}

static uint32_t number(const struct nd_scopes *scopes, const struct nd_zone_section *section,
                       enum nd_setting_id id)
{
    if (section && section->scope.of[id].count)
        return section->scope.of[id].items->number;
    return nd_scopes_get(scopes, id)->items->number;
}

static void fill_limits(const struct nd_scopes *scopes, struct nd_zone_options *zone)
{
    const struct nd_zone_section *section = nd_scopes_section(scopes, &zone->name);
    zone->tcp = number(scopes, section, ND_SET_TCP);
    zone->max_ttl_s = number(scopes, section, ND_SET_MAX_TTL);
    zone->max_negative_ttl_s = number(scopes, section, ND_SET_MAX_NEGATIVE_TTL);
    zone->max_stale_s = number(scopes, section, ND_SET_MAX_STALE);
    zone->max_pending = number(scopes, section, ND_SET_MAX_PENDING);
    zone->refresh_rate = number(scopes, section, ND_SET_REFRESH_RATE);
}

/* For a zone with the servers of resolv.conf, unless the settings say otherwise. */
static bool follows_use_vc(const struct builder *b, const struct nd_zone_options *zone)
{
    const struct nd_zone_section *section = nd_scopes_section(b->scopes, &zone->name);
    return b->resolv_conf->tcp && nd_addr_equal(zone->servers, b->config->zones->servers) &&
           nd_scopes_is_default(b->scopes, ND_SET_TCP) &&
           !(section && section->scope.of[ND_SET_TCP].count);
}

static int add_zone(struct builder *b, const struct nd_name *name, struct nd_place at)
{
    struct nd_config *config = b->config;
    for (size_t i = 0; i < config->zone_count; i++)
        if (nd_name_equal(config->zones[i].name.wire, name->wire))
            return 0;
    if (config->zone_count > ND_CONFIG_MAX_ZONES)
        return nd_config_fail(b->error, at, "too many zones (at most %d)", ND_CONFIG_MAX_ZONES);
    config->zones[config->zone_count++].name = *name;
    return 0;
}

static int shorter_first(const void *a, const void *b)
{
    const uint8_t *x = ((const struct nd_zone_options *)a)->name.wire;
    const uint8_t *y = ((const struct nd_zone_options *)b)->name.wire;
    int longer = (int)nd_name_len(x) - (int)nd_name_len(y);
    return longer ? longer : memcmp(x, y, nd_name_len(x));
}

int nd_zones_build(struct nd_config *config, const struct nd_scopes *scopes,
                   const struct nd_resolv_conf *resolv_conf, struct nd_config_error *error)
{
    struct builder b = { config, scopes, resolv_conf, error };
    const struct nd_values *forwards = nd_scopes_get(scopes, ND_SET_FORWARD);

    size_t most = 1 + ND_MIN(scopes->section_count + forwards->count, ND_CONFIG_MAX_ZONES);
    config->zones = calloc(most, sizeof(*config->zones));
    if (!config->zones)
        return -ENOMEM;
    config->zone_count = 1; /* all zeroes is the root's name */

    int ret = 0;
    for (size_t i = 0; i < scopes->section_count && ret == 0; i++)
        ret = add_zone(&b, &scopes->sections[i].zone, scopes->sections[i].at);
    for (size_t i = 0; i < forwards->count && ret == 0; i++)
        ret = add_zone(&b, &forwards->items[i].zone, forwards->items[i].at);
    qsort(config->zones, config->zone_count, sizeof(*config->zones), shorter_first);

    for (size_t i = 0; i < config->zone_count && ret == 0; i++) {
        fill_limits(scopes, &config->zones[i]);
        ret = fill_servers(&b, &config->zones[i]);
        config->zones[i].tcp |= follows_use_vc(&b, &config->zones[i]);
        if (config->zones[i].tls_names[0][0])
            config->zones[i].tcp = config->uses_tls = true;
    }
    return ret;
}
