/* Support for kube-proxy's IPVS mode. IPVS takes a ClusterIP's packets even if they are exempt from
 * conntrack, so intercepted packets need extra rules that hide them from it. */
#pragma once

#include <stdio.h>

#include "node/addresses.h"

#define ND_IPVS_CHAIN "before_ipvs_input" /* one of the chains that hide packets */

bool nd_ipvs_is_in_use(void);

/* Writes the shared table's rules that hide intercepted packets from IPVS. */
void nd_ipvs_write_rules(FILE *out);

/* Whether interception would let pods past their egress policy, as it does on a node with both IPVS
 * and Calico. For an address that IPVS serves, Calico postpones the egress policy until the packet
 * leaves the node for one of the Service's pods, and an intercepted packet never does. Call it from
 * one thread only. */
bool nd_ipvs_skips_policy(const struct nd_addresses *addresses);
