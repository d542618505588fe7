/* Talks to nftables. Changes are written in its language. Reading goes through netlink, because
 * libnftables would fetch every Service's rules to list a few, and cannot show iptables' comments.
 * Functions return 0 or a negative errno. */
#pragma once

#include <nftables/libnftables.h>

#include "node/netlink.h"

#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>

/* The kernel ties a table with `flags owner` to the context that made it. NULL without memory. */
struct nft_ctx *nd_nft_new(void);
void nd_nft_freep(struct nft_ctx **nft);

/* Commands that take effect together or not at all. Write them to `out`. */
struct nd_script {
    FILE *out;
    char *text;
    size_t len;
};

int nd_script_init(struct nd_script *script);
void nd_script_deinit(struct nd_script *script);

/* Both log a failure as "cannot <purpose>", unless that is NULL. */
int nd_script_run(struct nd_script *script, struct nft_ctx *nft, const char *purpose);
int nd_nft_run(struct nft_ctx *nft, const char *commands, const char *purpose);

/* Starts an NFT_MSG_GET* request for NETLINK_NETFILTER. */
void nd_nft_begin(union nd_request *request, uint16_t type, uint16_t flags, uint8_t family);

/* Parts of a reply. One that is missing reads as NULL, "" or UINT64_MAX. */
uint8_t nd_nft_family(const struct nlmsghdr *msg);
const struct nlattr *nd_nft_attr(const struct nlmsghdr *msg, uint16_t type);
const char *nd_nft_text(const struct nlattr *attr);
uint64_t nd_nft_number(const struct nlattr *attr);
