/* Decides which of the host's own clients the BPF program may answer. A flow is a client's address
 * with the address and port that it queries. A flow is admitted for a few seconds after one of its
 * queries has reached the daemon, which shows that the firewall and the access list allow it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "kernel/shared.h"
#include "util/addr.h"

/* What the daemon keeps beside shared->flows. A zeroed struct is empty. */
struct nd_flows {
    uint64_t tested_ms[ND_KERNEL_FLOWS];
    uint64_t until_ms; /* when the most recently admitted flow expires */
};

/* Call this for a query that the daemon has accepted. It admits or renews the flow if that is due,
 * and returns whether the program may answer this client. */
bool nd_flows_admit(struct nd_flows *flows, struct nd_kernel_shared *shared,
                    const union nd_addr *client, const union nd_addr *server, uint64_t now_ms);

/* Ends the admission of every flow. */
void nd_flows_revoke(struct nd_flows *flows, struct nd_kernel_shared *shared);
