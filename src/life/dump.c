#include "life/dump.h"

#include <errno.h>
#include <string.h>

#define WALK_BUCKETS 512

struct nd_dump *nd_dump_new(const struct nd_life_context *cx, nd_dump_sink_fn *sink, void *ctx)
{
    struct nd_dump *dump = calloc(1, sizeof(*dump));
    if (!dump)
        return NULL;

    struct nd_moment now = cx->io.moment(cx->io.ctx);
    dump->cx = cx;
    dump->sink = sink;
    dump->sink_ctx = ctx;
    nd_snapshot_begin(&dump->writer, &now);
    return dump;
}

static void give_piece(struct nd_dump *dump, bool is_last)
{
    size_t len = nd_snapshot_take(&dump->writer, is_last);
    if (len) {
        dump->pieces++;
        dump->sink(dump->sink_ctx, dump->writer.piece, len);
    }
}

void nd_dump_add(struct nd_dump *dump, struct nd_entry *entry)
{
    struct nd_saved_entry saved;
    if (!nd_resolver_save(dump->cx->resolver, entry, &saved, dump->cx->now_ms))
        return;
    while (!nd_snapshot_add(&dump->writer, &saved))
        give_piece(dump, false);
}

static bool visit(void *dump, struct nd_entry *entry)
{
    nd_dump_add(dump, entry);
    return true;
}

void nd_dump_step(struct nd_dump *dump, bool is_last)
{
    size_t pieces = dump->pieces;
    for (int n = 0; n < WALK_BUCKETS && !dump->walked && dump->pieces == pieces; n++)
        dump->walked = !nd_cache_walk(dump->cx->cache, &dump->cursor, 1, visit, dump);
    give_piece(dump, is_last);
}

static void restore(void *ctx, const struct nd_saved_entry *entry)
{
    const struct nd_life_context *cx = ctx;
    nd_resolver_restore(cx->resolver, entry, cx->now_ms);
}

struct nd_snapshot_reader *nd_dump_reader_new(struct nd_life_context *cx)
{
    struct nd_snapshot_reader *reader = calloc(1, sizeof(*reader));
    if (reader) {
        reader->restore = restore;
        reader->ctx = cx;
    }
    return reader;
}

/* The clock is read only once the first bytes are here. An earlier reading could come before the
 * writer's, which would look as if the clock had gone back, and every entry would expire. */
int nd_dump_read(struct nd_life_context *cx, struct nd_snapshot_reader *reader,
                 const uint8_t *bytes, size_t len)
{
    if (!reader->began_ms) {
        reader->now = cx->io.moment(cx->io.ctx);
        cx->now_ms = reader->now.now_ms;
    }
    return nd_snapshot_read(reader, bytes, len);
}

int nd_dump_load(struct nd_life_context *cx, const uint8_t *bytes, size_t len)
{
    struct nd_snapshot_reader *checker = nd_dump_reader_new(cx), *reader = nd_dump_reader_new(cx);
    int ret = -ENOMEM;
    if (checker && reader) {
        checker->restore = NULL;
        ret = nd_dump_read(cx, checker, bytes, len);
    }
    if (ret == 0)
        ret = checker->ended ? nd_dump_read(cx, reader, bytes, len) : -ENODATA;
    free(checker);
    free(reader);
    return ret;
}

const char *nd_dump_error_text(int error)
{
    return error == -EPROTONOSUPPORT ? "its format is of a newer version"
           : error == -ENODATA       ? "it is truncated"
           : error == -EBADMSG       ? "it is corrupt"
                                     : strerror(-error);
}
