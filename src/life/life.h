/* The life cycle of one daemon process: taking over, serving, handing over, standing by, saving the
 * cache and stopping. Like the resolver, this code is given events and the time, and neither does
 * I/O nor reads a clock. docs/restarts.md describes the behaviour for operators. */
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
    uint64_t stopping_ms; /* when the daemon was told to stop, or 0 */

    struct nd_takeover takeover;
    struct nd_offer offer;
    struct nd_saver saver;
    struct nd_override_store override_store;

    /* Links to older daemons, newest first. An older daemon stands by for as long as any process
     * holds the other end of its link. */
    int standbys[ND_STANDBYS_MAX];
    size_t standby_count;
};

/* The first phase is ND_TAKING_OVER. The struct must not be moved afterwards. */
void nd_life_init(struct nd_life *life, struct nd_life_context cx);

/* Closes all links. No disk job may be in progress. */
void nd_life_deinit(struct nd_life *life);

/* Does the work that is due. Call it after every event, and at least every 100 ms. Returns true if
 * more work is ready, so that it should be called again at once. */
bool nd_life_step(struct nd_life *life, uint64_t now_ms);

void nd_life_stop(struct nd_life *life, uint64_t now_ms);

static inline bool nd_life_has_failed(const struct nd_life *life)
{
    return life->takeover.state == ND_TAKEOVER_FAILED;
}

/* Returns 0 if a hand-over to a new daemon may begin now, -EAGAIN if the new daemon should ask
 * again, or -EMLINK if too many daemons are standing by. */
int nd_life_can_offer(const struct nd_life *life);

/* Begins a hand-over, and takes ownership of the link. The caller has already sent the sockets. */
void nd_life_offer(struct nd_life *life, int link, uint64_t now_ms);

/* Handles a packet from another daemon, and takes ownership of its descriptor if it has one. */
void nd_life_received(struct nd_life *life, int link, const struct nd_packet *packet,
                      uint64_t now_ms);

/* Reports that the other end of the link has closed. */
void nd_life_closed(struct nd_life *life, int link, uint64_t now_ms);

/* Returns the link to the daemon that serves in place of this daemon, or ND_NO_LINK. That daemon is
 * the successor, or an older daemon that serves again. It gets the TCP clients and the history. */
int nd_life_replacement_link(const struct nd_life *life);

/* Removes the names from the cache, from the snapshot, and from the daemons that stand by. When
 * `done` is called, saver.flush_error is nonzero if the snapshot could still bring them back.
 * Returns 0, -EAGAIN during a hand-over or exit, -EBUSY if a daemon that stands by is not reading
 * its link, or -ENOMEM. */
int nd_life_flush(struct nd_life *life, const struct nd_selection *names,
                  nd_resolver_flushed_fn *done, void *ctx, uint64_t now_ms);

enum nd_override_action {
    ND_SET_OVERRIDE,
    ND_LIFT_OVERRIDE, /* removes the override with the same name and kind */
};

/* Changes the overrides in this daemon, in the state directory, and in the daemons that stand by.
 * On success, `change` is borrowed until a later step calls change->done. Returns 0, -EAGAIN or
 * -EBUSY as nd_life_flush does, or an error of nd_resolver_set_override. */
int nd_life_override(struct nd_life *life, enum nd_override_action action,
                     const struct nd_override *override, struct nd_override_change *change,
                     uint64_t now_ms);

/* Reports that a cache entry is new or has a new expiry, so that a save or a hand-over in progress
 * includes it. */
void nd_life_stored(struct nd_life *life, struct nd_entry *entry);

/* Reports the end of a job on the snapshot. `error` is 0 or a negative errno. */
void nd_life_disk_done(struct nd_life *life, int error, uint64_t now_ms);
