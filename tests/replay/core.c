#include "core.h"

#include <stdlib.h>

#define TEST_NET_2 0xc6336400U /* 198.51.100.0/24 (RFC 5737) */

void core_init(struct core *core, size_t cache_bytes, uint64_t seed,
               const struct nd_resolver_io *io)
{
    struct nd_secret secret = { seed, ~seed };
    *core = (struct core){ 0 };
    if (nd_cache_new(cache_bytes, &secret, &core->cache) < 0 ||
        nd_resolver_new(core->cache, &core->stats, &secret, io, &core->resolver) < 0)
        abort();
}

void core_deinit(struct core *core)
{
    nd_resolver_free(core->resolver);
    nd_cache_free(core->cache);
}

struct nd_zone_options core_zone(const char *name)
{
    struct nd_zone_options zone = {
        .max_ttl_s = 3600,
        .max_negative_ttl_s = 30,
        .max_stale_s = 86400,
        .max_pending = 4096,
        .refresh_rate = 1000,
    };
    if (nd_name_parse(name, &zone.name) < 0)
        abort();
    return zone;
}

union nd_addr core_address(unsigned host)
{
    return (union nd_addr){ .in = { .sin_family = AF_INET,
                                    .sin_port = htons(ND_DNS_PORT),
                                    .sin_addr = { htonl(TEST_NET_2 | host) } } };
}

unsigned core_host(const union nd_addr *addr)
{
    return ntohl(addr->in.sin_addr.s_addr) & 0xff;
}
