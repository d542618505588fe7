/* Builds config->zones: which zones exist, and each zone's servers and limits. */
#include "config/build.h"

#include <errno.h>
#include <string.h>

/* Returns the first server in the list that is for this zone, or NULL. The list may be NULL. */
static const struct nd_value *first_server(const struct nd_values *list, const struct nd_name *zone)
{
    for (size_t i = 0; list && i < list->count; i++)
        if (nd_name_equal(list->items[i].zone.wire, zone->wire))
            return &list->items[i];
    return NULL;
}

bool nd_zones_set_by_flags(const struct nd_config *config, const struct nd_name *zone)
{
    const struct nd_values *flags = config->settings->flags.of;
    return first_server(&flags[ND_SET_UPSTREAM], zone) ||
           first_server(&flags[ND_SET_FORWARD], zone);
}

/* Finds the lists that name servers for the zone, and returns how many there are. Only the first of
 * these sources that names any counts: the flags, then the settings files, then the kube-dns
 * ConfigMap and resolv.conf. */
static size_t find_lists(const struct nd_config *config, const struct nd_name *zone,
                         const struct nd_values *found[static 3])
{
    const struct nd_zone_section *section = nd_scopes_section(config->settings, zone);
    const struct nd_values *lists[] = {
        nd_scopes_get(config->settings, ND_SET_UPSTREAM),
        nd_scopes_get(config->settings, ND_SET_FORWARD),
        section ? &section->scope.of[ND_SET_UPSTREAM] : NULL,
    };
    bool by_flags = nd_zones_set_by_flags(config, zone);

    size_t count = 0;
    for (size_t i = 0; i < ND_LEN(lists); i++) {
        const struct nd_value *first = first_server(lists[i], zone);
        if (first && !(by_flags && first->at.file))
            found[count++] = lists[i];
    }
    if (count == 0 && first_server(&config->servers, zone))
        found[count++] = &config->servers;
    return count;
}

bool nd_zones_have_servers(const struct nd_config *config, const struct nd_name *zone)
{
    const struct nd_values *found[3];
    return find_lists(config, zone, found) > 0;
}

/* Returns the address to which the kernel delivers a packet that is sent to `addr`. */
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

/* Whether a socket that listens on 0.0.0.0 or :: receives packets for this address. Docker
 * redirects 127.0.0.11:53 to its own resolver, although that is a local address. */
static bool reaches_wildcard(const union nd_addr *to)
{
    bool is_docker = to->sa.sa_family == AF_INET && nd_addr_port(to) == 53 &&
                     to->in.sin_addr.s_addr == htonl(0x7f00000b);
    return !is_docker && nd_addr_is_local(to);
}

static bool is_own_address(const struct nd_config *config, const union nd_addr *server)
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

/* Returns the server in resolv.conf that is the daemon itself, or NULL. */
static const struct nd_value *find_self_in_resolv_conf(const struct nd_config *config)
{
    for (size_t i = 0; i < config->servers.count; i++) {
        const struct nd_value *server = &config->servers.items[i];
        if (!server->zone.wire[0] && is_own_address(config, &server->addr))
            return server;
    }
    return NULL;
}

/* Whether the root's servers are a choice between those of cluster-dns and of resolv.conf. */
static bool may_ask_cluster_dns(const struct nd_config *config)
{
    return config->follows_resolv_conf &&
           nd_scopes_get(config->settings, ND_SET_CLUSTER_DNS)->count > 0;
}

static int add_server(struct nd_config *config, struct nd_zone_options *zone,
                      const struct nd_value *server, bool with_tls)
{
    if ((*server->tls_name != '\0') != with_tls)
        return nd_config_fail(config, server->at,
                              "%s has servers with TLS and without, so its queries could fall "
                              "back to clear text (use one kind)",
                              nd_name_text(zone->name.wire).s);
    if (is_own_address(config, &server->addr)) {
        nd_config_warn(config, server->at, "skipping %s, which is our own address",
                       nd_addr_text(&server->addr).s);
        return 0;
    }

    for (size_t i = 0; i < zone->server_count; i++)
        if (nd_addr_equal(&zone->servers[i], &server->addr))
            return 0;
    if (zone->server_count == ND_ZONE_MAX_SERVERS)
        return nd_config_fail(config, server->at, "too many servers for %s (at most %d) with %s",
                              nd_name_text(zone->name.wire).s, ND_ZONE_MAX_SERVERS,
                              nd_addr_text(&server->addr).s);
    memcpy(zone->tls_names[zone->server_count], server->tls_name, sizeof(server->tls_name));
    zone->servers[zone->server_count++] = server->addr;
    return 0;
}

static int take_from_list(struct nd_config *config, struct nd_zone_options *zone,
                          const struct nd_values *list)
{
    const struct nd_value *first = first_server(list, &zone->name);
    for (const struct nd_value *server = first; server < list->items + list->count; server++) {
        if (!nd_name_equal(server->zone.wire, zone->name.wire))
            continue;
        int ret = add_server(config, zone, server, *first->tls_name);
        if (list == &config->servers)
            ret = nd_config_skip(config, ret);
        if (ret < 0)
            return ret;
    }
    if (!zone->server_count)
        nd_config_warn(config, first->at, "no server is left for \"%s\" (set its upstream)",
                       nd_name_text(zone->name.wire).s);
    return 0;
}

/* NodeLocal DNSCache has 169.254.20.10 by default, and 169.254.25.10 under Kubespray. */
static bool is_node_local_dns(const union nd_addr *server)
{
    if (server->sa.sa_family != AF_INET)
        return false;
    uint32_t host = ntohl(server->in.sin_addr.s_addr);
    return host == 0xa9fe140a || host == 0xa9fe190a;
}

/* Gives the root the servers of cluster-dns, unless the node's resolv.conf names this daemon. The
 * cluster's DNS and NodeLocal DNSCache both forward outside names to the servers in that file.
 * Asking either of them would then make a loop, and CoreDNS exits when it finds a loop. So the root
 * gets the file's other servers instead. */
static int fill_root_in_cluster(struct nd_config *config, struct nd_zone_options *root)
{
    const struct nd_value *self = find_self_in_resolv_conf(config);
    if (!self)
        return take_from_list(config, root, nd_scopes_get(config->settings, ND_SET_CLUSTER_DNS));

    for (size_t i = 0; i < config->servers.count && root->server_count < ND_ZONE_MAX_SERVERS; i++) {
        const struct nd_value *server = &config->servers.items[i];
        if (!server->zone.wire[0] && !is_own_address(config, &server->addr) &&
            !is_node_local_dns(&server->addr))
            root->servers[root->server_count++] = server->addr;
    }
    nd_config_warn(config, self->at,
                   "%s is our own address, so the cluster's DNS would send outside names back; %s",
                   nd_addr_text(&self->addr).s,
                   root->server_count ? "they go to this file's other servers"
                                      : "no other server is left for them (set upstream)");
    return 0;
}

static int fill_servers(struct nd_config *config, struct nd_zone_options *zone)
{
    if (zone == config->zones && may_ask_cluster_dns(config))
        return fill_root_in_cluster(config, zone);

    const struct nd_values *found[3];
    size_t count = find_lists(config, &zone->name, found);
    if (count > 1)
        return nd_config_fail(config, first_server(found[1], &zone->name)->at,
                              "\"%s\" also has servers from %s (keep one of the two)",
                              nd_name_text(zone->name.wire).s, found[0]->items->at.setting);
    if (count == 1)
        return take_from_list(config, zone, found[0]);
    if (zone == config->zones)
        return 0;

    /* Inherit the servers of the closest enclosing zone. Zones are sorted by length, so it is the
     * first match going backwards. */
    const struct nd_zone_options *outer = zone - 1;
    while (!nd_name_within(zone->name.wire, outer->name.wire))
        outer--;
    memcpy(zone->servers, outer->servers, sizeof(zone->servers));
    memcpy(zone->tls_names, outer->tls_names, sizeof(zone->tls_names));
    zone->server_count = outer->server_count;
    return 0;
}

const struct nd_value *nd_zones_first_named(const struct nd_config *config,
                                            const struct nd_zone_options *zone, bool *is_given)
{
    *is_given = false;
    if (zone == config->zones && may_ask_cluster_dns(config) && !find_self_in_resolv_conf(config))
        return nd_scopes_get(config->settings, ND_SET_CLUSTER_DNS)->items;

    const struct nd_values *found[3];
    if (find_lists(config, &zone->name, found) == 0)
        return NULL;
    *is_given = found[0] != &config->servers;
    return first_server(found[0], &zone->name);
}

static uint32_t number(const struct nd_scopes *scopes, const struct nd_zone_section *section,
                       enum nd_setting_id id)
{
    if (section && section->scope.of[id].count)
        return section->scope.of[id].items->number;
    return nd_scopes_get(scopes, id)->items->number;
}

static void fill_limits(const struct nd_config *config, struct nd_zone_options *zone)
{
    const struct nd_scopes *scopes = config->settings;
    const struct nd_zone_section *section = nd_scopes_section(scopes, &zone->name);
    zone->tcp = number(scopes, section, ND_SET_TCP);
    zone->clears_ad = !number(scopes, section, ND_SET_TRUST_AD);
    zone->is_cluster_domain = number(scopes, section, ND_SET_KUBERNETES);
    zone->filters_aaaa = number(scopes, section, ND_SET_FILTER_AAAA);
    zone->keeps_order = !number(scopes, section, ND_SET_ROTATE);
    zone->max_ttl_s = number(scopes, section, ND_SET_MAX_TTL);
    zone->min_ttl_s = ND_MIN(number(scopes, section, ND_SET_MIN_TTL), zone->max_ttl_s);
    zone->max_negative_ttl_s = number(scopes, section, ND_SET_MAX_NEGATIVE_TTL);
    zone->max_stale_s = number(scopes, section, ND_SET_MAX_STALE);
    zone->max_pending = number(scopes, section, ND_SET_MAX_PENDING);
    zone->refresh_rate = number(scopes, section, ND_SET_REFRESH_RATE);

    /* A zone that uses the servers of resolv.conf also follows its "options use-vc", unless `tcp`
     * is set. */
    bool asks_cluster_dns = may_ask_cluster_dns(config) && !find_self_in_resolv_conf(config);
    if (!asks_cluster_dns && nd_scopes_is_default(scopes, ND_SET_TCP) &&
        !(section && section->scope.of[ND_SET_TCP].count))
        zone->tcp = config->use_vc && nd_addr_equal(zone->servers, config->zones->servers);
}

static int add_zone(struct nd_config *config, const struct nd_name *name, struct nd_place at)
{
    for (size_t i = 0; i < config->zone_count; i++)
        if (nd_name_equal(config->zones[i].name.wire, name->wire))
            return 0;
    if (config->zone_count > ND_CONFIG_MAX_ZONES)
        return nd_config_fail(config, at, "too many zones (at most %d) with \"%s\"",
                              ND_CONFIG_MAX_ZONES, nd_name_text(name->wire).s);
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

int nd_zones_build(struct nd_config *config)
{
    const struct nd_scopes *scopes = config->settings;
    const struct nd_values *forwards = nd_scopes_get(scopes, ND_SET_FORWARD);

    size_t most = scopes->section_count + forwards->count + config->servers.count;
    config->zones = calloc(1 + ND_MIN(most, ND_CONFIG_MAX_ZONES), sizeof(*config->zones));
    if (!config->zones)
        return -ENOMEM;
    config->zone_count = 1; /* the first zone is zeroed, so its name is the root */

    int ret = 0;
    for (size_t i = 0; i < scopes->section_count && ret == 0; i++)
        ret = add_zone(config, &scopes->sections[i].zone, scopes->sections[i].at);
    for (size_t i = 0; i < forwards->count && ret == 0; i++)
        ret = add_zone(config, &forwards->items[i].zone, forwards->items[i].at);
    for (size_t i = 0; i < config->servers.count && ret == 0; i++) {
        const struct nd_value *server = &config->servers.items[i];
        ret = nd_config_skip(config, add_zone(config, &server->zone, server->at));
    }
    qsort(config->zones, config->zone_count, sizeof(*config->zones), shorter_first);

    for (size_t i = 0; i < config->zone_count && ret == 0; i++) {
        ret = fill_servers(config, &config->zones[i]);
        fill_limits(config, &config->zones[i]);
        if (config->zones[i].tls_names[0][0])
            config->zones[i].tcp = config->uses_tls = true;
    }
    return ret;
}
