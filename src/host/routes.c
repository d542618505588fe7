#include "host/routes.h"

#include <string.h>

void nd_servers_add(struct nd_servers *servers, const union nd_addr *server)
{
    struct nd_addr_text text = nd_addr_text(server);
    bool skip = !strcmp(text.s, "127.0.0.1:53") || !strcmp(text.s, ND_CONTAINER_ADDRESS ":53");
    for (size_t i = 0; i < servers->count; i++)
        skip |= nd_addr_equal(&servers->items[i], server);
    if (!skip && servers->count < ND_LEN(servers->items))
        servers->items[servers->count++] = *server;
}

static void merge(struct nd_servers *to, const struct nd_servers *from)
{
    for (size_t i = 0; i < from->count; i++)
        nd_servers_add(to, &from->items[i]);
}

/* The root gets a dummy upstream, which is never asked. A zone that ends up with this server must
 * have inherited it, and so has no servers of its own. */
struct nd_config *nd_routes_load_settings(char *path)
{
    char *flags[] = { "neardnsd", "--config", path, "--upstream", "192.0.2.0:9" };
    struct nd_config *settings;
    struct nd_config_error error;
    return nd_config_load(ND_LEN(flags), flags, &settings, &error) == 0 ? settings : NULL;
}

/* A zone whose section only sets limits inherits the root's servers, so a link may still claim
 * it. */
static bool has_own_servers(const struct nd_config *settings, const struct nd_name *zone)
{
    for (size_t i = 1; settings && i < settings->zone_count; i++)
        if (nd_name_equal(settings->zones[i].name.wire, zone->wire))
            return !nd_addr_equal(settings->zones[i].servers, settings->zones[0].servers);
    return false;
}

/* Adds the link's servers to the zone. If several links name a zone, only the links with the best
 * priority get it. */
static void claim(struct nd_routes *routes, size_t max_count, const struct nd_name *zone,
                  const struct nd_link *link)
{
    size_t i = 0;
    while (i < routes->count && !nd_name_equal(routes->items[i].zone.wire, zone->wire))
        i++;
    if (i == max_count)
        return;

    struct nd_route *route = &routes->items[i];
    if (i == routes->count)
        routes->items[routes->count++] = (struct nd_route){ .zone = *zone };
    if (!route->servers.count)
        route->priority = link->priority;
    if (route->priority == link->priority)
        merge(&route->servers, &link->servers);
}

/* Whether the closest enclosing zone has the same servers. */
static bool adds_nothing(const struct nd_routes *routes, const struct nd_route *route)
{
    const struct nd_route *outer = routes->items;
    for (const struct nd_route *other = outer; other < routes->items + routes->count; other++)
        if (other != route && nd_name_within(route->zone.wire, other->zone.wire) &&
            nd_name_within(other->zone.wire, outer->zone.wire))
            outer = other;

    bool same = outer->servers.count == route->servers.count;
    for (size_t i = 0; same && i < route->servers.count; i++)
        same = nd_addr_equal(&outer->servers.items[i], &route->servers.items[i]);
    return same;
}

void nd_routes_choose(const struct nd_links *links, const struct nd_servers *listed,
                      const struct nd_config *settings, struct nd_routes *out)
{
    size_t room = ND_CONFIG_MAX_ZONES - (settings ? settings->zone_count - 1 : 0);
    struct nd_servers defaults = { 0 };
    out->items[0] = (struct nd_route){ 0 };
    out->count = 1;

    for (const struct nd_link *link = links->items; link < links->items + links->count; link++) {
        if (links->items[0].priority < 0 && link->priority > links->items[0].priority)
            break;
        if (link->is_default)
            merge(&defaults, &link->servers);
        for (size_t i = 0; i < link->domain_count && link->servers.count; i++)
            if (!has_own_servers(settings, &link->domains[i]))
                claim(out, 1 + ND_MIN(room, ND_HOST_MAX_ZONES), &link->domains[i], link);
    }
    if (!out->items[0].servers.count)
        out->items[0].servers = defaults.count ? defaults : *listed;

    for (size_t i = out->count - 1; i > 0; i--)
        if (adds_nothing(out, &out->items[i]))
            memmove(&out->items[i], &out->items[i + 1], (--out->count - i) * sizeof(*out->items));
}

/* An IPv6 scope is written as a number, because an interface's name would become an error in the
 * settings once the interface had gone. */
static void write_server(union nd_addr server, FILE *stream)
{
    unsigned port = nd_addr_port(&server), scope = 0;
    bool is_ipv6 = server.sa.sa_family == AF_INET6;
    if (is_ipv6) {
        scope = server.in6.sin6_scope_id;
        server.in6.sin6_scope_id = 0;
    }
    fprintf(stream, is_ipv6 && port != ND_DNS_PORT ? "[%s" : "%s", nd_addr_host_text(&server).s);
    if (scope)
        fprintf(stream, "%%%u", scope);
    if (port != ND_DNS_PORT)
        fprintf(stream, is_ipv6 ? "]:%u" : ":%u", port);
}

void nd_routes_write(const struct nd_routes *routes, FILE *stream)
{
    for (size_t i = 0; i < routes->count; i++) {
        struct nd_name_text zone = nd_name_text(routes->items[i].zone.wire);
        zone.s[strlen(zone.s) - 1] = '\0';
        for (size_t j = 0; j < routes->items[i].servers.count; j++) {
            fprintf(stream, i ? "forward += \"%s=" : "nameserver %s", zone.s);
            write_server(routes->items[i].servers.items[j], stream);
            fputs(i ? "\"\n" : "\n", stream);
        }
    }
}
