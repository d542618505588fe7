/* The probe is the query with which neardns-node checks that the daemon answers. It also carries
 * the node's state to the daemon, and its reply carries the daemon's state back.
 *
 * A probe is an ordinary query for type A, with two EDNS options whose code is reserved for local
 * use (RFC 6891). The first option holds the node's report, and the second is empty. The kernel
 * cache never answers a query with two options, so it cannot hide a daemon that has stalled.
 *
 * Two releases run side by side during a rollout. So the numbers here must not change, and each
 * side must accept a message that carries no state. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "util/addr.h"
#include "wire/query.h"

#define ND_PROBE_OPTION 65001
#define ND_PROBE_SOURCES 8

enum nd_node_service {
    ND_NODE_SERVES, /* also the value when a probe has no valid report */
    ND_NODE_PAUSED,
    ND_NODE_NOT_INTERCEPTING,
    ND_NODE_SEES_NO_PODS,
    ND_NODE_SILENT, /* never sent; the daemon uses it when the probes have stopped */
    ND_NODE_SERVICES,
};

struct nd_node_report {
    enum nd_node_service service;
    /* How many pod addresses neardns-node leaves to the DNS Service. */
    uint16_t left_count;
    union nd_addr left[ND_PROBE_SOURCES]; /* the first few of those addresses */
};

/* The flags in the daemon's reply. */
enum {
    ND_DAEMON_REPLIED = 1, /* always set; a reply from the Service or an old daemon has no flags */
    ND_DAEMON_HAS_KERNEL_CACHE = 2,
    ND_DAEMON_HEARS_NO_UPSTREAM = 4, /* the cluster's DNS does not reply to the daemon */
    ND_DAEMON_HAS_NO_UPSTREAM = 8,   /* it has no server for names outside its zones */
};

#define ND_PROBE_MAX (ND_QUERY_WRITE_MAX + 11 + 16 * ND_PROBE_SOURCES)
#define ND_PROBE_REPLY_SIZE (ND_HEADER_SIZE + ND_OPT_SIZE + 5)

/* Writes a probe for `name`, and returns its length. */
size_t nd_probe_write(const uint8_t *name, const struct nd_node_report *report,
                      uint8_t out[static ND_PROBE_MAX]);

/* Whether a message might be a probe. This is cheap enough to call for every query. */
static inline bool nd_probe_may_be(const uint8_t *msg, size_t len)
{
    return len > ND_HEADER_SIZE && nd_get32(msg + len - 4) == (uint32_t)ND_PROBE_OPTION << 16;
}

/* Reads the report in a probe. Returns false if the message is not a probe. */
bool nd_probe_read(const uint8_t *msg, size_t len, struct nd_node_report *out);

/* Writes the reply to a probe. It has no question and no answer: only the flags, and the rcode that
 * the daemon gave for the probe's name. */
void nd_probe_write_reply(uint16_t id, enum nd_rcode rcode, uint8_t flags,
                          uint8_t out[static ND_PROBE_REPLY_SIZE]);

/* Returns the flags in a reply to a probe, or 0 if the reply has none. */
uint8_t nd_probe_reply_flags(const uint8_t *msg, size_t len);
