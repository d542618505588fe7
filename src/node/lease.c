#include "node/lease.h"

#include <errno.h>
#include <sys/random.h>

#include "util/clock.h"

#define DISCARD_PORT 9
#define DROPS_TO_BELIEVE 3

/* %1$s is the table, %2$u the instance's ID, %3$d the lease's length and %4$d the discard port.
 *
 * A packet renews the lease. A transaction would do it too, but each one makes every other reader
 * of the rule set start again, and kube-proxy can need longer than we leave between two. */
#define TABLE                                                                      \
    "create table inet %1$s { flags owner; }\n"                                    \
    "table inet %1$s {\n"                                                          \
    "  flags owner\n"                                                              \
    "  set lease { type inet_service; flags dynamic; timeout %3$dms; size 64; }\n" \
    "  counter arrived {}\n"                                                       \
    "  counter delivered {}\n"                                                     \
    "  chain intercept {\n"                                                        \
    "    tcp flags syn notrack\n"                                                  \
    "    meta l4proto udp notrack\n"                                               \
    "  }\n"                                                                        \
    "  chain prerouting { type filter hook prerouting priority raw - 10; }\n"      \
    "  chain input { type filter hook input priority 1000000; }\n"                 \
    "  chain output {\n"                                                           \
    "    type filter hook output priority raw - 10\n"                              \
    "    meta priority %2$u udp dport %4$d update @lease { 53 } drop\n"            \
    "    meta priority %2$u udp dport 53 notrack\n"                                \
    "  }\n"                                                                        \
    "}\n"

/* For one family: %2$s is ip or ip6. */
#define LEASED "%2$s daddr @addresses_%2$s meta l4proto { tcp, udp } th dport @lease"
#define RULES                                                                             \
    "add rule inet %1$s prerouting iif != lo %2$s daddr @addresses_%2$s udp dport @lease" \
    " counter name arrived\n"                                                             \
    "add rule inet %1$s prerouting " LEASED " jump intercept\n"                           \
    "add rule inet %1$s output " LEASED " jump intercept\n"                               \
    "add rule inet %1$s input iif != lo %2$s daddr @addresses_%2$s udp dport 53"          \
    " counter name delivered\n"

int nd_lease_init(struct nd_lease *lease, const struct nd_addresses *addresses)
{
    *lease = (struct nd_lease){ .nft = nd_nft_new() };
    ND_AUTO(nd_script_deinit) struct nd_script script = { 0 };
    if (!lease->nft || nd_script_init(&script) < 0)
        return -ENOMEM;
    if (getrandom(&lease->id, sizeof(lease->id), 0) < 0)
        return -errno;

    /* Only a privileged socket may have so high a priority. It must also fit an int. */
    lease->id = lease->id >> 2 | 1u << 30;
    snprintf(lease->table, sizeof(lease->table), ND_INSTANCE_TABLE_PREFIX "%08x", lease->id);

    fprintf(script.out, TABLE, lease->table, lease->id, ND_LEASE_MS, DISCARD_PORT);
    nd_shared_write_sets(script.out, lease->table, addresses);
    fprintf(script.out, RULES, lease->table, "ip");
    fprintf(script.out, RULES, lease->table, "ip6");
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

    /* The rule's drop is its receipt. */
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

static int read_counter(const struct nd_lease *lease, const char *name, uint64_t *out)
{
    union nd_request request;
    nd_nft_begin(&request, NFT_MSG_GETOBJ, 0, NFPROTO_INET);
    mnl_attr_put_strz(&request.header, NFTA_OBJ_TABLE, lease->table);
    mnl_attr_put_strz(&request.header, NFTA_OBJ_NAME, name);
    mnl_attr_put_u32(&request.header, NFTA_OBJ_TYPE, htonl(NFT_OBJECT_COUNTER));

    ND_AUTO(nd_replies_deinit) struct nd_replies replies = { 0 };
    int ret = nd_netlink_ask(NETLINK_NETFILTER, &request, &replies);
    ND_REPLIES_FOR_EACH (msg, &replies)
        *out =
            nd_nft_number(nd_netlink_nested(nd_nft_attr(msg, NFTA_OBJ_DATA), NFTA_COUNTER_PACKETS));
    return ret;
}

bool nd_lease_queries_are_dropped(struct nd_lease *lease)
{
    /* In this order, a query on its way between the two counters does not look dropped. */
    uint64_t arrived = 0, delivered = 0;
    if (read_counter(lease, "arrived", &arrived) < 0 ||
        read_counter(lease, "delivered", &delivered) < 0)
        return false;

    if (delivered != lease->delivered) {
        /* Whatever arrived between the two readings is among these deliveries. */
        read_counter(lease, "arrived", &lease->arrived);
        lease->delivered = delivered;
        return false;
    }
    if (arrived - lease->arrived < DROPS_TO_BELIEVE)
        return false;
    lease->arrived = arrived;
    return true;
}
