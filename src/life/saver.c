#include "life/saver.h"

#include <errno.h>
#include <string.h>

/* A larger cache is saved less often, which limits the writes to a few MB a minute. */
#define FIRST_SAVE_MS 10000
#define SAVE_EVERY_MS 60000
#define SAVE_EVERY_MS_PER_ENTRY 1

/* While this much is waiting for the disk, newly fetched entries are left for the next save. */
#define PENDING_MAX_BYTES (16 << 20)

enum nd_save_state nd_save_next(enum nd_save_state state, enum nd_save_event event)
{
    bool has_job = state != ND_SAVE_IDLE && state != ND_SAVE_OPEN;
    bool is_writing = state == ND_SAVE_CREATING || state == ND_SAVE_WRITING;

    switch (event) {
    case ND_SAVE_DUE:
        return state == ND_SAVE_IDLE ? ND_SAVE_CREATING : state;
    case ND_SAVE_HAS_BYTES:
        return state == ND_SAVE_OPEN ? ND_SAVE_WRITING : state;
    case ND_SAVE_MAY_END:
        return state == ND_SAVE_OPEN ? ND_SAVE_COMMITTING : state;
    case ND_SAVE_JOB_DONE:
        return is_writing ? ND_SAVE_OPEN : has_job ? ND_SAVE_IDLE : state;
    case ND_SAVE_JOB_FAILED:
        return is_writing || state == ND_SAVE_COMMITTING || state == ND_SAVE_OPEN ? ND_SAVE_CLEANING
                                                                                  : ND_SAVE_IDLE;
    default:
        return has_job ? ND_SAVE_CANCELLING : ND_SAVE_IDLE;
    }
}

static void keep_piece(void *ctx, const uint8_t *piece, size_t len)
{
    struct nd_saver *saver = ctx;
    uint8_t *room = nd_buffer_reserve(&saver->pending, len);
    saver->lost_bytes |= !room;
    if (room) {
        memcpy(room, piece, len);
        saver->pending.end += len;
    }
}

static void start_job(struct nd_saver *saver, enum nd_disk_job job)
{
    const struct nd_life_io *io = &saver->cx->io;
    nd_buffer_deinit(&saver->writing);
    saver->writing = saver->pending;
    saver->pending = (struct nd_buffer){ 0 };
    io->disk(io->ctx, job, saver->writing.data, nd_buffer_len(&saver->writing));
}

static void begin(struct nd_saver *saver)
{
    struct nd_life_context *cx = saver->cx;
    saver->wanted = false;
    saver->saved_replies = nd_histogram_count(&cx->stats->latency_us.upstream);
    saver->due_ms =
        cx->now_ms + SAVE_EVERY_MS + nd_cache_usage(cx->cache).entries * SAVE_EVERY_MS_PER_ENTRY;
    saver->dump = nd_dump_new(cx, keep_piece, saver);
    saver->lost_bytes = !saver->dump;
}

/* Applies an event. Every change of state goes through this function. */
static void handle(struct nd_saver *saver, enum nd_save_event event)
{
    enum nd_save_state next = nd_save_next(saver->state, event);
    if (next == saver->state)
        return;
    saver->state = next;

    if (next == ND_SAVE_CREATING) {
        start_job(saver, ND_DISK_CREATE);
        begin(saver);
    } else if (next == ND_SAVE_WRITING) {
        start_job(saver, ND_DISK_WRITE);
    } else if (next != ND_SAVE_OPEN) {
        free(ND_MOVE(saver->dump));
        if (next == ND_SAVE_COMMITTING)
            start_job(saver, ND_DISK_COMMIT);
        else if (next == ND_SAVE_CLEANING) /* an empty cache is better than flushed entries */
            start_job(saver, saver->outdated ? ND_DISK_ERASE : ND_DISK_DISCARD);
        else if (next == ND_SAVE_IDLE)
            nd_buffer_deinit(&saver->writing);
        nd_buffer_deinit(&saver->pending);
    }
}

void nd_saver_deinit(struct nd_saver *saver)
{
    free(saver->dump);
    nd_buffer_deinit(&saver->pending);
    nd_buffer_deinit(&saver->writing);
}

void nd_saver_cancel(struct nd_saver *saver)
{
    if (saver->wanted || saver->state != ND_SAVE_IDLE) {
        saver->due_ms = saver->cx->now_ms;
        saver->saved_replies = UINT64_MAX;
    }
    handle(saver, ND_SAVE_CANCELLED);
    saver->wanted = false;
}

void nd_saver_postpone(struct nd_saver *saver)
{
    saver->due_ms = saver->cx->now_ms + FIRST_SAVE_MS;
}

void nd_saver_restart(struct nd_saver *saver)
{
    nd_saver_cancel(saver);
    saver->wanted = true;
}

void nd_saver_outdate(struct nd_saver *saver)
{
    nd_saver_restart(saver);
    saver->outdated = true;
    nd_resolver_hold_flushes(saver->cx->resolver, true);
}

void nd_saver_want_if_due(struct nd_saver *saver)
{
    const struct nd_life_context *cx = saver->cx;
    saver->wanted |= cx->now_ms >= saver->due_ms &&
                     nd_histogram_count(&cx->stats->latency_us.upstream) != saver->saved_replies;
}

static void release_flushes(struct nd_saver *saver, int error)
{
    saver->outdated = false;
    saver->flush_error = error;
    nd_resolver_hold_flushes(saver->cx->resolver, false);
}

static bool is_walked(const struct nd_saver *saver)
{
    return saver->dump && saver->dump->walked;
}

bool nd_saver_step(struct nd_saver *saver, bool may_end)
{
    if (saver->wanted && saver->has_disk) {
        handle(saver, ND_SAVE_DUE);
    } else if (saver->wanted) {
        saver->wanted = false;
        release_flushes(saver, 0);
    }
    if (saver->state != ND_SAVE_OPEN)
        return false;

    bool ends = is_walked(saver) && may_end;
    if (saver->dump)
        nd_dump_step(saver->dump, ends);

    if (saver->lost_bytes)
        handle(saver, ND_SAVE_JOB_FAILED);
    else if (ends)
        handle(saver, ND_SAVE_MAY_END);
    else if (nd_buffer_len(&saver->pending))
        handle(saver, ND_SAVE_HAS_BYTES);
    return saver->state == ND_SAVE_OPEN && (may_end || !is_walked(saver));
}

bool nd_saver_is_settled(const struct nd_saver *saver)
{
    return !saver->wanted &&
           (saver->state == ND_SAVE_IDLE || (saver->state != ND_SAVE_CREATING && is_walked(saver)));
}

void nd_saver_stored(struct nd_saver *saver, struct nd_entry *entry)
{
    if (saver->dump && nd_buffer_len(&saver->pending) < PENDING_MAX_BYTES)
        nd_dump_add(saver->dump, entry);
}

void nd_saver_disk_done(struct nd_saver *saver, int error)
{
    bool was_cancelled = saver->state == ND_SAVE_CANCELLING;
    handle(saver, error ? ND_SAVE_JOB_FAILED : ND_SAVE_JOB_DONE);
    if (saver->state == ND_SAVE_IDLE && !was_cancelled && saver->outdated)
        release_flushes(saver, error);
}
