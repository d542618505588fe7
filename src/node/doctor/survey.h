/* Gathers facts about the node for the doctor. These functions change nothing, and leave it to
 * doctor.c to judge the facts. */
#pragma once

#include "node/addresses.h"

enum nd_proxy {
    ND_PROXY_NONE,
    ND_PROXY_IPTABLES,
    ND_PROXY_NFTABLES,
    ND_PROXY_IPVS,
};

enum nd_proxy nd_survey_proxy(void);

struct nd_service {
    char name[64];
    union nd_addr address;
};

/* Finds the Services with UDP port 53 in the environment variables that the kubelet sets. It skips
 * any with "-upstream" in its name, which is the second Service that a node cache forwards to.
 * Returns how many it stored in `out`. */
size_t nd_survey_services(struct nd_service *out, size_t most);

/* The addresses at which some program has a UDP socket on port 53, apart from loopback. */
struct nd_addresses nd_survey_listeners(void);

/* Whether a routing rule comes before the table of the node's own addresses. */
bool nd_survey_routes_before_local(void);

bool nd_survey_kernel_is_at_least(unsigned major, unsigned minor);
bool nd_survey_kernel_has_btf(void);
