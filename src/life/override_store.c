#include "life/override_store.h"

#include <errno.h>

#include "life/dump.h"
#include "life/override_format.h"

#define RETRY_MS 60000

_Static_assert(ND_OVERRIDES_BYTES_MAX <= ND_PACKET_PAYLOAD_MAX, "a full table fits a packet");

static const struct nd_overrides *table_of(const struct nd_override_store *store)
{
    return nd_resolver_overrides(store->cx->resolver);
}

static size_t write_table(const struct nd_override_store *store, uint8_t *out)
{
    struct nd_moment now = store->cx->io.moment(store->cx->io.ctx);
    return nd_overrides_write(table_of(store), &now, out);
}

static int read_table(struct nd_override_store *store, const uint8_t *bytes, size_t len)
{
    struct nd_life_context *cx = store->cx;
    struct nd_moment now = cx->io.moment(cx->io.ctx);
    struct nd_overrides table;
    int ret = nd_overrides_read(bytes, len, &now, &table);
    if (ret == 0)
        nd_resolver_take_overrides(cx->resolver, &table, now.now_ms);
    return ret;
}

static void end_changes(struct nd_override_store *store, int error)
{
    ND_LIST_FOR_EACH (struct nd_override_change, change, &store->changes, link) {
        nd_list_remove(&change->link);
        change->done(change, error);
    }
}

void nd_override_store_deinit(struct nd_override_store *store)
{
    end_changes(store, -ECANCELED);
    free(store->writing);
}

void nd_override_store_send(const struct nd_override_store *store, int link)
{
    uint8_t payload[ND_OVERRIDES_BYTES_MAX];
    nd_life_send(store->cx, link, ND_PACKET_OVERRIDES, payload, write_table(store, payload));
}

/* The sender may die before it has written the file. The new table counts as a change, so this
 * daemon writes the file itself if it comes to serve. */
void nd_override_store_received(struct nd_override_store *store, const struct nd_packet *packet)
{
    int ret = read_table(store, packet->payload, packet->len);
    store->has_inherited = ret == 0;
    if (ret < 0)
        store->cx->io.log("skipping the other daemon's blocks and pins: %s",
                          nd_dump_error_text(ret));
}

int nd_override_store_load(struct nd_override_store *store, const uint8_t *bytes, size_t len)
{
    store->is_outdated = store->has_inherited;
    if (store->has_inherited)
        return 0;

    int ret = read_table(store, bytes, len);
    store->saved_changes = table_of(store)->changes;
    return ret;
}

static void start_write(struct nd_override_store *store)
{
    const struct nd_life_io *io = &store->cx->io;
    store->writing = malloc(ND_OVERRIDES_BYTES_MAX);
    if (store->writing)
        io->save_overrides(io->ctx, store->writing,
                           table_of(store)->count ? write_table(store, store->writing) : 0);
    else
        store->error = -ENOMEM;
}

void nd_override_store_step(struct nd_override_store *store, bool has_disk)
{
    uint64_t changes = table_of(store)->changes;
    bool is_due = store->is_outdated || store->saved_changes != changes ||
                  (store->error && store->cx->now_ms >= store->retry_ms);
    if (is_due && !store->writing) {
        store->retry_ms = store->cx->now_ms + RETRY_MS;
        store->is_outdated = false;
        store->saved_changes = changes;
        store->error = 0;
        if (has_disk)
            start_write(store);
    }

    /* A change is complete only after the resolver's purge, because until then the kernel cache may
     * still hold answers that the override replaces. */
    if (!store->writing && !nd_resolver_is_purging(store->cx->resolver))
        end_changes(store, has_disk ? store->error : -ENOMEDIUM);
}

void nd_override_store_disk_done(struct nd_override_store *store, int error)
{
    free(ND_MOVE(store->writing));
    store->error = error;
}
