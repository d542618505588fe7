#include "daemon/commands/listing.h"

#include "util/clock.h"

#define SLICE_US 500
#define UNSENT_BYTES (64 * 1024)

void nd_listing_send(struct nd_listing *listing, json_t *line)
{
    if (listing->error) {
        json_decref(line);
        return;
    }
    listing->error = nd_control_send(listing->call, line);
    listing->shown++;
}

static void on_idle_closed(uv_handle_t *idle)
{
    struct nd_listing *listing = ND_CONTAINER(idle, struct nd_listing, idle);
    listing->release(listing);
}

static void on_closed(void *ctx, struct nd_control_call *call)
{
    struct nd_listing *listing = ctx;
    if (listing->error)
        nd_control_fail(call, "cannot send a line: %s", uv_strerror(listing->error));
    else
        nd_control_reply(call, listing->summarize(listing));
    uv_close((uv_handle_t *)&listing->idle, on_idle_closed);
}

static void run_slice(uv_idle_t *idle)
{
    struct nd_listing *listing = ND_CONTAINER(idle, struct nd_listing, idle);

    for (uint64_t end_us = nd_now_us() + SLICE_US; nd_now_us() < end_us;) {
        if (!listing->step(listing) || listing->error) {
            on_closed(listing, listing->call);
            return;
        }
        if (nd_control_unsent(listing->call) > UNSENT_BYTES) {
            uv_idle_stop(idle);
            return;
        }
    }
}

static void on_drained(void *ctx, ND_UNUSED struct nd_control_call *call)
{
    struct nd_listing *listing = ctx;
    uv_idle_start(&listing->idle, run_slice);
}

void nd_listing_start(struct nd_listing *listing, uv_loop_t *loop, struct nd_control_call *call)
{
    listing->call = call;
    uv_idle_init(loop, &listing->idle);
    uv_idle_start(&listing->idle, run_slice);
    nd_control_watch(call, &(struct nd_control_watcher){ on_drained, on_closed, listing });
}
