/* The lease: an expiring entry in an nftables table that belongs to one instance. The table's rules
 * mark queries for interception only while that entry exists. If the process stalls, the entry
 * expires, and if the process dies, the kernel removes the table. Either way, traffic returns to
 * the Service with no help from this program.
 *
 * Functions that return an int return 0 or a negative errno. */
#pragma once

#include "node/addresses.h"
#include "node/nft.h"
#include "node/table.h"

#define ND_LEASE_MS 1750

struct nd_lease {
    struct nft_ctx *nft;
    uint32_t id; /* a socket with this SO_PRIORITY reaches the daemon without the lease too */
    char table[sizeof(ND_INSTANCE_TABLE_PREFIX) + 8];
    uint64_t until_ms;
};

/* Creates the table, with the lease not yet held. Logs its failure. */
int nd_lease_init(struct nd_lease *lease, const struct nd_addresses *addresses);
void nd_lease_deinit(struct nd_lease *lease);

int nd_lease_renew(struct nd_lease *lease);
void nd_lease_revoke(struct nd_lease *lease);
bool nd_lease_is_held(const struct nd_lease *lease);
