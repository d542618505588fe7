/* Keeps the overrides alive beyond this process: in a file of the state directory, and in the
 * daemons that serve before and after it. Each copy is always the whole table. */
#pragma once

#include "life/io.h"
#include "util/list.h"

/* A command that waits for its change to take full effect. The caller owns it. */
struct nd_override_change {
    /* error is 0, -ENOMEDIUM without a state directory, or why the file could not be written. */
    void (*done)(struct nd_override_change *change, int error);
    struct nd_list link;
};

/* All zeroes at first, apart from cx and the list. */
struct nd_override_store {
    struct nd_life_context *cx;
    struct nd_list changes;
    bool has_inherited; /* the table, from the daemon that it is taking over from */

    uint64_t saved_changes; /* the table's count when the last write began */
    bool is_outdated;       /* the file, even if that count has not moved */
    uint8_t *writing;       /* the bytes that the disk has, or NULL */
    int error;              /* of the last write */
    uint64_t retry_ms;      /* after an error */
};

/* The disk must have no job. */
void nd_override_store_deinit(struct nd_override_store *store);

/* Sends the table to another daemon. */
void nd_override_store_send(const struct nd_override_store *store, int link);

/* Takes the table that another daemon has sent. */
void nd_override_store_received(struct nd_override_store *store, const struct nd_packet *packet);

/* Takes the table from the file's bytes, unless it has inherited one. Returns 0, or an error of
 * nd_overrides_read. */
int nd_override_store_load(struct nd_override_store *store, const uint8_t *bytes, size_t len);

/* Writes the file if it is behind, and ends the changes that have taken full effect. Call it only
 * in a daemon that no other can have taken over from. */
void nd_override_store_step(struct nd_override_store *store, bool has_disk);

/* Until this is true after a step, no other daemon may be let serve, or both could be writing. */
static inline bool nd_override_store_is_settled(const struct nd_override_store *store)
{
    return !store->writing && nd_list_empty(&store->changes);
}

/* error is 0 or a negative errno. */
void nd_override_store_disk_done(struct nd_override_store *store, int error);
