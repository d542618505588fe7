#include "node/sources.h"

#include <string.h>

#include "node/table.h"
#include "wire/tags.h"

/* Trials are held for each path. A path is a pod's address, the address that it asks, its network
 * device, and the protocol. Including the device gives a new pod its own trial when it reuses an
 * old pod's address. That does not work on a bridge, where every pod has the bridge as its device.
 *
 * A path that has passed a trial gets its next trial after 80 ms, which bounds the loss when a
 * policy changes. The sets `asking` (for queries) and `hearing` (for replies) hold the path until
 * then. The set `trusted` holds it for 25 ms more, so that a query on another CPU does not mistake
 * the trial that is under way for a drop.
 *
 * A path that has failed is tried again only after a day, because each failed trial can delay a
 * lookup by 5 s. The set `left` holds the failed paths that are still sending queries.
 *
 * Every trial leaves a dead element in a set, which slows that set down until the kernel collects
 * it. That is why the busy sets have a short gc-interval. */
#define PATH_SET "type %2$s . %2$s . iface_index . inet_proto; flags dynamic; size 65535;"
#define QUICK_GC_TIMEOUT "gc-interval 250ms; timeout"
#define INWARDS "%1$s saddr . %1$s daddr . meta iif . meta l4proto"
#define OUTWARDS "%1$s daddr . %1$s saddr . meta oif . meta l4proto"

/* The rules for one family: %1$s is ip or ip6, %2$s the type of its addresses, %3$s its name for
 * nfproto, %4$u ND_TAG_LEASED and %5$u ND_TAG_ON_TRIAL. */
/* clang-format off */
#define RULES \
    "table inet " ND_TABLE " {\n" \
    "  set asking_%1$s { " PATH_SET QUICK_GC_TIMEOUT " 80ms; }\n" \
    "  set hearing_%1$s { " PATH_SET QUICK_GC_TIMEOUT " 80ms; }\n" \
    "  set trusted_%1$s { " PATH_SET "timeout 105ms; }\n" \
    "  set dropped_%1$s { " PATH_SET QUICK_GC_TIMEOUT " 1d; }\n" \
    "  set left_%1$s { " PATH_SET "timeout 10m; }\n" \
    "  chain query_%1$s {\n" \
    "    " INWARDS " @asking_%1$s notrack return\n" \
    "    " INWARDS " @trusted_%1$s " INWARDS " @dropped_%1$s notrack return\n" \
    "    meta priority set 0\n" \
    "    " INWARDS " @dropped_%1$s update @left_%1$s { " INWARDS " } return\n" \
    "    add @dropped_%1$s { " INWARDS " } meta priority set %5$u notrack\n" \
    "  }\n" \
    "  chain query_arrived_%1$s {\n" \
    "    meta priority set %4$u\n" \
    "    add @asking_%1$s { " INWARDS " }\n" \
    "    update @trusted_%1$s { " INWARDS " }\n" \
    "    delete @dropped_%1$s { " INWARDS " }\n" \
    "    update @pods_ask { th dport }\n" \
    "  }\n" \
    "  chain from_us { " OUTWARDS " @hearing_%1$s notrack accept; }\n" \
    "  chain reply_%1$s {\n" \
    "    oif != lo " OUTWARDS " != @dropped_%1$s" \
    "      add @dropped_%1$s { " OUTWARDS " } meta priority set %5$u\n" \
    "  }\n" \
    "  chain reply_left_%1$s {\n" \
    "    meta priority set 0\n" \
    "    add @hearing_%1$s { " OUTWARDS " }\n" \
    "    delete @dropped_%1$s { " OUTWARDS " }\n" \
    "  }\n" \
    "  chain query { meta nfproto %3$s goto query_%1$s; }\n" \
    "  chain query_arrived { meta nfproto %3$s goto query_arrived_%1$s; }\n" \
    "  chain reply_left { meta nfproto %3$s goto reply_left_%1$s; }\n" \
    "}\n"

/* Every packet of the node passes these rules. %1$u is ND_TAG_LEASED, and %2$u ND_TAG_ON_TRIAL. */
#define DISPATCH \
    "table inet " ND_TABLE " {\n" \
    "  chain prerouting { meta priority %1$u jump query; }\n" \
    "  chain input { meta priority %2$u goto query_arrived; }\n" \
    "  chain postrouting { meta priority %2$u goto reply_left; }\n" \
    "}\n"
/* clang-format on */

void nd_sources_write_rules(FILE *out)
{
    fputs("add set inet " ND_TABLE " pods_ask { type inet_service; flags dynamic; timeout 10m; }\n",
          out);
    fprintf(out, RULES, "ip", "ipv4_addr", "ipv4", ND_TAG_LEASED, ND_TAG_ON_TRIAL);
    fprintf(out, RULES, "ip6", "ipv6_addr", "ipv6", ND_TAG_LEASED, ND_TAG_ON_TRIAL);
    fprintf(out, DISPATCH, ND_TAG_LEASED, ND_TAG_ON_TRIAL);
}

/* A query that arrives during its path's first trial goes to the Service too, and puts the path in
 * the set `left` even if the trial then passes. So a path in `left` counts only if it is also still
 * in `dropped`. */
struct search {
    struct nd_sources *sources;
    int family;
    const char *dropped;
};

static void add_if_dropped(void *ctx, const void *path, size_t len)
{
    const struct search *search = ctx;
    struct nd_sources *sources = search->sources;
    union nd_addr source = nd_addr_from_bytes(search->family, path);

    for (size_t i = 0; i < sources->left_count; i++)
        if (nd_addr_same_host(&sources->left[i], &source))
            return;
    if (sources->left_count < ND_SOURCES_MAX &&
        nd_nft_set_has(NFPROTO_INET, ND_TABLE, search->dropped, path, len))
        sources->left[sources->left_count++] = source;
}

int nd_sources_read(struct nd_sources *out)
{
    const uint16_t port = htons(53);
    out->pods_ask = nd_nft_set_has(NFPROTO_INET, ND_TABLE, "pods_ask", &port, sizeof(port));
    out->left_count = 0;
    return nd_nft_set_visit(NFPROTO_INET, ND_TABLE, "left_ip", add_if_dropped,
                            &(struct search){ out, AF_INET, "dropped_ip" })
               ?: nd_nft_set_visit(NFPROTO_INET, ND_TABLE, "left_ip6", add_if_dropped,
                                   &(struct search){ out, AF_INET6, "dropped_ip6" });
}

int nd_sources_retry_all(struct nft_ctx *nft)
{
    return nd_nft_run(
        nft, "flush set inet " ND_TABLE " dropped_ip; flush set inet " ND_TABLE " dropped_ip6",
        NULL);
}
