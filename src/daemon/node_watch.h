/* Handles the probes that neardns-node sends to the daemon. A probe carries a report on the node,
 * and the reply tells neardns-node about the daemon's state. */
#pragma once

#include "resolver/resolver.h"
#include "wire/probe.h"

/* Zero the struct before use. */
struct nd_node_watch {
    struct nd_node_report report;
    uint64_t reported_ms; /* 0 if no neardns-node has ever probed */
};

/* Returns whether the query is a probe from this host, and if so records the report in it. */
bool nd_node_watch_note(struct nd_node_watch *watch, const struct nd_client *client,
                        const uint8_t *msg, size_t len);

/* Returns the latest report, or ND_NODE_SILENT if the probes have stopped. If no neardns-node has
 * ever probed, the report shows no problem. */
struct nd_node_report nd_node_watch_report(const struct nd_node_watch *watch, uint64_t now_ms);

/* Writes the reply to a probe, which is sent in place of the resolver's reply. */
void nd_node_watch_reply(const struct nd_resolver *resolver, bool has_kernel_cache,
                         const struct nd_reply *reply, uint8_t out[static ND_PROBE_REPLY_SIZE]);
