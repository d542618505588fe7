#include "resolver/load.h"

#define WAITERS_PER_FETCH 2
#define CLIENT_SHARE 16 /* a client's share is the limit divided by this */

uint32_t nd_client_id(const struct nd_secret *secret, const union nd_addr *addr)
{
    size_t len;
    const uint8_t *bytes = nd_addr_bytes(addr, &len);
    return nd_hash(secret, bytes, len) | 1U << 31;
}

void nd_shares_add(struct nd_shares *shares, uint32_t client_id, int change)
{
    shares->total += change;
    if (client_id != ND_NO_CLIENT)
        shares->by_client[client_id % ND_SHARE_COUNTERS] += change;
}

static bool is_over_share(const struct nd_shares *shares, uint32_t client_id, uint32_t limit)
{
    return client_id != ND_NO_CLIENT && shares->total >= limit / 2 &&
           shares->by_client[client_id % ND_SHARE_COUNTERS] > limit / CLIENT_SHARE;
}

enum nd_admission nd_load_admit(const struct nd_load *load, uint32_t max_pending,
                                uint32_t client_id, bool needs_fetch)
{
    uint32_t max_waiters = max_pending * WAITERS_PER_FETCH;
    if (load->waiters.total >= max_waiters || (needs_fetch && load->fetches.total >= max_pending))
        return ND_ZONE_IS_FULL;
    if (is_over_share(&load->waiters, client_id, max_waiters) ||
        (needs_fetch && is_over_share(&load->fetches, client_id, max_pending)))
        return ND_CLIENT_IS_OVER_SHARE;
    return ND_ADMITTED;
}
