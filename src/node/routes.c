#include "node/routes.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <string.h>

#include "node/netlink.h"
#include "util/log.h"

#define PROTOCOL 53 /* marks the routes of neardns-node; the kernel does not interpret it */
#define METRIC 53   /* with 0, a route would replace that of an interface's own address */

/* With an IPv4 local route, the host uses the destination address as its source address. After
 * failing open, a DNS pod on another node could not reply to that source. So the route names a
 * source: the address from which the host would reach a neighbouring address. */
static void put_source(struct nlmsghdr *msg, const union nd_addr *addr)
{
    union nd_addr neighbour = *addr, source;
    neighbour.in.sin_addr.s_addr ^= htonl(1);
    if (nd_addr_source_for(&neighbour, &source) == 0 && !nd_addr_same_host(&source, &neighbour))
        mnl_attr_put(msg, RTA_PREFSRC, sizeof(source.in.sin_addr), &source.in.sin_addr);
}

static int add_route(const union nd_addr *addr)
{
    size_t len;
    const uint8_t *bytes = nd_addr_bytes(addr, &len);

    /* An IPv4 route is replaced if it exists, because the source that it names may have changed. */
    bool has_source = addr->sa.sa_family == AF_INET;

    union nd_request request;
    struct rtmsg *route =
        nd_netlink_begin(&request, RTM_NEWROUTE,
                         NLM_F_CREATE | (has_source ? NLM_F_REPLACE : NLM_F_EXCL), sizeof(*route));
    *route = (struct rtmsg){
        .rtm_family = addr->sa.sa_family,
        .rtm_dst_len = len * 8,
        .rtm_table = RT_TABLE_LOCAL,
        .rtm_protocol = PROTOCOL,
        .rtm_scope = RT_SCOPE_HOST,
        .rtm_type = RTN_LOCAL,
    };
    mnl_attr_put(&request.header, RTA_DST, len, bytes);
    mnl_attr_put_u32(&request.header, RTA_OIF, if_nametoindex("lo"));
    mnl_attr_put_u32(&request.header, RTA_PRIORITY, METRIC);
    if (has_source)
        put_source(&request.header, addr);

    int ret = nd_netlink_ask(NETLINK_ROUTE, &request, NULL);
    return ret == -EEXIST ? 0 : ret;
}

int nd_routes_add(const struct nd_addresses *addresses)
{
    ND_ADDRESSES_FOR_EACH (addr, addresses) {
        int ret = add_route(addr);
        if (ret < 0) {
            nd_log("cannot add a route for %s: %s", nd_addr_host_text(addr).s, strerror(-ret));
            return ret;
        }
    }
    return 0;
}

/* Deletes a route of neardns-node by sending the kernel's description of it back as
 * RTM_DELROUTE. */
static int remove_if_ours(const struct nlmsghdr *msg)
{
    union nd_request request;
    const struct rtmsg *route = mnl_nlmsg_get_payload(msg);
    if (route->rtm_protocol != PROTOCOL || route->rtm_table != RT_TABLE_LOCAL ||
        !route->rtm_dst_len || msg->nlmsg_len > sizeof(request))
        return 0;

    size_t len = mnl_nlmsg_get_payload_len(msg);
    memcpy(nd_netlink_begin(&request, RTM_DELROUTE, 0, len), route, len);
    return nd_netlink_ask(NETLINK_ROUTE, &request, NULL);
}

int nd_routes_remove(void)
{
    union nd_request request;
    nd_netlink_begin(&request, RTM_GETROUTE, NLM_F_DUMP, sizeof(struct rtmsg));

    ND_AUTO(nd_buffer_deinit) struct nd_buffer routes = { 0 };
    int ret = nd_netlink_ask(NETLINK_ROUTE, &request, &routes);
    ND_REPLIES_FOR_EACH (route, &routes)
        ret = remove_if_ours(route) ?: ret;
    if (ret < 0)
        nd_log("cannot remove the routes: %s", strerror(-ret));
    return ret;
}
