/* The bounce: nftables rules that copy a pod's query to the loopback interface, where the kernel
 * cache can answer it. A query is copied only after the firewall has admitted it, and the reply
 * leaves the node by the same path as a reply from the daemon. A copy that the kernel cache does
 * not answer reaches the daemon, so the rules do no harm if the kernel cache has gone. */
#pragma once

#include "node/addresses.h"
#include "node/nft.h"

/* The caller sets the first two fields, and zeroes the rest. */
struct nd_bounce {
    const struct nd_addresses *addresses;
    const char *table; /* the name for the tables, which is that of the lease's inet table */

    enum {
        ND_BOUNCE_OFF,
        ND_BOUNCE_ON,
        ND_BOUNCE_DROPPED,     /* the rules are in place, but the firewall drops their copies */
        ND_BOUNCE_UNSUPPORTED, /* the kernel refused the rules */
    } state;
    struct nft_ctx *nft;    /* owns the tables, and is NULL while there are none */
    unsigned failed_checks; /* reviews in a row at which a test copy had not arrived */
};

/* Adds the rules if they are `wanted`, and otherwise removes them. Logs the reason if they do not
 * work. Call it a few times a second. */
void nd_bounce_review(struct nd_bounce *bounce, bool wanted);

void nd_bounce_deinit(struct nd_bounce *bounce);

/* Asks the kernel whether it would accept the rules, without adding them. */
bool nd_bounce_is_supported(void);
