/* Writes the cache as a snapshot while the cache stays in use, and restores a snapshot into the
 * resolver. A dump produces the snapshot in small pieces, so that queries are answered in
 * between. */
#pragma once

#include "life/io.h"

/* Receives the next piece of the snapshot. The bytes are valid only during the call. */
typedef void nd_dump_sink_fn(void *ctx, const uint8_t *piece, size_t len);

struct nd_dump {
    const struct nd_life_context *cx;
    nd_dump_sink_fn *sink;
    void *sink_ctx;
    size_t cursor, pieces;
    bool walked; /* the walk over the cache has added every entry */
    struct nd_snapshot_writer writer;
};

/* Returns NULL if memory is short. Release the dump with free. */
struct nd_dump *nd_dump_new(const struct nd_life_context *cx, nd_dump_sink_fn *sink, void *ctx);

/* Adds an entry that was stored after the dump began. */
void nd_dump_add(struct nd_dump *dump, struct nd_entry *entry);

/* Adds the next few entries of the cache, and passes everything added so far to the sink. `is_last`
 * ends the snapshot. */
void nd_dump_step(struct nd_dump *dump, bool is_last);

/* Returns a reader that restores entries into the resolver, or NULL if memory is short. Release the
 * reader with free. */
struct nd_snapshot_reader *nd_dump_reader_new(struct nd_life_context *cx);

/* Gives the reader the next piece of a snapshot. Returns 0 or an error of nd_snapshot_read. */
int nd_dump_read(struct nd_life_context *cx, struct nd_snapshot_reader *reader,
                 const uint8_t *bytes, size_t len);

/* Checks the whole snapshot first, and restores its entries only if it is complete and intact.
 * Returns 0, an error of nd_snapshot_read, or -ENOMEM. */
int nd_dump_load(struct nd_life_context *cx, const uint8_t *bytes, size_t len);

/* Describes an error of these functions, for a log line that has just named the snapshot. */
const char *nd_dump_error_text(int error);
