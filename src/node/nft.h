/* Access to nftables. Changes are written in the nft language and run by libnftables. Reading goes
 * through libnftnl instead, because libnftables would fetch the rules of every Service in order to
 * list a few rules, and cannot show the comments that iptables writes.
 *
 * Functions that return an int return 0 or a negative errno. */
#pragma once

#include <libnftnl/chain.h>
#include <libnftnl/rule.h>
#include <libnftnl/table.h>
#include <netinet/in.h> /* before the kernel's headers, which would define its types too */
#include <nftables/libnftables.h>

#include "node/netlink.h"

#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>

/* Returns a new context, or NULL if memory runs out. A table with `flags owner` belongs to the
 * context that created it, and the kernel removes the table when that context is freed. */
struct nft_ctx *nd_nft_new(void);
void nd_nft_freep(struct nft_ctx **nft);

/* A list of nft commands that take effect together or not at all. Write the commands to `out`. */
struct nd_script {
    FILE *out;
    char *text;
    size_t len;
};

int nd_script_init(struct nd_script *script);
void nd_script_deinit(struct nd_script *script);

/* Both run nft commands. They log a failure as "cannot <purpose>", unless `purpose` is NULL. */
int nd_script_run(struct nd_script *script, struct nft_ctx *nft, const char *purpose);
int nd_nft_run(struct nft_ctx *nft, const char *commands, const char *purpose);

/* Starts an NFT_MSG_GET* request for NETLINK_NETFILTER. */
void nd_nft_begin(union nd_request *request, uint16_t type, uint16_t flags, uint8_t family);

/* Whether the table, in the family ip or ip6, has this chain. */
bool nd_nft_has_chain(const char *table, const char *chain);

typedef void nd_nft_element_fn(void *ctx, const void *key, size_t len);

int nd_nft_set_visit(uint8_t family, const char *table, const char *set, nd_nft_element_fn *visit,
                     void *ctx);

/* Whether the set has this key. Returns false on an error too. */
bool nd_nft_set_has(uint8_t family, const char *table, const char *set, const void *key,
                    size_t len);

/* Defines nd_nft_KIND_freep and nd_nft_KIND_parse. The latter turns a netlink reply into libnftnl's
 * object. It returns NULL if memory runs out, or for a rule with an expression that this version of
 * libnftnl does not know. */
#define ND_NFT_PARSER(kind)                                                              \
    static inline void nd_nft_##kind##_freep(struct nftnl_##kind **object)               \
    {                                                                                    \
        if (*object)                                                                     \
            nftnl_##kind##_free(ND_MOVE(*object));                                       \
    }                                                                                    \
    static inline struct nftnl_##kind *nd_nft_##kind##_parse(const struct nlmsghdr *msg) \
    {                                                                                    \
        struct nftnl_##kind *object = nftnl_##kind##_alloc();                            \
        if (object && nftnl_##kind##_nlmsg_parse(msg, object) < 0)                       \
            nd_nft_##kind##_freep(&object);                                              \
        return object;                                                                   \
    }

ND_NFT_PARSER(table)
ND_NFT_PARSER(chain)
ND_NFT_PARSER(rule)
