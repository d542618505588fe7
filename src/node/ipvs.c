#include "node/ipvs.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <string.h>

#include "node/nft.h"
#include "node/table.h"

#define SERVICE_LINK "kube-ipvs0" /* kube-proxy gives this interface every ClusterIP */
#define CALICO_LINK_PREFIX "cali"

/* IPVS takes packets at priorities 98 and 99 of the input hook, and -99 and -98 of the output hook.
 * These chains change an intercepted packet's port from 53 to 9 just before those priorities, and
 * change it back just after them. They write the port as raw bits (@th), so that nftables does not
 * update the checksum. */
#define OURS(family) "ct state untracked " family " daddr @addresses_" family
#define MOVE(family, from, to) \
    "    th dport " from " meta l4proto { tcp, udp } " OURS(family) " @th,16,16 set " to "\n"
#define CHAIN(name, hook, from, to) \
    "  chain " name " {\n"          \
    "    type filter hook " hook "\n" MOVE("ip", from, to) MOVE("ip6", from, to) "  }\n"

/* clang-format off */
static const char rules[] =
    "table inet " ND_TABLE " {\n"
    CHAIN(ND_IPVS_CHAIN, "input priority 97", "53", "9")
    CHAIN("after_ipvs_input", "input priority 100", "9", "53")
    CHAIN("before_ipvs_output", "output priority -100", "53", "9")
    CHAIN("after_ipvs_output", "output priority -97", "9", "53")
    "}\n";
/* clang-format on */

bool nd_ipvs_is_in_use(void)
{
    return if_nametoindex(SERVICE_LINK) != 0;
}

void nd_ipvs_write_rules(FILE *out)
{
    fputs(rules, out);
}

/* Whether an interface may have been added, removed or renamed since the last call. Returns true
 * whenever the socket for the kernel's notifications is not open yet. */
static bool links_may_have_changed(void)
{
    static int fd = -1; /* stays open for the life of the process */
    if (fd < 0) {
        const struct sockaddr_nl links = { .nl_family = AF_NETLINK, .nl_groups = RTMGRP_LINK };
        fd = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE);
        if (fd >= 0 && bind(fd, (const struct sockaddr *)&links, sizeof(links)) < 0) {
            close(fd);
            fd = -1;
        }
        return true;
    }

    /* ENOBUFS means that notifications were lost. */
    bool changed = false;
    while (recv(fd, &(char){ 0 }, 1, 0) >= 0 || errno == ENOBUFS)
        changed = true;
    return changed;
}

/* A node can have hundreds of interfaces, and this runs four times a second, so the interfaces are
 * listed again only after a change. */
static bool has_calico_link(void)
{
    static bool found, is_current;
    if (!links_may_have_changed() && is_current)
        return found;

    struct if_nameindex *links = if_nameindex();
    is_current = links != NULL;
    found = false;
    for (const struct if_nameindex *link = links; link && link->if_name; link++)
        found |= strncmp(link->if_name, CALICO_LINK_PREFIX, strlen(CALICO_LINK_PREFIX)) == 0;
    if (links)
        if_freenameindex(links);
    return found;
}

/* Calico's chain exists before any pod does, but is not visible here if Calico uses legacy
 * iptables. In that case the pods' interfaces reveal Calico. */
static bool has_calico(void)
{
    return nd_nft_has_chain("filter", "cali-INPUT") || has_calico_link();
}

bool nd_ipvs_skips_policy(const struct nd_addresses *addresses)
{
    return nd_addresses_have_cluster_ip(addresses) && nd_ipvs_is_in_use() && has_calico() &&
           nd_addresses_on_link(addresses, SERVICE_LINK) == ND_LINK_HAS_OURS;
}
