#include "node/doctor/survey.h"

#include <ctype.h>
#include <linux/fib_rules.h>
#include <linux/rtnetlink.h>
#include <string.h>
#include <sys/utsname.h>

#include "node/firewall.h"
#include "node/ipvs.h"
#include "node/nft.h"
#include "node/sockets.h"

#define SERVICE_VARIABLE "_PORT_53_UDP_ADDR="

/* IPVS is tested first, because in that mode kube-proxy also creates its iptables chains. */
enum nd_proxy nd_survey_proxy(void)
{
    if (nd_ipvs_is_in_use())
        return ND_PROXY_IPVS;
    if (nd_nft_has_chain("kube-proxy", "services"))
        return ND_PROXY_NFTABLES;
    bool has_iptables =
        nd_nft_has_chain("nat", "KUBE-SERVICES") || nd_firewall_has_legacy_table("nat");
    return has_iptables ? ND_PROXY_IPTABLES : ND_PROXY_NONE;
}

/* The variable has the Service's name in capitals, with underscores for its dashes. */
static bool read_service(const char *variable, struct nd_service *out)
{
    const char *end = strstr(variable, SERVICE_VARIABLE);
    size_t len = end ? end - variable : 0;
    if (len == 0 || len >= sizeof(out->name))
        return false;

    for (size_t i = 0; i < len; i++)
        out->name[i] = isalnum((unsigned char)variable[i]) ? tolower(variable[i]) : '-';
    out->name[len] = '\0';
    return nd_addr_parse(end + strlen(SERVICE_VARIABLE), 53, &out->address) == 0;
}

size_t nd_survey_services(struct nd_service *out, size_t most)
{
    size_t count = 0;
    for (char **variable = environ; *variable && count < most; variable++)
        count += read_service(*variable, &out[count]) && !strstr(out[count].name, "-upstream");
    return count;
}

static void add_listener(void *found, const union nd_addr *local)
{
    if (!nd_addr_is_loopback(local))
        nd_addresses_add(found, local);
}

struct nd_addresses nd_survey_listeners(void)
{
    struct nd_addresses found = { 0 };
    nd_sockets_visit(AF_INET, IPPROTO_UDP, ~0U, add_listener, &found);
    nd_sockets_visit(AF_INET6, IPPROTO_UDP, ~0U, add_listener, &found);
    return found;
}

/* The kernel lists rules in the order in which it tries them. */
static bool first_rule_is_local(uint8_t family)
{
    union nd_request request;
    struct fib_rule_hdr *filter =
        nd_netlink_begin(&request, RTM_GETRULE, NLM_F_DUMP, sizeof(*filter));
    filter->family = family;

    ND_AUTO(nd_buffer_deinit) struct nd_buffer rules = { 0 };
    nd_netlink_ask(NETLINK_ROUTE, &request, &rules);
    const struct nlmsghdr *first = nd_replies_next(&rules, NULL);
    const struct fib_rule_hdr *rule = first ? mnl_nlmsg_get_payload(first) : NULL;
    return !rule || rule->table == RT_TABLE_LOCAL;
}

bool nd_survey_routes_before_local(void)
{
    return !first_rule_is_local(AF_INET) || !first_rule_is_local(AF_INET6);
}

bool nd_survey_kernel_is_at_least(unsigned major, unsigned minor)
{
    struct utsname system;
    uname(&system);
    char *dot;
    unsigned long its_major = strtoul(system.release, &dot, 10);
    return its_major > major || (its_major == major && strtoul(dot + 1, NULL, 10) >= minor);
}

bool nd_survey_kernel_has_btf(void)
{
    return access("/sys/kernel/btf/vmlinux", F_OK) == 0;
}
