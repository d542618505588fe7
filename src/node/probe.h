/* Asks the daemon for a name on every address, without ever waiting for it. */
#pragma once

#include "node/addresses.h"
#include "node/state.h"

struct nd_question {
    uint8_t wire[300];
    size_t len;
};

/* Returns 0, or -EINVAL for a bad name. */
int nd_question_parse(const char *name, struct nd_question *out);

struct nd_probe {
    const struct nd_addresses *addresses;
    const struct nd_question *question;
    uint32_t priority;
    int fds[ND_NODE_MAX_ADDRESSES];
    bool answered[ND_NODE_MAX_ADDRESSES];
    const union nd_addr *culprit; /* of the last result but ND_INTERCEPTING */
};

/* Borrows both pointers. The sockets get `priority` as their SO_PRIORITY. */
void nd_probe_init(struct nd_probe *probe, const struct nd_addresses *addresses,
                   const struct nd_question *question, uint32_t priority);
void nd_probe_deinit(struct nd_probe *probe);

/* Asks again, and reads the replies so far. Returns ND_INTERCEPTING if every address has answered
 * since it last returned that, ND_NO_REPLY if one has yet to, or else what is wrong. */
enum nd_state nd_probe_step(struct nd_probe *probe);
