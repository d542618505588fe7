#include "life/keeper.h"

#include <errno.h>

#include "life/dump.h"
#include "life/override_format.h"

#define RETRY_MS 60000

_Static_assert(ND_OVERRIDES_BYTES_MAX <= ND_PACKET_PAYLOAD_MAX, "a full table fits a packet");

static const struct nd_overrides *table_of(const struct nd_keeper *keeper)
{
    return nd_resolver_overrides(keeper->cx->resolver);
}

static size_t write_table(const struct nd_keeper *keeper, uint8_t *out)
{
    struct nd_moment now = keeper->cx->io.moment(keeper->cx->io.ctx);
    return nd_overrides_write(table_of(keeper), &now, out);
}

static int read_table(struct nd_keeper *keeper, const uint8_t *bytes, size_t len)
{
    struct nd_life_context *cx = keeper->cx;
    struct nd_moment now = cx->io.moment(cx->io.ctx);
    struct nd_overrides table;
    int ret = nd_overrides_read(bytes, len, &now, &table);
    if (ret == 0)
        nd_resolver_take_overrides(cx->resolver, &table, now.now_ms);
    return ret;
}

static void end_changes(struct nd_keeper *keeper, int error)
{
    ND_LIST_FOR_EACH (struct nd_override_change, change, &keeper->changes, link) {
        nd_list_remove(&change->link);
        change->done(change, error);
    }
}

void nd_keeper_deinit(struct nd_keeper *keeper)
{
    end_changes(keeper, -ECANCELED);
    free(keeper->writing);
}

void nd_keeper_tell(const struct nd_keeper *keeper, int link)
{
    uint8_t payload[ND_OVERRIDES_BYTES_MAX];
    nd_life_send(keeper->cx, link, ND_PACKET_OVERRIDES, payload, write_table(keeper, payload));
}

/* The sender may die before it has written the file, so this daemon writes it if it comes to serve.
 */
void nd_keeper_received(struct nd_keeper *keeper, const struct nd_packet *packet)
{
    int ret = read_table(keeper, packet->payload, packet->len);
    keeper->has_inherited = ret == 0;
    if (ret < 0)
        keeper->cx->io.log("skipping the other daemon's blocks and pins: %s",
                           nd_dump_error_text(ret));
}

int nd_keeper_load(struct nd_keeper *keeper, const uint8_t *bytes, size_t len)
{
    keeper->is_outdated = keeper->has_inherited;
    if (keeper->has_inherited)
        return 0;

    int ret = read_table(keeper, bytes, len);
    keeper->saved_changes = table_of(keeper)->changes;
    return ret;
}

static void start_write(struct nd_keeper *keeper)
{
    const struct nd_life_io *io = &keeper->cx->io;
    keeper->writing = malloc(ND_OVERRIDES_BYTES_MAX);
    if (keeper->writing)
        io->save_overrides(io->ctx, keeper->writing,
                           table_of(keeper)->count ? write_table(keeper, keeper->writing) : 0);
    else
        keeper->error = -ENOMEM;
}

void nd_keeper_step(struct nd_keeper *keeper, bool has_disk)
{
    uint64_t changes = table_of(keeper)->changes;
    bool is_due = keeper->is_outdated || keeper->saved_changes != changes ||
                  (keeper->error && keeper->cx->now_ms >= keeper->retry_ms);
    if (is_due && !keeper->writing) {
        keeper->retry_ms = keeper->cx->now_ms + RETRY_MS;
        keeper->is_outdated = false;
        keeper->saved_changes = changes;
        keeper->error = 0;
        if (has_disk)
            start_write(keeper);
    }

    /* Once the purge is over, the kernel cache has nothing left that an override alters. */
    if (!keeper->writing && !nd_resolver_is_purging(keeper->cx->resolver))
        end_changes(keeper, has_disk ? keeper->error : -ENOMEDIUM);
}

void nd_keeper_disk_done(struct nd_keeper *keeper, int error)
{
    free(ND_MOVE(keeper->writing));
    keeper->error = error;
}
