#include "node/doctor/traffic.h"

#include <errno.h>

#include "node/nft.h"
#include "node/probe.h"
#include "node/table.h"
#include "util/random.h"
#include "wire/tags.h"

#define ROUNDS 16
#define ROUND_MS 250

/* %1$s is the table. */
/* clang-format off */
#define TABLE \
    "create table inet %1$s { flags owner; }\n" \
    "table inet %1$s {\n" \
    "  flags owner\n" \
    "  set to_service { type inet_service; flags dynamic; }\n" \
    "  set to_endpoint { type inet_service; flags dynamic; }\n" \
    "  chain from_pod {}\n" \
    "  chain prerouting {\n" \
    "    type filter hook prerouting priority raw - 20\n" \
    "    udp dport 53 meta iifkind \"veth\" goto from_pod\n" \
    "    udp dport 53 meta iifkind \"bridge\" goto from_pod\n" \
    "  }\n" \
    "  chain postrouting { type filter hook postrouting priority 1000000; }\n" \
    "}\n"

/* For one family: %2$s is ip or ip6, %3$s the type of its addresses, and %4$u the tag of the
 * doctor's own queries. The destinations that kube-proxy gives those queries are the addresses of
 * the Service's pods. */
#define ENDPOINT_RULES \
    "add set inet %1$s endpoints_%2$s { type %3$s; flags dynamic; }\n" \
    "add rule inet %1$s postrouting meta priority %4$u add @endpoints_%2$s { %2$s daddr }\n" \
    "add rule inet %1$s from_pod %2$s daddr @endpoints_%2$s add @to_endpoint { udp dport }\n"

/* For one address of the Service, which is %3$s. */
#define SERVICE_RULE \
    "add rule inet %1$s from_pod %2$s daddr %3$s add @to_service { udp dport } accept\n"
/* clang-format on */

static int add_table(struct nft_ctx *nft, const char *table, const struct nd_addresses *service)
{
    ND_AUTO(nd_script_deinit) struct nd_script script = { 0 };
    if (!nft || nd_script_init(&script) < 0)
        return -ENOMEM;

    fprintf(script.out, TABLE, table);
    ND_ADDRESSES_FOR_EACH (addr, service)
        fprintf(script.out, SERVICE_RULE, table, nd_addresses_family(addr),
                nd_addr_host_text(addr).s);
    fprintf(script.out, ENDPOINT_RULES, table, "ip", "ipv4_addr", ND_TAG_FOR_SERVICE);
    fprintf(script.out, ENDPOINT_RULES, table, "ip6", "ipv6_addr", ND_TAG_FOR_SERVICE);
    return nd_script_run(&script, nft, "watch the pods' queries");
}

int nd_traffic_watch(const struct nd_addresses *service, const struct nd_name *name,
                     struct nd_traffic *out)
{
    uint32_t id;
    nd_random_fill(&id, sizeof(id));
    char table[32];
    snprintf(table, sizeof(table), ND_TABLE "-doctor-%08x", id);
    ND_AUTO(nd_nft_freep) struct nft_ctx *nft = nd_nft_new();
    int ret = add_table(nft, table, service);
    if (ret < 0)
        return ret;

    struct nd_probe probe;
    *out = (struct nd_traffic){ 0 };
    nd_probe_init(&probe, service, name, ND_TAG_FOR_SERVICE);
    for (int round = 0; round < ROUNDS; round++, usleep(ROUND_MS * 1000))
        out->service_answers |= nd_probe_others_answer(&probe, &(struct nd_node_report){ 0 });
    nd_probe_reset(&probe);

    const uint16_t port = htons(53);
    out->pods_ask_service = nd_nft_set_has(NFPROTO_INET, table, "to_service", &port, sizeof(port));
    out->pods_ask_endpoints =
        nd_nft_set_has(NFPROTO_INET, table, "to_endpoint", &port, sizeof(port));
    return 0;
}
