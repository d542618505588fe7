#include "node/firewall.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/netfilter/nf_tables_compat.h>
#include <string.h>

#include "node/shared.h"
#include "util/log.h"

struct chain {
    char path[2 * NFT_NAME_MAXLEN + sizeof("inet ")]; /* family, table and name */
    uint8_t family;
    uint64_t hook;
    bool drops; /* what no rule accepts */
    struct nd_replies rules;
};

/* A comment is user data if nft wrote it, and a match if iptables did. Both hold it as text. */
static bool mentions(const struct nlmsghdr *rule, const char *text, size_t len)
{
    return memmem(rule, rule->nlmsg_len, text, len);
}

static bool expression_drops(const struct nlattr *expression)
{
    const char *kind = nd_nft_text(nd_netlink_nested(expression, NFTA_EXPR_NAME));
    const struct nlattr *data = nd_netlink_nested(expression, NFTA_EXPR_DATA);

    if (strcmp(kind, "target") == 0)
        return strcmp(nd_nft_text(nd_netlink_nested(data, NFTA_TARGET_NAME)), "REJECT") == 0;
    if (strcmp(kind, "immediate") == 0) {
        data = nd_netlink_nested(nd_netlink_nested(data, NFTA_IMMEDIATE_DATA), NFTA_DATA_VERDICT);
        return nd_nft_number(nd_netlink_nested(data, NFTA_VERDICT_CODE)) == NF_DROP;
    }
    return strcmp(kind, "reject") == 0;
}

static bool expression_tests_port(const struct nlattr *expression)
{
    const char *kind = nd_nft_text(nd_netlink_nested(expression, NFTA_EXPR_NAME));
    const struct nlattr *data = nd_netlink_nested(expression, NFTA_EXPR_DATA);

    if (strcmp(kind, "match") == 0)
        return strcmp(nd_nft_text(nd_netlink_nested(data, NFTA_MATCH_NAME)), "comment") != 0;
    return strcmp(kind, "payload") == 0 &&
           nd_nft_number(nd_netlink_nested(data, NFTA_PAYLOAD_BASE)) ==
               NFT_PAYLOAD_TRANSPORT_HEADER;
}

static bool has_expression(const struct nlmsghdr *rule, bool (*test)(const struct nlattr *))
{
    const struct nlattr *expressions = nd_nft_attr(rule, NFTA_RULE_EXPRESSIONS), *expression;
    if (!expressions)
        return false;

    mnl_attr_for_each_nested (expression, expressions)
        if (test(expression))
            return true;
    return false;
}

/* iptables 1.8.7 saves our rules without their port, and so restores them open to every port. */
static bool is_damaged(const struct nlmsghdr *rule)
{
    return mentions(rule, ND_OUR_COMMENT, strlen(ND_OUR_COMMENT)) &&
           !has_expression(rule, expression_tests_port);
}

static bool last_rule_drops(const struct nd_replies *rules)
{
    const struct nlmsghdr *last = NULL;
    ND_REPLIES_FOR_EACH (rule, rules)
        last = rule;
    return last && has_expression(last, expression_drops);
}

/* Only its owner, such as firewalld, may change such a table. */
static bool is_owned(uint8_t family, const char *table)
{
    union nd_request request;
    nd_nft_begin(&request, NFT_MSG_GETTABLE, 0, family);
    mnl_attr_put_strz(&request.header, NFTA_TABLE_NAME, table);

    ND_AUTO(nd_replies_deinit) struct nd_replies replies = { 0 };
    nd_netlink_ask(NETLINK_NETFILTER, &request, &replies);
    const struct nlmsghdr *msg = nd_replies_next(&replies, NULL);
    return msg && nd_nft_attr(msg, NFTA_TABLE_OWNER);
}

/* Returns 0, a negative errno, or 1 for a chain that is none of our business. */
static int read_chain(const struct nlmsghdr *msg, struct chain *chain)
{
    static const char *const families[UINT8_MAX + 1] = {
        [NFPROTO_INET] = "inet",
        [NFPROTO_IPV4] = "ip",
        [NFPROTO_IPV6] = "ip6",
    };
    const char *table = nd_nft_text(nd_nft_attr(msg, NFTA_CHAIN_TABLE));
    const char *name = nd_nft_text(nd_nft_attr(msg, NFTA_CHAIN_NAME));
    const char *type = nd_nft_text(nd_nft_attr(msg, NFTA_CHAIN_TYPE));
    chain->family = nd_nft_family(msg);
    if (!families[chain->family] || strcmp(type, "filter") != 0 ||
        strstr(table, ND_TABLE) == table || is_owned(chain->family, table))
        return 1;

    union nd_request request;
    nd_nft_begin(&request, NFT_MSG_GETRULE, NLM_F_DUMP, chain->family);
    mnl_attr_put_strz(&request.header, NFTA_RULE_TABLE, table);
    mnl_attr_put_strz(&request.header, NFTA_RULE_CHAIN, name);
    int ret = nd_netlink_ask(NETLINK_NETFILTER, &request, &chain->rules);

    snprintf(chain->path, sizeof(chain->path), "%s %s %s", families[chain->family], table, name);
    chain->hook =
        nd_nft_number(nd_netlink_nested(nd_nft_attr(msg, NFTA_CHAIN_HOOK), NFTA_HOOK_HOOKNUM));
    chain->drops = nd_nft_number(nd_nft_attr(msg, NFTA_CHAIN_POLICY)) == NF_DROP ||
                   last_rule_drops(&chain->rules);
    if (ret < 0)
        nd_log("cannot read the chain %s: %s", chain->path, strerror(-ret));
    return ret;
}

static void write_deletions(FILE *out, const struct chain *chain, const char *comment,
                            bool also_damaged)
{
    ND_REPLIES_FOR_EACH (rule, &chain->rules)
        if (mentions(rule, comment, strlen(comment)) || (also_damaged && is_damaged(rule)))
            fprintf(out, "delete rule %s handle %" PRIu64 "\n", chain->path,
                    nd_nft_number(nd_nft_attr(rule, NFTA_RULE_HANDLE)));
}

/* The rules use only what iptables-save can put into its own words. Returns whether any is due. */
static bool write_accepts(FILE *out, const struct chain *chain, const union nd_addr *addr)
{
    uint8_t family = addr->sa.sa_family == AF_INET ? NFPROTO_IPV4 : NFPROTO_IPV6;
    if (!chain->drops || (chain->hook != NF_INET_LOCAL_IN && chain->hook != NF_INET_LOCAL_OUT) ||
        (chain->family != NFPROTO_INET && chain->family != family))
        return false;

    struct nd_addr_text host = nd_addr_host_text(addr);
    char comment[sizeof(ND_OUR_COMMENT) + sizeof(host)];
    snprintf(comment, sizeof(comment), ND_OUR_COMMENT "%s", host.s);
    ND_REPLIES_FOR_EACH (rule, &chain->rules)
        if (mentions(rule, comment, strlen(comment) + 1) && !is_damaged(rule))
            return false;

    /* A reply comes in only if the host asked. */
    const char *reply_from = chain->hook == NF_INET_LOCAL_IN ? "iifname lo" : "";
    for (int tcp = 0; tcp <= 1; tcp++)
        fprintf(out,
                "insert rule %1$s %2$s daddr %3$s %4$s dport 53 counter accept comment \"%5$s\"\n"
                "insert rule %1$s %6$s %2$s saddr %3$s %4$s sport 53 counter accept"
                " comment \"%5$s\"\n",
                chain->path, nd_addresses_family(addr), host.s, tcp ? "tcp" : "udp", comment,
                reply_from);
    return true;
}

static int sync_chain(struct nft_ctx *nft, const struct nlmsghdr *msg,
                      const struct nd_addresses *addresses)
{
    struct chain chain = { 0 };
    int ret = read_chain(msg, &chain);
    if (ret != 0)
        return ND_MIN(ret, 0);

    ND_AUTO(nd_replies_deinit) ND_UNUSED struct nd_replies rules = chain.rules;
    ND_AUTO(nd_script_deinit) struct nd_script script = { 0 };
    if (nd_script_init(&script) < 0)
        return -ENOMEM;

    bool admitted = false;
    write_deletions(script.out, &chain, ND_NODELOCAL_COMMENT, addresses);
    if (!addresses)
        write_deletions(script.out, &chain, ND_OUR_COMMENT, false);
    else
        ND_ADDRESSES_FOR_EACH (addr, addresses)
            admitted |= write_accepts(script.out, &chain, addr);

    char purpose[sizeof("change the chain ") + sizeof(chain.path)];
    snprintf(purpose, sizeof(purpose), "change the chain %s", chain.path);
    ret = nd_script_run(&script, nft, purpose);
    if (ret == 0 && script.len)
        nd_log("changed the chain %s", chain.path);
    return ret ?: admitted;
}

int nd_firewall_sync_nft(struct nft_ctx *nft, const struct nd_addresses *addresses)
{
    union nd_request request;
    nd_nft_begin(&request, NFT_MSG_GETCHAIN, NLM_F_DUMP, NFPROTO_UNSPEC);

    ND_AUTO(nd_replies_deinit) struct nd_replies chains = { 0 };
    int error = nd_netlink_ask(NETLINK_NETFILTER, &request, &chains);
    if (error < 0)
        nd_log("cannot list the nftables chains: %s", strerror(-error));

    int admitted = 0;
    ND_REPLIES_FOR_EACH (chain, &chains) {
        int ret = sync_chain(nft, chain, addresses);
        if (ret < 0)
            error = ret;
        else
            admitted += ret;
    }
    return error ?: admitted;
}
