/* The snapshot in the state directory. The loop makes the pieces, and the thread pool writes them
 * to a new file, which takes the old one's place only when it is whole and on disk. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "cache/cache.h"

struct nd_daemon;
struct nd_save;

/* All zeroes at first. */
struct nd_state {
    struct nd_save *save; /* in hand, or NULL */
    uint64_t due_ms;
    uint64_t saved_replies; /* how many had come from upstream by the last save */
    bool outdated;          /* there has been a flush since the last save began */
    bool last_begun;
    int flush_error; /* why the file still holds what was last flushed, or 0 */
};

/* Blocks. A snapshot that cannot be used is reported, and skipped whole. */
void nd_state_load(struct nd_daemon *daemon);

/* Blocks, on any thread. Says so now if a save there would fail. */
void nd_state_check(const char *dir);

/* Whether a name in the state directory is one that we would leave there. */
bool nd_state_owns_file(const char *name);

/* Saves now and then. */
void nd_state_beat(struct nd_daemon *daemon);

/* Call before a flush, which then ends only once the file has been rewritten or removed. */
void nd_state_outdate(struct nd_daemon *daemon);

/* Whether the file may still hold what has been flushed. */
bool nd_state_is_outdated(const struct nd_state *state);

/* Leaves the file for a while to a daemon that is on its way out. */
void nd_state_postpone(struct nd_state *state);

/* Takes a step in the save at exit, which stays open for what is still being fetched until
 * `may_end`. Returns whether all that can be done for now has been. */
bool nd_state_save_last(struct nd_daemon *daemon, bool may_end);

void nd_state_entry_stored(struct nd_state *state, struct nd_entry *entry);

/* Gives up a save in hand. Its memory goes when the loop has run on. */
void nd_state_abandon(struct nd_state *state);
