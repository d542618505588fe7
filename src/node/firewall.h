/* Adds rules to the node's own firewall chains so that they admit intercepted DNS traffic. The
 * rules cannot live in the tables of neardns, because an accept in one table does not undo a drop
 * in another.
 *
 * Both sync functions add accept rules for `addresses` to each input or output chain that ends in a
 * drop. If `addresses` is NULL, they remove those rules instead. With `removes_nodelocal`, they
 * also remove NodeLocal DNSCache's rules. They return a positive number if they added rules, 0 if
 * they added none, or a negative errno after logging the failure. */
#pragma once

#include "node/addresses.h"
#include "node/nft.h"

/* The rules of neardns-node are recognised by their comment: this prefix and then the address. */
#define ND_OUR_COMMENT "neardns-node "

/* For nftables, which includes iptables-nft. */
int nd_firewall_sync_nft(struct nft_ctx *nft, const struct nd_addresses *addresses,
                         bool removes_nodelocal);

bool nd_firewall_has_legacy_table(const char *table);

/* For iptables-legacy. Runs iptables-legacy-save and -restore, but only for the legacy tables that
 * the kernel has. */
int nd_firewall_sync_legacy(const struct nd_addresses *addresses, bool removes_nodelocal);
