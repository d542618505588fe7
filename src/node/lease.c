#include "node/lease.h"

#include <errno.h>

#include "util/clock.h"
#include "util/random.h"
#include "wire/tags.h"

#define DISCARD_PORT 9

/* %1$s is the table's name, %2$u the instance's ID, %3$d the lease's length and %4$d the discard
 * port. %5$u to %7$u are the tags LEASED, MISSED and FOR_SERVICE. Every packet of the node passes
 * the prerouting or output hook, so each rule there begins with its cheapest test.
 *
 * This table only tags a pod's query as LEASED. The shared table then decides whether to intercept
 * queries from that source (see sources.h). A query that the kernel cache has tagged as MISSED is
 * intercepted at once, because the shared table has just admitted its source.
 *
 * A query from the host itself is intercepted only if it has been routed to lo. An IPv6 socket that
 * was connected before the local routes were added keeps its old route, so its queries must still
 * go to the Service.
 *
 * The instance renews the lease by sending a packet to the discard port, which a rule turns into an
 * update of the set. An nftables transaction could renew it too, but every transaction makes other
 * readers of the rule set start again, and kube-proxy can need more time for one read than passes
 * between two renewals. */
/* clang-format off */
#define TABLE \
    "create table inet %1$s { flags owner; }\n" \
    "table inet %1$s {\n" \
    "  flags owner\n" \
    "  set lease { type inet_service; flags dynamic; timeout %3$dms; size 64; }\n" \
    "  chain tag_query {\n" \
    "    meta l4proto udp meta priority set %5$u accept\n" \
    "    tcp flags syn meta priority set %5$u\n" \
    "  }\n" \
    "  chain untrack_query {\n" \
    "    meta l4proto udp notrack accept\n" \
    "    tcp flags syn notrack\n" \
    "  }\n" \
    "  chain from_pod { meta priority %6$u notrack accept; }\n" \
    "  chain from_host {\n" \
    "    meta priority %2$u notrack accept\n" \
    "    meta priority %7$u accept\n" \
    "  }\n" \
    "  chain to_host {\n" \
    "    th dport 53 goto from_host\n" \
    "    meta priority %2$u udp dport %4$d update @lease { 53 } drop\n" \
    "  }\n" \
    "  chain prerouting {\n" \
    "    type filter hook prerouting priority raw - 10\n" \
    "    th dport 53 iif != lo goto from_pod\n" \
    "  }\n" \
    "  chain output {\n" \
    "    type filter hook output priority raw - 10\n" \
    "    oif lo goto to_host\n" \
    "  }\n" \
    "}\n"

/* For one address: %2$s is ip or ip6, and %3$s the address. */
#define RULES \
    "add rule inet %1$s from_pod %2$s daddr %3$s th dport @lease goto tag_query\n" \
    "add rule inet %1$s from_host %2$s daddr %3$s th dport @lease goto untrack_query\n"
/* clang-format on */

int nd_lease_init(struct nd_lease *lease, const struct nd_addresses *addresses)
{
    *lease = (struct nd_lease){ .nft = nd_nft_new() };
    ND_AUTO(nd_script_deinit) struct nd_script script = { 0 };
    if (!lease->nft || nd_script_init(&script) < 0)
        return -ENOMEM;

    /* The ID is used as a socket's priority. It is large, so that only a privileged socket can set
     * it. It also fits in an int, and is below every tag. */
    nd_random_fill(&lease->id, sizeof(lease->id));
    lease->id = lease->id >> 3 | 1u << 30;
    snprintf(lease->table, sizeof(lease->table), ND_INSTANCE_TABLE_PREFIX "%08x", lease->id);

    fprintf(script.out, TABLE, lease->table, lease->id, ND_LEASE_MS, DISCARD_PORT, ND_TAG_LEASED,
            ND_TAG_MISSED, ND_TAG_FOR_SERVICE);
    ND_ADDRESSES_FOR_EACH (addr, addresses)
        fprintf(script.out, RULES, lease->table, nd_addresses_family(addr),
                nd_addr_host_text(addr).s);
    return nd_script_run(&script, lease->nft, "add this instance's table");
}

void nd_lease_deinit(struct nd_lease *lease)
{
    nd_nft_freep(&lease->nft);
}

int nd_lease_renew(struct nd_lease *lease)
{
    const union nd_addr discard = {
        .in = { AF_INET, htons(DISCARD_PORT), { htonl(INADDR_LOOPBACK) }, { 0 } },
    };
    ND_AUTO(nd_closep) int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_PRIORITY, &lease->id, sizeof(lease->id)) < 0)
        return -errno;

    /* The rule that renews the lease also drops the packet, which makes sendto fail with EPERM. If
     * the packet is sent, the rule is missing. */
    if (sendto(fd, "", 0, 0, &discard.sa, sizeof(discard.in)) == 0)
        return -ENOENT;
    if (errno != EPERM)
        return -errno;

    lease->until_ms = nd_now_ms() + ND_LEASE_MS;
    return 0;
}

void nd_lease_revoke(struct nd_lease *lease)
{
    if (!nd_lease_is_held(lease))
        return;

    char command[64];
    snprintf(command, sizeof(command), "flush set inet %s lease", lease->table);
    if (nd_nft_run(lease->nft, command, "end the lease early") == 0)
        lease->until_ms = 0;
}

bool nd_lease_is_held(const struct nd_lease *lease)
{
    return nd_now_ms() < lease->until_ms;
}
