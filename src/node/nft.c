#include "node/nft.h"

#include <dlfcn.h>
#include <endian.h>
#include <errno.h>
#include <linux/netfilter/nfnetlink.h>
#include <string.h>

#include "util/log.h"

#define NFTNL_SET_USERDATA 13

/* libnftables 1.0.6 reads the notes on every set of the node, and crashes on those that nft 1.1.2
 * and later write. We need none of them, so this stands in front of libnftnl's function. */
__attribute__((visibility("default"))) bool nftnl_set_is_set(const void *set, uint16_t attribute);

bool nftnl_set_is_set(const void *set, uint16_t attribute)
{
    __typeof__(nftnl_set_is_set) *real = dlsym(RTLD_NEXT, "nftnl_set_is_set");
    return attribute != NFTNL_SET_USERDATA && real(set, attribute);
}

struct nft_ctx *nd_nft_new(void)
{
    struct nft_ctx *nft = nft_ctx_new(NFT_CTX_DEFAULT);
    if (nft && nft_ctx_buffer_error(nft) != 0) {
        nft_ctx_free(nft);
        return NULL;
    }
    return nft;
}

void nd_nft_freep(struct nft_ctx **nft)
{
    if (*nft)
        nft_ctx_free(ND_MOVE(*nft));
}

int nd_script_init(struct nd_script *script)
{
    script->out = open_memstream(&script->text, &script->len);
    return script->out ? 0 : -ENOMEM;
}

void nd_script_deinit(struct nd_script *script)
{
    nd_fclosep(&script->out);
    free(script->text);
}

int nd_script_run(struct nd_script *script, struct nft_ctx *nft, const char *purpose)
{
    if (fflush(script->out) != 0 || ferror(script->out))
        return -ENOMEM;
    return script->len ? nd_nft_run(nft, script->text, purpose) : 0;
}

int nd_nft_run(struct nft_ctx *nft, const char *commands, const char *purpose)
{
    if (nft_run_cmd_from_buffer(nft, commands) == 0)
        return 0;

    const char *error = nft_ctx_get_error_buffer(nft); /* also empties it */
    if (purpose)
        nd_log("cannot %s: %.*s", purpose, (int)strcspn(error, "\n"), error);
    return -EIO;
}

void nd_nft_begin(union nd_request *request, uint16_t type, uint16_t flags, uint8_t family)
{
    struct nfgenmsg *header =
        nd_netlink_begin(request, NFNL_SUBSYS_NFTABLES << 8 | type, flags, sizeof(*header));
    header->nfgen_family = family;
}

uint8_t nd_nft_family(const struct nlmsghdr *msg)
{
    return ((const struct nfgenmsg *)mnl_nlmsg_get_payload(msg))->nfgen_family;
}

const struct nlattr *nd_nft_attr(const struct nlmsghdr *msg, uint16_t type)
{
    return nd_netlink_attr(msg, sizeof(struct nfgenmsg), type);
}

const char *nd_nft_text(const struct nlattr *attr)
{
    return attr ? mnl_attr_get_str(attr) : "";
}

uint64_t nd_nft_number(const struct nlattr *attr)
{
    if (!attr)
        return UINT64_MAX;
    if (mnl_attr_get_payload_len(attr) == sizeof(uint64_t))
        return be64toh(mnl_attr_get_u64(attr));
    return be32toh(mnl_attr_get_u32(attr));
}
