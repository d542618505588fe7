/* Checks that a name resolves on every intercepted address. It never blocks: each step sends a
 * query to each address, and reads the replies that have arrived so far. */
#pragma once

#include "node/addresses.h"
#include "node/state.h"
#include "wire/name.h"
#include "wire/probe.h"

struct nd_probe {
    const struct nd_addresses *addresses;
    const struct nd_name *name;
    uint32_t priority;
    int fds[ND_NODE_MAX_ADDRESSES];
    bool answered[ND_NODE_MAX_ADDRESSES];
    uint8_t flags[ND_NODE_MAX_ADDRESSES]; /* from the last reply on each address */
    const union nd_addr *failed_address;  /* the address that failed most recently */
};

/* `addresses` and `name` must outlive the probe. The sockets get `priority` as their SO_PRIORITY,
 * by which the rules of lease.c recognise them. */
void nd_probe_init(struct nd_probe *probe, const struct nd_addresses *addresses,
                   const struct nd_name *name, uint32_t priority);

/* Closes the sockets and forgets the replies. The probe may still be used. */
void nd_probe_reset(struct nd_probe *probe);

/* Sends the queries again, and reads the replies so far. Returns ND_INTERCEPTING if every address
 * has answered since the last time that was returned. Otherwise returns the fault that it found, or
 * ND_NO_REPLY if an address has yet to answer. */
enum nd_state nd_probe_step(struct nd_probe *probe, const struct nd_node_report *report);

/* Whether the daemon's last reply on any address had this flag. */
bool nd_probe_has_flag(const struct nd_probe *probe, uint8_t flag);

/* Steps a probe whose queries go to the Service. Returns whether a server other than the daemon has
 * answered since the last call. Each call asks from new ports, so that the queries can reach
 * different pods of the Service. */
bool nd_probe_others_answer(struct nd_probe *probe, const struct nd_node_report *report);
