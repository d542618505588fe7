/* The old daemon's side of a hand-over. It sends the new daemon the cache, the health of the
 * servers, and queries with which to test the upstreams. */
#pragma once

#include "life/dump.h"

/* Set cx, set link to ND_NO_LINK, and zero the rest. */
struct nd_offer {
    struct nd_life_context *cx;
    int link; /* to the successor, or ND_NO_LINK */
    struct nd_dump *dump;
    bool is_complete;
    uint64_t began_ms, progress_ms;

    uint64_t next_check_ms; /* when this daemon next tests its own zones */
};

/* Takes ownership of the link and returns true, or returns false if memory is short. */
bool nd_offer_begin(struct nd_offer *offer, int link);

/* Sends the next piece of the cache. Call it until the new daemon takes over or the offer ends.
 * Returns true if it should be called again at once. */
bool nd_offer_step(struct nd_offer *offer);

/* Whether the new daemon has made no progress for so long that the offer should end. */
bool nd_offer_has_lapsed(const struct nd_offer *offer);

/* Passes on an entry that was stored after the offer began, so that the successor does not have to
 * fetch it again. */
void nd_offer_stored(struct nd_offer *offer, struct nd_entry *entry);

/* Closes the link, if there is one. */
void nd_offer_end(struct nd_offer *offer);
