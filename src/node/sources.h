/* Decides for each source, which is a pod's address, whether its queries are intercepted.
 *
 * A NetworkPolicy or a route may let a pod reach the Service but not the daemon, and only a real
 * packet can show that. So the shared table holds trials. Before the firewall sees a trial packet,
 * a rule adds the packet's source to the set `dropped`. After the firewall, another rule removes
 * the source again. If the source stays in the set, the packet was dropped, and the pod is "left to
 * the Service": its later queries are not intercepted. */
#pragma once

#include "node/nft.h"
#include "util/addr.h"

#define ND_SOURCES_MAX 256

struct nd_sources {
    bool pods_ask; /* a pod's query has arrived in the last ten minutes */

    /* The sources that are left to the Service, and have sent a query in the last ten minutes. */
    size_t left_count;
    union nd_addr left[ND_SOURCES_MAX];
};

/* Writes the trials' sets and rules for the shared table. The rules must come first in that table's
 * base chains and in its chain from_us. The caller's rules in from_us must then send the daemon's
 * remaining UDP replies to the chain reply_ip or reply_ip6. */
void nd_sources_write_rules(FILE *out);

/* These return 0 or a negative errno. */
int nd_sources_read(struct nd_sources *out);

/* Empties the sets `dropped`, so that every source gets a new trial. Fails if the shared table does
 * not exist. */
int nd_sources_retry_all(struct nft_ctx *nft);
