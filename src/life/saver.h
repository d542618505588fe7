/* Decides when the snapshot is written, and splits each save into disk jobs. Only one job runs at a
 * time. */
#pragma once

#include "life/dump.h"
#include "util/buffer.h"

enum nd_save_state {
    ND_SAVE_IDLE,
    ND_SAVE_CREATING,
    ND_SAVE_OPEN, /* the temporary file is open, and no job is running */
    ND_SAVE_WRITING,
    ND_SAVE_COMMITTING,
    ND_SAVE_CLEANING,   /* removing files after a failure */
    ND_SAVE_CANCELLING, /* waiting for the job of a cancelled save to end */
    ND_SAVE_STATES,
};

enum nd_save_event {
    ND_SAVE_DUE,
    ND_SAVE_HAS_BYTES,
    ND_SAVE_MAY_END,
    ND_SAVE_JOB_DONE,
    ND_SAVE_JOB_FAILED,
    ND_SAVE_CANCELLED,
    ND_SAVE_EVENTS,
};

/* Returns the same state if the event does not apply to it. */
enum nd_save_state nd_save_next(enum nd_save_state state, enum nd_save_event event);

/* Set cx, and zero the rest. */
struct nd_saver {
    struct nd_life_context *cx;
    bool has_disk; /* a state directory is set */
    enum nd_save_state state;
    struct nd_dump *dump;
    struct nd_buffer pending, writing;
    bool lost_bytes; /* memory ran short, so this save is incomplete */

    uint64_t due_ms;
    uint64_t saved_replies; /* the count of upstream replies when the last save began */
    bool wanted;            /* start a save as soon as possible, whatever due_ms says */

    bool outdated;   /* the snapshot may hold flushed entries, so flush commands must wait */
    int flush_error; /* why the last flush could not clear the snapshot, or 0 */
};

void nd_saver_deinit(struct nd_saver *saver);

/* Abandons the save in progress, if there is one, and makes a new save due. */
void nd_saver_cancel(struct nd_saver *saver);

/* Delays the first save of a daemon that has just begun to serve, because the daemon before it may
 * still be saving. */
void nd_saver_postpone(struct nd_saver *saver);

/* Starts a new save, and abandons any save in progress. */
void nd_saver_restart(struct nd_saver *saver);

/* Call this before a flush. The flush then completes only once the snapshot has been rewritten or
 * removed. */
void nd_saver_outdate(struct nd_saver *saver);

/* Requests a save if it is time for one and anything has been fetched since the last save. */
void nd_saver_want_if_due(struct nd_saver *saver);

/* Advances the save. While `may_end` is false, the save stays open to take the entries that are
 * still being fetched. Returns true if it should be called again at once. */
bool nd_saver_step(struct nd_saver *saver, bool may_end);

/* Whether the saver is idle, or has added the whole cache and only has to finish the file. */
bool nd_saver_is_settled(const struct nd_saver *saver);

void nd_saver_stored(struct nd_saver *saver, struct nd_entry *entry);
void nd_saver_disk_done(struct nd_saver *saver, int error);
