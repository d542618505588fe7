#include "kernel/flows.h"

#include <string.h>

#include "kernel/address.h"
#include "util/macro.h"

#define ADMITTED_MS 4000
#define RENEW_MS 2000
#define RETEST_MS 200

/* A process that queries an address of its own host sends from that same address, or from
 * 127.0.0.1. Queries from any other source do not come through loopback. */
static bool comes_through_loopback(const union nd_addr *client, const union nd_addr *server)
{
    if (client->sa.sa_family == AF_INET6)
        return !client->in6.sin6_scope_id && nd_addr_same_host(client, server);
    return ntohl(client->in.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET ||
           nd_addr_same_host(client, server);
}

/* Tests whether the program's replies would reach this client, by sending a datagram that the
 * program returns to its sender. A firewall does not see such a packet as a reply, but as a new
 * packet from the server's port, which strict rules drop. Loopback delivers the datagram before
 * send returns, unless the kernel is so busy that it defers packets. */
static bool turned_packets_arrive(const struct nd_kernel_shared *shared, union nd_addr client,
                                  const union nd_addr *server)
{
    client.in.sin_port = 0; /* the port has the same offset in both families */
    uint64_t echo;

    ND_AUTO(nd_closep)
    int fd = socket(client.sa.sa_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    return fd >= 0 && bind(fd, &client.sa, nd_addr_size(&client)) == 0 &&
           connect(fd, &server->sa, nd_addr_size(server)) == 0 &&
           send(fd, &shared->echo, sizeof(echo), 0) == sizeof(echo) &&
           recv(fd, &echo, sizeof(echo), 0) == sizeof(echo);
}

bool nd_flows_admit(struct nd_flows *flows, struct nd_kernel_shared *shared,
                    const union nd_addr *client, const union nd_addr *server, uint64_t now_ms)
{
    if (!comes_through_loopback(client, server))
        return false;

    struct nd_kernel_endpoints ends = { nd_kernel_address_of(client), nd_kernel_address_of(server),
                                        .port = htons(nd_addr_port(server)) };
    size_t index = nd_kernel_flow_index(&ends);
    struct nd_kernel_flow *flow = &shared->flows[index];

    /* When two clients hash to the same element, the one that was admitted first keeps it. */
    bool admitted = now_ms < flow->until_ms;
    if (admitted && !nd_kernel_same_endpoints(&flow->ends, &ends))
        return false;
    if (now_ms + ADMITTED_MS < flow->until_ms + RENEW_MS ||
        now_ms < flows->tested_ms[index] + RETEST_MS)
        return admitted;

    nd_kernel_open_port(shared, nd_addr_port(server));
    flows->tested_ms[index] = now_ms;
    if (!turned_packets_arrive(shared, *client, server)) {
        flow->until_ms = 0;
        flows->tested_ms[index] += admitted ? 0 : RENEW_MS;
        return false;
    }

    flow->ends = ends;
    flow->renew_ms = now_ms + RENEW_MS;
    flows->until_ms = now_ms + ADMITTED_MS;
    __atomic_store_n(&flow->until_ms, flows->until_ms, __ATOMIC_RELEASE);
    return true;
}

void nd_flows_revoke(struct nd_flows *flows, struct nd_kernel_shared *shared)
{
    *flows = (struct nd_flows){ 0 };
    memset(shared->ports, 0, sizeof(shared->ports));
    for (size_t i = 0; i < ND_KERNEL_FLOWS; i++)
        shared->flows[i].until_ms = 0;
}
