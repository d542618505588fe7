/* Sets up a resolver with the objects that it needs, and makes up addresses and zones for tests. */
#pragma once

#include "resolver/resolver.h"

/* The fake clock starts above 0, as a real clock that counts from boot does. */
#define CORE_START_MS 1000000

struct core {
    struct nd_resolver *resolver;
    struct nd_cache *cache;
    struct nd_stats stats;
};

/* Aborts if there is no memory. */
void core_init(struct core *core, size_t cache_bytes, uint64_t seed,
               const struct nd_resolver_io *io);
void core_deinit(struct core *core);

/* A zone with the default limits and no servers. */
struct nd_zone_options core_zone(const char *name);

/* Hosts are numbered from 0 to 255. */
union nd_addr core_address(unsigned host);
unsigned core_host(const union nd_addr *addr);
