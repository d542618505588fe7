/* One instance's table, which intercepts queries while its lease lasts. The kernel ends the lease
 * if the process stalls, and removes the table if it dies.
 * Functions return 0 or a negative errno. */
#pragma once

#include "node/shared.h"

#define ND_LEASE_MS 1750

/* Queries over UDP, connections over TCP, and replies over UDP. */
#define ND_LEASE_PATHS 3

/* One kind of traffic with pods, which is counted before the firewall and after it. */
struct nd_path {
    uint64_t before, after; /* the counts when a packet was last seen to get through */
    uint32_t hold_ms;       /* the last one given, or 0 since then */
};

struct nd_lease {
    struct nft_ctx *nft;
    uint32_t id; /* a socket with this SO_PRIORITY reaches the daemon without the lease too */
    char table[sizeof(ND_INSTANCE_TABLE_PREFIX) + 8];
    uint64_t until_ms;
    struct nd_path paths[ND_LEASE_PATHS];
};

/* Starts without the lease. Logs its failure. */
int nd_lease_init(struct nd_lease *lease, const struct nd_addresses *addresses);
void nd_lease_deinit(struct nd_lease *lease);

int nd_lease_renew(struct nd_lease *lease);
void nd_lease_revoke(struct nd_lease *lease);
bool nd_lease_is_held(const struct nd_lease *lease);

/* Returns 0, or how long to stay away because several packets of one kind were dropped and none got
 * through. The count then starts again. */
uint32_t nd_lease_check_drops(struct nd_lease *lease);
