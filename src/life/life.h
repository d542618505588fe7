/* A daemon's life: taking over, serving, handing over, standing by, saving and stopping. Like the
 * resolver, it is given events and the time, does no I/O and reads no clock. docs/restarts.md
 * describes it for operators. */
#pragma once

#include "life/offer.h"
#include "life/override_store.h"
#include "life/saver.h"
#include "life/takeover.h"

/* The most daemons that may stand by at once. */
#define ND_STANDBYS_MAX 8

struct nd_life {
    struct nd_life_context cx;
    enum nd_phase phase;
    uint64_t entered_ms;
    uint64_t stopping_ms; /* when it was told to stop, or 0 */

    struct nd_takeover takeover;
    struct nd_offer offer;
    struct nd_saver saver;
    struct nd_override_store override_store;

    /* Links to older daemons, newest first. Each stands by for as long as anyone holds its link. */
    int standbys[ND_STANDBYS_MAX];
    size_t standby_count;
};

/* It starts in ND_TAKING_OVER, and must not be moved. */
void nd_life_init(struct nd_life *life, struct nd_life_context cx);

/* Closes its links. The disk must have no job. */
void nd_life_deinit(struct nd_life *life);

/* Does what is due. Call it after any event, and at least every 100 ms. Returns whether to call it
 * again at once. */
bool nd_life_step(struct nd_life *life, uint64_t now_ms);

void nd_life_stop(struct nd_life *life, uint64_t now_ms);

static inline bool nd_life_has_failed(const struct nd_life *life)
{
    return life->takeover.state == ND_TAKEOVER_FAILED;
}

/* Returns 0 if a newcomer may be given a link now, -EAGAIN if it should ask again, or -EMLINK if
 * too many daemons stand by. */
int nd_life_can_offer(const struct nd_life *life);

/* Takes a link on which the sockets have been sent. */
void nd_life_offer(struct nd_life *life, int link, uint64_t now_ms);

/* Takes the packet's descriptor, if it has one. */
void nd_life_received(struct nd_life *life, int link, const struct nd_packet *packet,
                      uint64_t now_ms);

/* The other end of the link has gone. */
void nd_life_closed(struct nd_life *life, int link, uint64_t now_ms);

/* The link to the daemon that should get our TCP clients, or ND_NO_LINK. */
int nd_life_replacement_link(const struct nd_life *life);

/* Flushes here, in the snapshot, and in the daemons that stand by. Once `done` is called,
 * saver.flush_error says whether the snapshot could bring the entries back. Returns 0, -EAGAIN
 * during a hand-over or exit, -EBUSY if a daemon that stands by is not reading, or -ENOMEM. */
int nd_life_flush(struct nd_life *life, const struct nd_selection *names,
                  nd_resolver_flushed_fn *done, void *ctx, uint64_t now_ms);

enum nd_override_action {
    ND_SET_OVERRIDE,
    ND_LIFT_OVERRIDE, /* the one of the same name and kind */
};

/* Changes the overrides here, in the state directory, and in the daemons that stand by. After
 * success, `change` is borrowed until a later step calls it. Returns 0, -EAGAIN or -EBUSY as for a
 * flush, or an error of nd_resolver_set_override. */
int nd_life_override(struct nd_life *life, enum nd_override_action action,
                     const struct nd_override *override, struct nd_override_change *change,
                     uint64_t now_ms);

/* An entry is new, or has a new expiry. */
void nd_life_stored(struct nd_life *life, struct nd_entry *entry);

/* error is 0 or a negative errno. */
void nd_life_disk_done(struct nd_life *life, int error, uint64_t now_ms);
