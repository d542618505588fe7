/* The nftables tables that all instances on a node share: the table `neardns`, which holds the
 * interception rules, and two empty tables that serve as a lock and as the record of a pause.
 *
 * Functions that return an int log their failure, and return 0 or a negative errno. */
#pragma once

#include "node/addresses.h"
#include "node/nft.h"
#include "node/table.h"

/* What the node's nftables tables currently show. */
struct nd_shared_state {
    unsigned instances;   /* how many instances are running, each with a table of its own */
    bool has_rules;       /* the rules of nd_shared_add are in place */
    bool hides_from_ipvs; /* they include the rules for IPVS */
    bool paused;
};

int nd_shared_read_state(struct nd_shared_state *out);

/* Whether any instance, past or present, has been given this address. */
bool nd_shared_has_address(const union nd_addr *addr);

/* Takes the lock that keeps an instance from starting while another removes the shared routes and
 * rules. Waits up to 5 s for it. Free *out to unlock. */
int nd_shared_lock(struct nft_ctx **out);

/* Adds the rules that intercept the queries that a lease has tagged. They also let a reply or a TCP
 * connection that is under way finish after the lease has ended. */
int nd_shared_add(struct nft_ctx *nft, const struct nd_addresses *addresses);

/* Removes the rules of nd_shared_add, and ends any pause. */
int nd_shared_remove(struct nft_ctx *nft);

int nd_shared_pause(struct nft_ctx *nft, bool paused);
