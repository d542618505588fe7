/* The list of DNS addresses whose traffic neardns-node intercepts. */
#pragma once

#include "util/addr.h"

#define ND_NODE_MAX_ADDRESSES 8

struct nd_addresses {
    union nd_addr at[ND_NODE_MAX_ADDRESSES]; /* with port 53 */
    size_t count;
};

#define ND_ADDRESSES_FOR_EACH(addr, list) \
    for (const union nd_addr *(addr) = (list)->at; (addr) < (list)->at + (list)->count; (addr)++)

/* Returns "ip" or "ip6", the keyword for the address's family in an nftables rule. */
static inline const char *nd_addresses_family(const union nd_addr *addr)
{
    return addr->sa.sa_family == AF_INET ? "ip" : "ip6";
}

/* Whether the address is in 169.254.0.0/16, where no ClusterIP can be. */
static inline bool nd_addresses_is_link_local(const union nd_addr *addr)
{
    return addr->sa.sa_family == AF_INET && ntohl(addr->in.sin_addr.s_addr) >> 16 == 0xa9fe;
}

/* Whether the list has a ClusterIP, which is any address that is not link-local. */
bool nd_addresses_have_cluster_ip(const struct nd_addresses *addresses);

/* Adds the address unless the list already has it. Returns false if the list is full. */
bool nd_addresses_add(struct nd_addresses *addresses, const union nd_addr *addr);

bool nd_addresses_have(const struct nd_addresses *addresses, const union nd_addr *host);

/* How a network interface's addresses compare with the list. */
enum nd_link_addresses {
    ND_LINK_HAS_NONE,   /* the interface has no address, or does not exist */
    ND_LINK_HAS_OTHERS, /* it has addresses, but none of them is in the list */
    ND_LINK_HAS_OURS,   /* at least one of its addresses is in the list */
};

enum nd_link_addresses nd_addresses_on_link(const struct nd_addresses *addresses, const char *link);
