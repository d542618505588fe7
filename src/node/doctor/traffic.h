/* Watches the node's DNS packets for a few seconds, through a temporary nftables table that changes
 * no packet. */
#pragma once

#include "node/addresses.h"
#include "wire/name.h"

struct nd_traffic {
    bool service_answers;
    bool pods_ask_service;   /* netfilter saw a pod's query addressed to the ClusterIP */
    bool pods_ask_endpoints; /* it saw one already translated to a DNS pod's address */
};

/* While it watches, it also asks the Service for `name`. Logs its failure, and returns 0 or a
 * negative errno. */
int nd_traffic_watch(const struct nd_addresses *service, const struct nd_name *name,
                     struct nd_traffic *out);
