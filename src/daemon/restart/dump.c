#include "daemon/restart/dump.h"

#include <errno.h>
#include <string.h>

#include "util/clock.h"
#include "util/macro.h"

#define WALK_ENTRIES 512

static struct nd_moment this_moment(void)
{
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    uint64_t now_us = nd_now_us();
    struct nd_moment now = {
        .now_ms = now_us / 1000,
        .boot_ms = (now_us - nd_clock_host_offset_us()) / 1000,
        .wall_ms = wall.tv_sec * UINT64_C(1000) + wall.tv_nsec / 1000000,
    };

    ND_AUTO(nd_fclosep) FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    if (file && fread(now.boot_id, sizeof(now.boot_id), 1, file) != 1)
        now.boot_id[0] = '\0';
    return now;
}

struct nd_dump *nd_dump_new(struct nd_resolver *resolver, struct nd_cache *cache)
{
    struct nd_dump *dump = calloc(1, sizeof(*dump));
    if (!dump)
        return NULL;

    struct nd_moment now = this_moment();
    dump->resolver = resolver;
    dump->cache = cache;
    nd_snapshot_begin(&dump->writer, &now);
    return dump;
}

void nd_dump_add(struct nd_dump *dump, struct nd_entry *entry)
{
    struct nd_saved_entry saved;
    if (nd_resolver_save(dump->resolver, entry, &saved, nd_now_ms()))
        nd_snapshot_add(&dump->writer, &saved);
}

static bool visit(void *dump, struct nd_entry *entry)
{
    nd_dump_add(dump, entry);
    return true;
}

size_t nd_dump_take(struct nd_dump *dump, bool is_last)
{
    for (int n = 0; n < WALK_ENTRIES && !dump->walked; n++) {
        if (dump->writer.len > ND_SNAPSHOT_PIECE_MAX / 4)
            break;
        dump->walked = !nd_cache_walk(dump->cache, &dump->cursor, 1, visit, dump);
    }
    return nd_snapshot_take(&dump->writer, is_last);
}

static void restore(void *resolver, const struct nd_saved_entry *entry)
{
    nd_resolver_restore(resolver, entry, nd_now_ms());
}

struct nd_snapshot_reader *nd_dump_reader_new(struct nd_resolver *resolver)
{
    struct nd_snapshot_reader *reader = calloc(1, sizeof(*reader));
    if (reader) {
        reader->now = this_moment();
        reader->restore = restore;
        reader->ctx = resolver;
    }
    return reader;
}

const char *nd_dump_error_text(int error)
{
    return error == -EPROTONOSUPPORT ? "its format is of a newer version"
           : error == -ENODATA       ? "it is truncated"
           : error == -EBADMSG       ? "it is corrupt"
                                     : strerror(-error);
}
