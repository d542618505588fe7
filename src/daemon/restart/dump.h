/* Turns a cache that is in use into a snapshot, piece by piece, and back. */
#pragma once

#include <stdbool.h>

#include "cache/snapshot.h"
#include "resolver/resolver.h"

struct nd_dump {
    struct nd_resolver *resolver;
    struct nd_cache *cache;
    size_t cursor;
    bool walked; /* every entry has been added */
    struct nd_snapshot_writer writer;
};

/* Returns NULL if memory is short. Release it with free. */
struct nd_dump *nd_dump_new(struct nd_resolver *resolver, struct nd_cache *cache);

/* Adds an entry that was stored after the dump began. If the piece is full, it is left out. */
void nd_dump_add(struct nd_dump *dump, struct nd_entry *entry);

/* Walks on a little, and then is nd_snapshot_take. */
size_t nd_dump_take(struct nd_dump *dump, bool is_last);

/* A reader that restores into this resolver, or NULL if memory is short. Release it with free. */
struct nd_snapshot_reader *nd_dump_reader_new(struct nd_resolver *resolver);

/* Words for an error of nd_snapshot_read, or any other. */
const char *nd_dump_error_text(int error);
