/* The new daemon's side of a hand-over: how it gets the cache, and when it may serve. */
#pragma once

#include "life/dump.h"
#include "resolver/zone.h"

/* All zeroes at first, apart from cx. */
struct nd_takeover {
    struct nd_life_context *cx;
    enum {
        ND_TAKEOVER_ASKING,
        ND_TAKEOVER_RECEIVING,
        ND_TAKEOVER_PROVING,  /* that each zone that works there works here too */
        ND_TAKEOVER_CLAIMING, /* it is ready, and waits for the old daemon to yield */
        ND_TAKEOVER_MAY_SERVE,
        ND_TAKEOVER_FAILED, /* and has said why */
    } state;
    int link;
    bool must_wait;                    /* the old daemon is of a release that yields */
    struct nd_snapshot_reader *reader; /* NULL once no more entries are taken */

    uint64_t began_ms, stepped_ms, asked_ms, heard_ms;
    uint64_t probe_ms; /* when the next probes are due */
    bool has_stalled;  /* since it last asked, so the old daemon may have given up on it */

    struct nd_test_question
        *proofs; /* one without a question is for a zone that does not work there */
    size_t proof_count;
};

void nd_takeover_deinit(struct nd_takeover *takeover);

/* Call often until the state is one of the last two. Returns a link that it has opened, if any. */
int nd_takeover_step(struct nd_takeover *takeover);

/* A packet without a descriptor has come on its link. */
void nd_takeover_received(struct nd_takeover *takeover, const struct nd_packet *packet);

/* Its link has ended. */
void nd_takeover_closed(struct nd_takeover *takeover);
