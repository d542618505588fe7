/* The new daemon's side of a hand-over. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "daemon/restart/link.h"
#include "wire/route.h"

#define ND_MAX_STANDBYS 64

struct nd_daemon;
struct nd_proof;

/* All zeroes at first, apart from control_fd. */
struct nd_takeover {
    struct nd_link *link; /* to the newest of the older daemons that is left */
    struct nd_snapshot_reader *reader;
    int control_fd; /* or -1 */
    bool offered;
    uint64_t heard_ms;

    struct nd_proof *proofs; /* one without a question is for a zone that is down */
    size_t proof_count;

    /* Links to still older daemons, newest first, which wait while these are open. */
    int standbys[ND_MAX_STANDBYS];
    size_t standby_count;
};

/* If a daemon is serving at the control path, gets its sockets and cache, and runs the loop until
 * every zone that works there works here too. The old daemon serves on until nd_takeover_commit.
 * Returns 1, 0 if there is none to take over from, or a negative errno once logged. */
int nd_takeover_prepare(struct nd_daemon *daemon);

/* The step of nd_takeover_prepare that starts to read the old daemon's offer. Owns link_fd. */
void nd_takeover_begin(struct nd_daemon *daemon, int link_fd);

void nd_takeover_commit(struct nd_takeover *takeover);

/* Passes a flush on to the daemons that stand by, so that none brings the entries back. */
void nd_takeover_flushed(struct nd_takeover *takeover, const struct nd_selection *names);

void nd_takeover_end(struct nd_takeover *takeover);
