#include "node/addresses.h"

#include <ifaddrs.h>
#include <string.h>

bool nd_addresses_have(const struct nd_addresses *addresses, const union nd_addr *host)
{
    ND_ADDRESSES_FOR_EACH (addr, addresses)
        if (nd_addr_same_host(addr, host))
            return true;
    return false;
}

bool nd_addresses_have_cluster_ip(const struct nd_addresses *addresses)
{
    ND_ADDRESSES_FOR_EACH (addr, addresses)
        if (!nd_addresses_is_link_local(addr))
            return true;
    return false;
}

bool nd_addresses_add(struct nd_addresses *addresses, const union nd_addr *addr)
{
    if (nd_addresses_have(addresses, addr))
        return true;
    if (addresses->count == ND_NODE_MAX_ADDRESSES)
        return false;
    addresses->at[addresses->count++] = *addr;
    return true;
}

/* Whether someone assigned the address. The kernel gives every interface that is up a link-local
 * IPv6 address, so such an address does not show what the interface is for. */
static bool is_assigned(const union nd_addr *addr)
{
    return addr &&
           (addr->sa.sa_family == AF_INET ||
            (addr->sa.sa_family == AF_INET6 && !IN6_IS_ADDR_LINKLOCAL(&addr->in6.sin6_addr)));
}

enum nd_link_addresses nd_addresses_on_link(const struct nd_addresses *addresses, const char *link)
{
    struct ifaddrs *all;
    if (!if_nametoindex(link))
        return ND_LINK_HAS_NONE;
    if (getifaddrs(&all) < 0)
        return ND_LINK_HAS_OTHERS;

    enum nd_link_addresses found = ND_LINK_HAS_NONE;
    for (const struct ifaddrs *one = all; one && found != ND_LINK_HAS_OURS; one = one->ifa_next) {
        const union nd_addr *addr = (const union nd_addr *)one->ifa_addr;
        if (strcmp(one->ifa_name, link) == 0 && is_assigned(addr))
            found = nd_addresses_have(addresses, addr) ? ND_LINK_HAS_OURS : ND_LINK_HAS_OTHERS;
    }
    freeifaddrs(all);
    return found;
}
