/* The half of firewall.h for nftables and iptables-nft. */
#include "node/firewall.h"

#include <errno.h>
#include <inttypes.h>
#include <libnftnl/expr.h>
#include <libnftnl/udata.h>
#include <string.h>

#include "node/nodelocal.h"
#include "node/table.h"
#include "util/log.h"

struct chain {
    char path[2 * NFT_NAME_MAXLEN + sizeof("inet ")]; /* family, table and name */
    uint8_t family;
    uint32_t hook;
    bool drops; /* it drops every packet that no rule accepts */
    struct nd_buffer rules;
};

struct rule {
    uint64_t handle;
    char comment[NFT_USERDATA_MAXLEN]; /* nft stores it as user data, and iptables as a match */
    bool drops, tests_port;
};

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static void set_comment(struct rule *rule, const char *text, uint32_t len)
{
    snprintf(rule->comment, sizeof(rule->comment), "%.*s", (int)len, text ?: "");
}

static int read_user_data(const struct nftnl_udata *item, void *rule)
{
    if (nftnl_udata_type(item) == NFTNL_UDATA_RULE_COMMENT)
        set_comment(rule, nftnl_udata_get(item), nftnl_udata_len(item));
    return 0;
}

static int read_expression(struct nftnl_expr *expr, void *ctx)
{
    struct rule *rule = ctx;
    const char *kind = nftnl_expr_get_str(expr, NFTNL_EXPR_NAME);
    uint32_t len = 0;

    if (strcmp(kind, "reject") == 0) {
        rule->drops = true;
    } else if (strcmp(kind, "target") == 0) {
        rule->drops |= strcmp(nftnl_expr_get_str(expr, NFTNL_EXPR_TG_NAME), "REJECT") == 0;
    } else if (strcmp(kind, "immediate") == 0 && nftnl_expr_is_set(expr, NFTNL_EXPR_IMM_VERDICT)) {
        rule->drops |= nftnl_expr_get_u32(expr, NFTNL_EXPR_IMM_VERDICT) == NF_DROP;
    } else if (strcmp(kind, "payload") == 0) {
        rule->tests_port |=
            nftnl_expr_get_u32(expr, NFTNL_EXPR_PAYLOAD_BASE) == NFT_PAYLOAD_TRANSPORT_HEADER;
    } else if (strcmp(kind, "match") == 0) {
        const char *info = nftnl_expr_get(expr, NFTNL_EXPR_MT_INFO, &len);
        if (strcmp(nftnl_expr_get_str(expr, NFTNL_EXPR_MT_NAME), "comment") == 0)
            set_comment(rule, info, len);
        else
            rule->tests_port = true;
    }
    return 0;
}

/* A rule that libnftnl cannot parse was not added by neardns-node, and is assumed not to drop. */
static struct rule read_rule(const struct nlmsghdr *msg)
{
    struct rule rule = { 0 };
    ND_AUTO(nd_nft_rule_freep) struct nftnl_rule *parsed = nd_nft_rule_parse(msg);
    if (!parsed)
        return rule;

    uint32_t len;
    const void *user_data = nftnl_rule_get_data(parsed, NFTNL_RULE_USERDATA, &len);
    if (user_data)
        nftnl_udata_parse(user_data, len, read_user_data, &rule);
    nftnl_expr_foreach(parsed, read_expression, &rule);
    rule.handle = nftnl_rule_get_u64(parsed, NFTNL_RULE_HANDLE);
    return rule;
}

/* Whether the table has an owner, such as firewalld. No other program may change such a table. */
static bool is_owned(uint8_t family, const char *table)
{
    union nd_request request;
    nd_nft_begin(&request, NFT_MSG_GETTABLE, 0, family);
    mnl_attr_put_strz(&request.header, NFTA_TABLE_NAME, table);

    ND_AUTO(nd_buffer_deinit) struct nd_buffer replies = { 0 };
    nd_netlink_ask(NETLINK_NETFILTER, &request, &replies);
    const struct nlmsghdr *msg = nd_replies_next(&replies, NULL);
    ND_AUTO(nd_nft_table_freep) struct nftnl_table *parsed = msg ? nd_nft_table_parse(msg) : NULL;
    return parsed && nftnl_table_is_set(parsed, NFTNL_TABLE_OWNER);
}

/* Returns 0, a negative errno, or 1 for a chain to skip: one that does not filter IP packets, that
 * belongs to neardns, or whose table has an owner. */
static int read_chain(const struct nlmsghdr *msg, struct chain *chain)
{
    static const char *const families[UINT8_MAX + 1] = {
        [NFPROTO_INET] = "inet",
        [NFPROTO_IPV4] = "ip",
        [NFPROTO_IPV6] = "ip6",
    };
    ND_AUTO(nd_nft_chain_freep) struct nftnl_chain *parsed = nd_nft_chain_parse(msg);
    if (!parsed)
        return -ENOMEM;

    const char *table = nftnl_chain_get_str(parsed, NFTNL_CHAIN_TABLE);
    const char *name = nftnl_chain_get_str(parsed, NFTNL_CHAIN_NAME);
    const char *type = nftnl_chain_get_str(parsed, NFTNL_CHAIN_TYPE);
    chain->family = nftnl_chain_get_u32(parsed, NFTNL_CHAIN_FAMILY);
    if (!families[chain->family] || !type || strcmp(type, "filter") != 0 ||
        starts_with(table, ND_TABLE) || is_owned(chain->family, table))
        return 1;

    union nd_request request;
    nd_nft_begin(&request, NFT_MSG_GETRULE, NLM_F_DUMP, chain->family);
    mnl_attr_put_strz(&request.header, NFTA_RULE_TABLE, table);
    mnl_attr_put_strz(&request.header, NFTA_RULE_CHAIN, name);
    int ret = nd_netlink_ask(NETLINK_NETFILTER, &request, &chain->rules);

    snprintf(chain->path, sizeof(chain->path), "%s %s %s", families[chain->family], table, name);
    const struct nlmsghdr *last = NULL;
    ND_REPLIES_FOR_EACH (rule, &chain->rules)
        last = rule;
    chain->hook = nftnl_chain_get_u32(parsed, NFTNL_CHAIN_HOOKNUM);
    chain->drops = nftnl_chain_get_u32(parsed, NFTNL_CHAIN_POLICY) == NF_DROP ||
                   (last && read_rule(last).drops);
    if (ret < 0)
        nd_log("cannot read the chain %s: %s", chain->path, strerror(-ret));
    return ret;
}

/* Deletes NodeLocal DNSCache's rules if asked to. Deletes the rules of neardns-node if it is
 * leaving the node, or if they no longer test the port: iptables 1.8.7 saves these rules without
 * their port, so a save and restore opens every port of the address. */
static void write_deletions(FILE *out, const struct chain *chain, bool leaving,
                            bool removes_nodelocal)
{
    ND_REPLIES_FOR_EACH (msg, &chain->rules) {
        struct rule rule = read_rule(msg);
        if ((removes_nodelocal && starts_with(rule.comment, ND_NODELOCAL_COMMENT)) ||
            (starts_with(rule.comment, ND_OUR_COMMENT) && (leaving || !rule.tests_port)))
            fprintf(out, "delete rule %s handle %" PRIu64 "\n", chain->path, rule.handle);
    }
}

/* Writes the accept rules for one address if the chain needs them, and returns whether it did. The
 * rules use only expressions that iptables-save can translate. */
static bool write_accepts(FILE *out, const struct chain *chain, const union nd_addr *addr)
{
    uint8_t family = addr->sa.sa_family == AF_INET ? NFPROTO_IPV4 : NFPROTO_IPV6;
    if (!chain->drops || (chain->hook != NF_INET_LOCAL_IN && chain->hook != NF_INET_LOCAL_OUT) ||
        (chain->family != NFPROTO_INET && chain->family != family))
        return false;

    struct nd_addr_text host = nd_addr_host_text(addr);
    char comment[sizeof(ND_OUR_COMMENT) + sizeof(host)];
    snprintf(comment, sizeof(comment), ND_OUR_COMMENT "%s", host.s);
    ND_REPLIES_FOR_EACH (msg, &chain->rules) {
        struct rule rule = read_rule(msg);
        if (strcmp(rule.comment, comment) == 0 && rule.tests_port)
            return false;
    }

    /* A reply passes the input hook only if the host itself asked, and then it comes in on lo. */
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
                      const struct nd_addresses *addresses, bool removes_nodelocal)
{
    struct chain chain = { 0 };
    int ret = read_chain(msg, &chain);
    if (ret != 0)
        return ND_MIN(ret, 0);

    ND_AUTO(nd_buffer_deinit) ND_UNUSED struct nd_buffer rules = chain.rules;
    ND_AUTO(nd_script_deinit) struct nd_script script = { 0 };
    if (nd_script_init(&script) < 0)
        return -ENOMEM;

    bool admitted = false;
    write_deletions(script.out, &chain, !addresses, removes_nodelocal);
    if (addresses)
        ND_ADDRESSES_FOR_EACH (addr, addresses)
            admitted |= write_accepts(script.out, &chain, addr);

    char purpose[sizeof("change the chain ") + sizeof(chain.path)];
    snprintf(purpose, sizeof(purpose), "change the chain %s", chain.path);
    ret = nd_script_run(&script, nft, purpose);
    if (ret == 0 && script.len)
        nd_log("changed the chain %s", chain.path);
    return ret ?: admitted;
}

int nd_firewall_sync_nft(struct nft_ctx *nft, const struct nd_addresses *addresses,
                         bool removes_nodelocal)
{
    union nd_request request;
    nd_nft_begin(&request, NFT_MSG_GETCHAIN, NLM_F_DUMP, NFPROTO_UNSPEC);

    ND_AUTO(nd_buffer_deinit) struct nd_buffer chains = { 0 };
    int error = nd_netlink_ask(NETLINK_NETFILTER, &request, &chains);
    if (error < 0)
        nd_log("cannot list the nftables chains: %s", strerror(-error));

    int admitted = 0;
    ND_REPLIES_FOR_EACH (chain, &chains) {
        int ret = sync_chain(nft, chain, addresses, removes_nodelocal);
        if (ret < 0)
            error = ret;
        else
            admitted += ret;
    }
    return error ?: admitted;
}
