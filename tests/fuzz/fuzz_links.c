/* Fuzzes what neardns-host reads. The input has four parts: the replies of NetworkManager, of
 * systemd-resolved and of its links, and a record from resolvconf. */
#include <string.h>
#include <sys/mman.h>

#include "fuzz.h"
#include "host/managers.h"

static struct input replies[3];

static json_t *get_all(const char *service, ND_UNUSED const char *path, const char *interface)
{
    struct input reply = replies[strstr(interface, ".Link") ? 2 : !!strstr(service, "resolve1")];
    return json_loadb((const char *)reply.bytes, reply.len, 0, NULL);
}

/* Loads the lines for the zones as the daemon would. */
static struct nd_config *read_back(const struct nd_routes *routes)
{
    ND_AUTO(nd_freep) char *text = NULL;
    size_t len;
    FILE *stream = open_memstream(&text, &len);
    nd_routes_write(routes, stream);
    fclose(stream);

    ND_AUTO(nd_closep) int fd = memfd_create("settings", 0);
    REQUIRE(dprintf(fd, "%s", strstr(text, "forward") ?: "") >= 0);
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    return nd_routes_load_settings(path);
}

/* The daemon leaves out a server that is its own address, and may have no other. */
static void check_zone(const struct nd_zone_options *zone, const struct nd_routes *routes)
{
    size_t found = 0;
    for (const struct nd_route *route = routes->items; route < routes->items + routes->count;
         route++)
        for (size_t i = 0; i < route->servers.count && found < zone->server_count; i++)
            found += nd_name_equal(route->zone.wire, zone->name.wire) &&
                     nd_addr_equal(&route->servers.items[i], &zone->servers[found]);
    REQUIRE(found == zone->server_count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct nd_links links;
    static struct nd_routes routes;
    struct input input = { data, size };
    for (size_t i = 0; i < ND_LEN(replies); i++)
        replies[i] = input_part(&input);

    links.count = 0;
    nd_links_read_network_manager(&links, get_all);
    nd_links_read_resolved(&links, get_all);
    nd_links_read_record(&links, (const char *)input.bytes, input.len);
    nd_routes_choose(&links, &(struct nd_servers){ 0 }, NULL, &routes);

    ND_AUTO(nd_config_freep) struct nd_config *config = read_back(&routes);
    REQUIRE(config && config->zone_count == routes.count);
    for (size_t i = 1; i < config->zone_count; i++)
        check_zone(&config->zones[i], &routes);
    return 0;
}
