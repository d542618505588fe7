/* Gives the BPF program what it needs to answer pods: the addresses that neardns-node intercepts,
 * and the access list. The daemon does not admit pods one by one, as it does the host's clients,
 * because a pod's query passes the firewall before it is bounced to the program. */
#pragma once

#include <stdbool.h>

#include "kernel/program.h"
#include "util/addr.h"

/* Start with a zeroed struct. */
struct nd_pods {
    size_t server_count;
    bool follows_devices;
};

/* Lets the program answer pods at `server`, an address of the daemon's that neardns-node
 * intercepts. The `allowed` ranges are read only when no address is being served yet, as after
 * nd_pods_revoke. */
void nd_pods_serve(struct nd_pods *pods, const struct nd_program *program,
                   const union nd_addr *server, const struct nd_cidr *allowed, size_t count);

bool nd_pods_are_served(const struct nd_pods *pods, const struct nd_program *program,
                        const union nd_addr *server);

void nd_pods_revoke(struct nd_pods *pods, const struct nd_program *program, uint64_t now_ms);
