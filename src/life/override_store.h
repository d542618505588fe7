/* Makes the overrides (blocks and pins) outlast this process. It copies them to a file in the state
 * directory, and to the daemons that serve before and after this daemon. Every copy holds the whole
 * table. */
#pragma once

#include "life/io.h"
#include "util/list.h"

/* A command that is waiting for its change to take full effect. The caller owns the struct. */
struct nd_override_change {
    /* `error` is 0, -ENOMEDIUM if there is no state directory, or the negative errno with which
     * writing the file failed. */
    void (*done)(struct nd_override_change *change, int error);
    struct nd_list link;
};

/* Set cx, initialize the list, and zero the rest. */
struct nd_override_store {
    struct nd_life_context *cx;
    struct nd_list changes;
    bool has_inherited; /* the table came from the daemon that is handing over */

    uint64_t saved_changes; /* the table's count of changes when the last write began */
    bool is_outdated;       /* the file must be rewritten even if that count is the same */
    uint8_t *writing;       /* the bytes that are being written, or NULL */
    int error;              /* the result of the last write */
    uint64_t retry_ms;      /* when to try again if that write failed */
};

/* No write may be in progress. */
void nd_override_store_deinit(struct nd_override_store *store);

/* Sends the table to another daemon. */
void nd_override_store_send(const struct nd_override_store *store, int link);

/* Replaces the table with the table that another daemon has sent. */
void nd_override_store_received(struct nd_override_store *store, const struct nd_packet *packet);

/* Replaces the table with the file's contents, unless a table was inherited in a hand-over. Returns
 * 0, or an error of nd_overrides_read. */
int nd_override_store_load(struct nd_override_store *store, const uint8_t *bytes, size_t len);

/* Writes the file if it is out of date, and completes the changes that have taken full effect. Call
 * it only while no other daemon can have taken over from this daemon. */
void nd_override_store_step(struct nd_override_store *store, bool has_disk);

/* Another daemon must not be allowed to serve until this is true after a step. Otherwise both
 * daemons could write the file at once. */
static inline bool nd_override_store_is_settled(const struct nd_override_store *store)
{
    return !store->writing && nd_list_empty(&store->changes);
}

/* Reports the end of a write. `error` is 0 or a negative errno. */
void nd_override_store_disk_done(struct nd_override_store *store, int error);
