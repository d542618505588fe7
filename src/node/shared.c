#include "node/shared.h"

#include <errno.h>
#include <string.h>

#include "node/ipvs.h"
#include "node/sources.h"
#include "util/log.h"

#define LOCK_TABLE ND_TABLE "-lock"
#define PAUSE_TABLE ND_TABLE "-paused"
#define LOCK_TRIES 100
#define LOCK_WAIT_US 50000

/* Deleting a table that does not exist is an error, so this adds the table first. */
#define DELETE(table) "add table inet " table "; delete table inet " table "\n"

/* The chains prerouting and output run just after the instances' chains, which tag the queries. The
 * chains input and postrouting run after the firewall, so they see only packets that it has
 * admitted. */
/* clang-format off */
#define CHAINS \
    "table inet " ND_TABLE " {\n" \
    "  set addresses_ip { type ipv4_addr; }\n" \
    "  set addresses_ip6 { type ipv6_addr; }\n" \
    "  chain prerouting { type filter hook prerouting priority raw - 5; }\n" \
    "  chain output { type filter hook output priority raw - 5; }\n" \
    "  chain input { type filter hook input priority 1000000; }\n" \
    "  chain postrouting { type filter hook postrouting priority 1000000; }\n" \
    "  chain from_us {}\n" \
    "  chain to_us {}\n" \
    "}\n" \
    "flush table inet " ND_TABLE "\n"

/* Every packet of the node passes these rules, so keep them few and cheap. */
#define DISPATCH \
    "table inet " ND_TABLE " {\n" \
    "  chain prerouting { tcp dport 53 goto to_us; }\n" \
    "  chain output {\n" \
    "    th sport 53 jump from_us\n" \
    "    tcp dport 53 goto to_us\n" \
    "  }\n" \
    "}\n"
/* clang-format on */

/* The rules for one family: %1$s is ip or ip6, and %2$s the type of its addresses.
 *
 * A UDP reply from the daemon is always exempt from conntrack. If a late reply were tracked after
 * the lease had ended, conntrack would treat the client's next query from that port as part of the
 * same flow. The query would then bypass kube-proxy's DNAT, and never reach the Service, for as
 * long as the client retried.
 *
 * A TCP connection stays with the server that got its SYN. The set `flows` remembers the
 * connections that went to the daemon. Its timeout is longer than the time for which the daemon
 * keeps an idle connection open. */
#define FLOW "%1$s saddr . tcp sport . %1$s daddr"
#define RULES                                                                       \
    "table inet " ND_TABLE " {\n"                                                   \
    "  set flows_%1$s {\n"                                                          \
    "    type %2$s . inet_service . %2$s; flags dynamic; timeout 2m; size 65535;\n" \
    "  }\n"                                                                         \
    "  chain tcp_%1$s {\n"                                                          \
    "    tcp flags syn ct state untracked update @flows_%1$s { " FLOW " } return\n" \
    "    tcp flags syn delete @flows_%1$s { " FLOW " } return\n"                    \
    "    " FLOW " != @flows_%1$s return\n"                                          \
    "    tcp flags psh update @flows_%1$s { " FLOW " }\n"                           \
    "    tcp flags fin,rst update @flows_%1$s { " FLOW " timeout 10s }\n"           \
    "    notrack\n"                                                                 \
    "  }\n"                                                                         \
    "  chain to_us { %1$s daddr @addresses_%1$s goto tcp_%1$s; }\n"                 \
    "  chain from_us {\n"                                                           \
    "    meta l4proto udp %1$s saddr @addresses_%1$s notrack goto reply_%1$s\n"     \
    "    %1$s daddr . tcp dport . %1$s saddr @flows_%1$s notrack\n"                 \
    "  }\n"                                                                         \
    "}\n"

/* An instance of an older release empties the chains that it does not know, so the table may exist
 * without this release's rules. If the chain cannot be read, it is assumed to have its rules. */
static bool has_rules_in(const char *chain)
{
    union nd_request request;
    nd_nft_begin(&request, NFT_MSG_GETRULE, NLM_F_DUMP, NFPROTO_INET);
    mnl_attr_put_strz(&request.header, NFTA_RULE_TABLE, ND_TABLE);
    mnl_attr_put_strz(&request.header, NFTA_RULE_CHAIN, chain);

    ND_AUTO(nd_buffer_deinit) struct nd_buffer rules = { 0 };
    return nd_netlink_ask(NETLINK_NETFILTER, &request, &rules) < 0 || nd_replies_next(&rules, NULL);
}

int nd_shared_read_state(struct nd_shared_state *out)
{
    union nd_request request;
    nd_nft_begin(&request, NFT_MSG_GETTABLE, NLM_F_DUMP, NFPROTO_INET);

    ND_AUTO(nd_buffer_deinit) struct nd_buffer tables = { 0 };
    int ret = nd_netlink_ask(NETLINK_NETFILTER, &request, &tables);
    if (ret < 0) {
        ND_LOG_LIMITED("cannot list the nftables tables: %s%s", strerror(-ret),
                       ret == -EPERM ? " (run as root, with NET_ADMIN)" : "");
        return ret;
    }

    *out = (struct nd_shared_state){ 0 };
    ND_REPLIES_FOR_EACH (msg, &tables) {
        ND_AUTO(nd_nft_table_freep) struct nftnl_table *table = nd_nft_table_parse(msg);
        if (!table)
            return -ENOMEM;
        const char *name = nftnl_table_get_str(table, NFTNL_TABLE_NAME);
        out->instances += strstr(name, ND_INSTANCE_TABLE_PREFIX) == name;
        out->has_rules |= strcmp(name, ND_TABLE) == 0;
        out->paused |= strcmp(name, PAUSE_TABLE) == 0;
    }
    out->has_rules = out->has_rules && has_rules_in("input");
    out->hides_from_ipvs = out->has_rules && has_rules_in(ND_IPVS_CHAIN);
    return 0;
}

bool nd_shared_has_address(const union nd_addr *addr)
{
    size_t len;
    const uint8_t *bytes = nd_addr_bytes(addr, &len);
    const char *set = addr->sa.sa_family == AF_INET ? "addresses_ip" : "addresses_ip6";
    return nd_nft_set_has(NFPROTO_INET, ND_TABLE, set, bytes, len);
}

int nd_shared_lock(struct nft_ctx **out)
{
    ND_AUTO(nd_nft_freep) struct nft_ctx *nft = nd_nft_new();
    if (!nft)
        return -ENOMEM;

    for (int left = LOCK_TRIES; left--; usleep(LOCK_WAIT_US)) {
        if (nd_nft_run(nft, "create table inet " LOCK_TABLE " { flags owner; }",
                       left ? NULL : "create the table " LOCK_TABLE) == 0) {
            *out = ND_MOVE(nft);
            return 0;
        }
    }
    return -EBUSY;
}

int nd_shared_add(struct nft_ctx *nft, const struct nd_addresses *addresses)
{
    ND_AUTO(nd_script_deinit) struct nd_script script = { 0 };
    if (nd_script_init(&script) < 0)
        return -ENOMEM;

    fputs(CHAINS, script.out);
    ND_ADDRESSES_FOR_EACH (addr, addresses)
        fprintf(script.out, "add element inet " ND_TABLE " addresses_%s { %s }\n",
                nd_addresses_family(addr), nd_addr_host_text(addr).s);
    nd_sources_write_rules(script.out);
    fputs(DISPATCH, script.out);
    fprintf(script.out, RULES, "ip", "ipv4_addr");
    fprintf(script.out, RULES, "ip6", "ipv6_addr");
    if (nd_ipvs_is_in_use())
        nd_ipvs_write_rules(script.out);
    return nd_script_run(&script, nft, "add the table " ND_TABLE);
}

int nd_shared_remove(struct nft_ctx *nft)
{
    return nd_nft_run(nft, DELETE(ND_TABLE) DELETE(PAUSE_TABLE), "remove the table " ND_TABLE);
}

int nd_shared_pause(struct nft_ctx *nft, bool paused)
{
    return paused ? nd_nft_run(nft, "add table inet " PAUSE_TABLE, "pause")
                  : nd_nft_run(nft, DELETE(PAUSE_TABLE), "resume");
}
