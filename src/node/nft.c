#include "node/nft.h"

#include <dlfcn.h>
#include <errno.h>
#include <libnftnl/set.h>
#include <string.h>

#include "util/log.h"

/* Before it adds any rule, libnftables 1.0.6 reads the user data of every set on the node, and it
 * crashes on the data that nft 1.1.2 and later write. It has no option to skip that data, which
 * neardns-node never needs. So this function overrides libnftnl's function of the same name, and
 * reports that no set has user data. */
__attribute__((visibility("default"))) bool nftnl_set_is_set(const struct nftnl_set *s,
                                                             uint16_t attr)
{
    __typeof__(nftnl_set_is_set) *real = dlsym(RTLD_NEXT, "nftnl_set_is_set");
    return attr != NFTNL_SET_USERDATA && real(s, attr);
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

    const char *error = nft_ctx_get_error_buffer(nft); /* this also empties the buffer */
    if (purpose)
        nd_log("cannot %s: %.*s", purpose, (int)strcspn(error, "\n"), error);
    return -EIO;
}

void nd_nft_begin(union nd_request *request, uint16_t type, uint16_t flags, uint8_t family)
{
    memset(request, 0, sizeof(*request));
    nftnl_nlmsg_build_hdr(request->bytes, type, family, NLM_F_ACK | flags, 0);
}

static void begin_elements(union nd_request *request, uint16_t flags, uint8_t family,
                           const char *table, const char *set)
{
    nd_nft_begin(request, NFT_MSG_GETSETELEM, flags, family);
    mnl_attr_put_strz(&request->header, NFTA_SET_ELEM_LIST_TABLE, table);
    mnl_attr_put_strz(&request->header, NFTA_SET_ELEM_LIST_SET, set);
}

struct visitor {
    nd_nft_element_fn *visit;
    void *ctx;
};

static int visit_element(struct nftnl_set_elem *element, void *ctx)
{
    const struct visitor *visitor = ctx;
    uint32_t len;
    const void *key = nftnl_set_elem_get(element, NFTNL_SET_ELEM_KEY, &len);
    if (key)
        visitor->visit(visitor->ctx, key, len);
    return 0;
}

int nd_nft_set_visit(uint8_t family, const char *table, const char *set, nd_nft_element_fn *visit,
                     void *ctx)
{
    union nd_request request;
    begin_elements(&request, NLM_F_DUMP, family, table, set);

    ND_AUTO(nd_buffer_deinit) struct nd_buffer replies = { 0 };
    int ret = nd_netlink_ask(NETLINK_NETFILTER, &request, &replies);
    ND_REPLIES_FOR_EACH (msg, &replies) {
        struct nftnl_set *part = nftnl_set_alloc();
        if (!part)
            return -ENOMEM;
        if (nftnl_set_elems_nlmsg_parse(msg, part) == 0)
            nftnl_set_elem_foreach(part, visit_element, &(struct visitor){ visit, ctx });
        nftnl_set_free(part);
    }
    return ret;
}

bool nd_nft_set_has(uint8_t family, const char *table, const char *set, const void *key, size_t len)
{
    union nd_request request;
    struct nlmsghdr *msg = &request.header;
    begin_elements(&request, 0, family, table, set);

    struct nlattr *list = mnl_attr_nest_start(msg, NFTA_SET_ELEM_LIST_ELEMENTS);
    struct nlattr *element = mnl_attr_nest_start(msg, NFTA_LIST_ELEM);
    struct nlattr *data = mnl_attr_nest_start(msg, NFTA_SET_ELEM_KEY);
    mnl_attr_put(msg, NFTA_DATA_VALUE, len, key);
    mnl_attr_nest_end(msg, data);
    mnl_attr_nest_end(msg, element);
    mnl_attr_nest_end(msg, list);
    return nd_netlink_ask(NETLINK_NETFILTER, &request, NULL) == 0;
}

bool nd_nft_has_chain(const char *table, const char *chain)
{
    static const uint8_t families[] = { NFPROTO_IPV4, NFPROTO_IPV6 };
    for (size_t i = 0; i < ND_LEN(families); i++) {
        union nd_request request;
        nd_nft_begin(&request, NFT_MSG_GETCHAIN, 0, families[i]);
        mnl_attr_put_strz(&request.header, NFTA_CHAIN_TABLE, table);
        mnl_attr_put_strz(&request.header, NFTA_CHAIN_NAME, chain);
        if (nd_netlink_ask(NETLINK_NETFILTER, &request, NULL) == 0)
            return true;
    }
    return false;
}
