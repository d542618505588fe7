/* Counts a zone's fetches and waiters, and decides which are admitted when the zone is busy.
 *
 * A zone holds at most `max-pending` fetches. Up to half of that, any client is admitted; past
 * half, only clients that are within their share. Refreshes stop at five eighths. Three quarters
 * may have a slot, which lets a fetch send queries, and the rest queue for a slot. So one noisy
 * client can neither make another client queue nor stop the refreshes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "util/addr.h"
#include "util/hash.h"

#define ND_SHARE_COUNTERS 1024
#define ND_NO_CLIENT 0

/* A zone's count of fetches or of waiters: the total, and each client's part under a hash of its
 * address. */
struct nd_shares {
    uint32_t total;
    uint32_t by_client[ND_SHARE_COUNTERS];
};

struct nd_load {
    struct nd_shares fetches, waiters;
    uint32_t active; /* the fetches that have a slot */
};

enum nd_admission {
    ND_ADMITTED,
    ND_ZONE_IS_FULL,
    ND_CLIENT_IS_OVER_SHARE,
};

/* Returns a hash of the client's address, which is never ND_NO_CLIENT. */
uint32_t nd_client_id(const struct nd_secret *secret, const union nd_addr *addr);

void nd_shares_add(struct nd_shares *shares, uint32_t client_id, int change);

enum nd_admission nd_load_admit(const struct nd_load *load, uint32_t max_pending,
                                uint32_t client_id, bool needs_fetch);

static inline bool nd_load_has_slot(const struct nd_load *load, uint32_t max_pending)
{
    return load->active < max_pending * 3 / 4;
}

static inline bool nd_load_admits_refresh(const struct nd_load *load, uint32_t max_pending)
{
    return load->fetches.total < max_pending * 5 / 8;
}
