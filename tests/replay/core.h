/* A resolver with what it borrows, and the made-up addresses and zones that tests give it. */
#pragma once

#include "resolver/resolver.h"

/* Not 0, as a clock that counts from boot never is. */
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
