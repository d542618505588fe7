/* The new daemon's side of a hand-over. It asks the old daemon for its cache, tests the upstreams,
 * and decides when to serve. If no daemon is running, it starts from the snapshot. */
#pragma once

#include "life/dump.h"
#include "resolver/zone.h"

/* Set cx and began_ms, set link to ND_NO_LINK, and zero the rest. */
struct nd_takeover {
    struct nd_life_context *cx;
    enum {
        ND_TAKEOVER_ASKING,
        ND_TAKEOVER_RECEIVING,
        ND_TAKEOVER_VERIFYING, /* testing the zones that work in the old daemon */
        ND_TAKEOVER_CLAIMING,  /* ready, and waiting for the old daemon to stop serving */
        ND_TAKEOVER_MAY_SERVE,
        ND_TAKEOVER_FAILED, /* the reason has been logged */
    } state;
    int link;
    bool must_wait;                    /* the old daemon has sent ND_PACKET_WAIT */
    struct nd_snapshot_reader *reader; /* NULL once no more entries are accepted */

    uint64_t began_ms, stepped_ms, asked_ms, heard_ms;
    uint64_t probe_ms; /* when the next probes are due */

    /* This process was paused since it last asked, so the old daemon may have given up on it. */
    bool has_stalled;

    /* The queries that test the zones. An item with an empty key marks a zone that does not work in
     * the old daemon either. */
    struct nd_test_question *questions;
    size_t question_count;
};

void nd_takeover_deinit(struct nd_takeover *takeover);

/* Call this often, until the state is ND_TAKEOVER_MAY_SERVE or ND_TAKEOVER_FAILED. Returns the link
 * to the old daemon if this call opened it, and otherwise ND_NO_LINK. */
int nd_takeover_step(struct nd_takeover *takeover);

/* Handles a packet from the old daemon that carries no descriptor. */
void nd_takeover_received(struct nd_takeover *takeover, const struct nd_packet *packet);

/* Reports that the link to the old daemon has closed. */
void nd_takeover_closed(struct nd_takeover *takeover);
