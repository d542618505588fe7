#include "kernel/pods.h"

#include "kernel/address.h"
#include "kernel/devices.h"
#include "util/log.h"

static int set_allowed(const struct nd_program *program, const struct nd_cidr *ranges, size_t count)
{
    struct nd_kernel_range range;
    while (nd_program_any_key(program, ND_MAP_ALLOWED, &range) == 0)
        if (nd_program_take(program, ND_MAP_ALLOWED, &range, NULL) < 0)
            return -1;

    /* If a range cannot be added, the daemon answers the pods in that range itself. */
    for (size_t i = 0; i < count; i++) {
        bool is_ipv6 = ranges[i].base.sa.sa_family == AF_INET6;
        struct nd_kernel_address base = nd_kernel_address_of(&ranges[i].base);
        range = nd_kernel_range_of(&base, is_ipv6, ranges[i].bits + (is_ipv6 ? 0 : 96));
        nd_program_put(program, ND_MAP_ALLOWED, &range, &(__u8){ 1 });
    }
    return 0;
}

static void follow_devices(const struct nd_program *program)
{
    int ret = program->is_filter ? 0 : nd_devices_follow(program->fd);
    if (program->is_filter || ret < 0)
        nd_log("answering pods in the kernel, but only on loopback and not on their veths: %s",
               ret < 0 ? strerror(-ret) : "that needs Linux 6.6");
    else
        nd_log("answering pods in the kernel");
}

bool nd_pods_are_served(const struct nd_pods *pods, const struct nd_program *program,
                        const union nd_addr *server)
{
    struct nd_kernel_address address = nd_kernel_address_of(server);
    for (size_t i = 0; i < pods->server_count; i++)
        if (nd_kernel_same_address(&program->shared->servers[i], &address))
            return nd_addr_port(server) == ND_KERNEL_POD_PORT;
    return false;
}

void nd_pods_serve(struct nd_pods *pods, const struct nd_program *program,
                   const union nd_addr *server, const struct nd_cidr *allowed, size_t count)
{
    if (nd_addr_port(server) != ND_KERNEL_POD_PORT || pods->server_count == ND_KERNEL_SERVERS ||
        nd_pods_are_served(pods, program, server) ||
        (!pods->server_count && set_allowed(program, allowed, count) < 0))
        return;

    program->shared->servers[pods->server_count++] = nd_kernel_address_of(server);
    nd_kernel_open_port(program->shared, ND_KERNEL_POD_PORT);
    if (!pods->follows_devices)
        follow_devices(program);
    pods->follows_devices = true;
}

void nd_pods_revoke(struct nd_pods *pods, const struct nd_program *program, uint64_t now_ms)
{
    pods->server_count = 0;
    memset(program->shared->servers, 0, sizeof(program->shared->servers));
    program->shared->revoked_ms = now_ms;
}
