#include "life/life.h"

#include <errno.h>
#include <string.h>

#include "resolver/policy.h"

/* When no other daemon will take its place, a stopping daemon waits up to this long for a moment
 * when no query is waiting for an upstream, and stops reading then. That leaves almost nothing to
 * drain, so during a restart new queries wait in the socket only briefly. */
#define IDLE_WAIT_MS 1000

/* The longest time for draining. Every cache miss is answered within ND_WAIT_MS, so only a stuck
 * TCP client or link reaches this limit. */
#define DRAIN_MS (ND_WAIT_MS + 1000)

void nd_life_init(struct nd_life *life, struct nd_life_context cx)
{
    *life = (struct nd_life){
        .cx = cx,
        .takeover = { .cx = &life->cx, .link = ND_NO_LINK, .began_ms = cx.now_ms },
        .offer = { .cx = &life->cx, .link = ND_NO_LINK },
        .saver = { .cx = &life->cx },
        .override_store = { .cx = &life->cx },
    };
    nd_list_init(&life->override_store.changes);
    nd_resolver_allow_refresh(cx.resolver, false);
}

void nd_life_deinit(struct nd_life *life)
{
    nd_takeover_deinit(&life->takeover);
    nd_offer_end(&life->offer);
    nd_saver_deinit(&life->saver);
    nd_override_store_deinit(&life->override_store);
    for (size_t i = 0; i < life->standby_count; i++)
        life->cx.io.close(life->cx.io.ctx, life->standbys[i]);
}

/* Applies an event. Every change of phase goes through this function. */
static void handle(struct nd_life *life, enum nd_life_event event)
{
    struct nd_life_context *cx = &life->cx;
    enum nd_phase from = life->phase, to = nd_phase_next(from, event);
    if (to == from)
        return;
    life->phase = to;
    life->entered_ms = cx->now_ms;

    /* Only the daemon that serves, or that served last, may write the snapshot. */
    if (to == ND_SAVING)
        nd_saver_restart(&life->saver);
    else if (to != ND_DRAINING && to != ND_HANDING_BACK)
        nd_saver_cancel(&life->saver);
    if (to == ND_SERVING && from != ND_OFFERING)
        nd_saver_postpone(&life->saver);
    if (to == ND_SAVING)
        life->override_store.retry_ms = 0;
    if (to == ND_HANDING_BACK)
        nd_life_send(cx, life->standbys[0], ND_PACKET_LEAVING, NULL, 0);

    nd_resolver_allow_refresh(cx->resolver, nd_phase_tasks[to].answers);
    cx->io.enter(cx->io.ctx, from, to);
}

static bool is_offering(const struct nd_life *life)
{
    return life->phase == ND_OFFERING || life->phase == ND_LAST_OFFER;
}

static void lose_successor(struct nd_life *life)
{
    if (is_offering(life))
        life->cx.io.log("the new daemon did not take over; serving on");
    else if (life->phase == ND_STANDING_BY)
        life->cx.io.log("the new daemon has stopped; serving again");
    handle(life, life->phase == ND_RETIRING && life->standby_count ? ND_STANDBY_MAY_SERVE
                                                                   : ND_SUCCESSOR_GONE);
}

static bool standbys_have_backlog(const struct nd_life *life)
{
    for (size_t i = 0; i < life->standby_count; i++)
        if (life->cx.io.backlog(life->cx.io.ctx, life->standbys[i]))
            return true;
    return false;
}

static bool is_drained(const struct nd_life *life)
{
    const struct nd_life_context *cx = &life->cx;
    bool has_backlog =
        standbys_have_backlog(life) ||
        (life->offer.link != ND_NO_LINK && cx->io.backlog(cx->io.ctx, life->offer.link));
    return cx->now_ms >= life->entered_ms + DRAIN_MS ||
           (!cx->stats->waiting_queries && !cx->stats->tcp_clients && !has_backlog);
}

static void take_over(struct nd_life *life)
{
    int link = nd_takeover_step(&life->takeover);
    if (link != ND_NO_LINK)
        life->standbys[life->standby_count++] = link;
    if (life->takeover.state == ND_TAKEOVER_MAY_SERVE)
        handle(life, ND_MAY_SERVE);
    else if (life->takeover.state == ND_TAKEOVER_FAILED)
        handle(life, ND_TOLD_TO_STOP);
}

static bool step_offer(struct nd_life *life)
{
    bool has_more_work = nd_offer_step(&life->offer);
    if (nd_offer_has_lapsed(&life->offer)) {
        nd_offer_end(&life->offer);
        lose_successor(life);
    }
    return has_more_work;
}

/* The snapshot's temporary file is created before an older daemon serves again. A flush in that
 * daemon then replaces the file, so this daemon cannot commit entries that were flushed. */
static bool step_last_save(struct nd_life *life)
{
    const struct nd_life_context *cx = &life->cx;
    bool has_more_work = nd_saver_step(&life->saver, false);
    bool may_stop_reading =
        !cx->stats->waiting_queries || cx->now_ms > life->entered_ms + IDLE_WAIT_MS;
    if (nd_saver_is_settled(&life->saver) && nd_override_store_is_settled(&life->override_store) &&
        (may_stop_reading || life->standby_count))
        handle(life, life->standby_count ? ND_STANDBY_MAY_SERVE : ND_SAVED);
    return has_more_work;
}

static bool step_drain(struct nd_life *life)
{
    bool drained = is_drained(life), has_more_work = nd_saver_step(&life->saver, drained);
    if (drained && life->saver.state == ND_SAVE_IDLE)
        handle(life, ND_DRAINED);
    return has_more_work;
}

bool nd_life_step(struct nd_life *life, uint64_t now_ms)
{
    enum nd_phase phase = life->phase;
    bool has_more_work = false;
    life->cx.now_ms = now_ms;

    if (phase == ND_SERVING || phase == ND_SAVING)
        nd_override_store_step(&life->override_store, life->saver.has_disk);

    if (phase == ND_TAKING_OVER) {
        take_over(life);
    } else if (phase == ND_SERVING) {
        nd_saver_want_if_due(&life->saver);
        has_more_work = nd_saver_step(&life->saver, true);
    } else if (is_offering(life)) {
        has_more_work = step_offer(life);
    } else if (phase == ND_SAVING) {
        has_more_work = step_last_save(life);
    } else if (nd_phase_tasks[phase].stopping) {
        has_more_work = step_drain(life);
    }
    return has_more_work || life->phase != phase;
}

void nd_life_stop(struct nd_life *life, uint64_t now_ms)
{
    life->cx.now_ms = now_ms;
    life->stopping_ms = life->stopping_ms ?: now_ms;
    handle(life, ND_TOLD_TO_STOP);
}

int nd_life_can_offer(const struct nd_life *life)
{
    if (nd_phase_next(life->phase, ND_SUCCESSOR_ASKS) == life->phase ||
        life->offer.link != ND_NO_LINK || life->saver.outdated ||
        !nd_override_store_is_settled(&life->override_store))
        return -EAGAIN;
    return life->standby_count < ND_STANDBYS_MAX ? 0 : -EMLINK;
}

void nd_life_offer(struct nd_life *life, int link, uint64_t now_ms)
{
    struct nd_life_context *cx = &life->cx;
    cx->now_ms = now_ms;
    if (!nd_offer_begin(&life->offer, link)) {
        cx->io.close(cx->io.ctx, link);
        return;
    }
    nd_override_store_send(&life->override_store, link);
    cx->io.log("offering the sockets and the cache to a new daemon");
    handle(life, ND_SUCCESSOR_ASKS);
}

/* Lets the successor serve. It gets the links to older daemons only now, because a new daemon that
 * froze earlier while holding them would keep those daemons from serving again. */
static void yield(struct nd_life *life, bool elsewhere)
{
    struct nd_life_context *cx = &life->cx;
    for (size_t i = 0; i < life->standby_count; i++)
        cx->io.send(
            cx->io.ctx, life->offer.link,
            (struct nd_packet){ ND_PACKET_STANDBY, .has_fd = true, .fd = life->standbys[i] });
    nd_life_send(cx, life->offer.link, ND_PACKET_YIELDED, NULL, 0);

    free(ND_MOVE(life->takeover.reader));
    cx->io.log(elsewhere ? "the new daemon has taken over in another network namespace; still "
                           "answering in this namespace until SIGTERM"
                         : "the new daemon has taken over; standing by until SIGTERM");
    handle(life, elsewhere ? ND_SUCCESSOR_SERVES_ELSEWHERE : ND_SUCCESSOR_SERVES);
}

static void handle_successor_packet(struct nd_life *life, const struct nd_packet *packet)
{
    struct nd_key key;
    if (packet->kind == ND_PACKET_SERVING && life->offer.is_complete && is_offering(life)) {
        yield(life, packet->len > 0);
    } else if (packet->kind == ND_PACKET_LEAVING && !is_offering(life)) {
        lose_successor(life);
    } else if (packet->kind == ND_PACKET_FLUSH && packet->len > 0 &&
               nd_key_read(&key, packet->payload + 1, packet->len - 1, 0) == 0) {
        struct nd_selection names = { .with_subtree = packet->payload[0] != 0 };
        nd_name_set(&names.name, key.question);
        nd_resolver_flush(life->cx.resolver, &names, NULL, NULL);

        /* Pass the flush on, because a successor of release 0.1.0 sends it only to the daemon that
         * it took over from. */
        if (life->standby_count)
            nd_life_send(&life->cx, life->standbys[0], packet->kind, packet->payload, packet->len);
    }
}

static bool wants_fd(const struct nd_life *life, int link, uint8_t kind)
{
    /* If this daemon and its successor are both stopping, they would pass a TCP client back and
     * forth forever. */
    if (kind == ND_PACKET_CLIENT)
        return link != life->offer.link || nd_phase_tasks[life->phase].answers;
    if (link != life->takeover.link)
        return false;
    if (kind == ND_PACKET_STANDBY)
        return life->standby_count < ND_STANDBYS_MAX;
    return (kind == ND_PACKET_SOCKET || kind == ND_PACKET_CONTROL) &&
           life->takeover.state == ND_TAKEOVER_RECEIVING;
}

/* Overrides are accepted only from the daemon that has the control socket, where they are set. */
static bool has_newer_overrides(const struct nd_life *life, int link)
{
    if (life->phase == ND_TAKING_OVER)
        return link == life->takeover.link;
    return link == life->offer.link && !nd_phase_tasks[life->phase].has_control;
}

void nd_life_received(struct nd_life *life, int link, const struct nd_packet *packet,
                      uint64_t now_ms)
{
    struct nd_life_context *cx = &life->cx;
    cx->now_ms = now_ms;

    if (packet->has_fd && !wants_fd(life, link, packet->kind)) {
        cx->io.close(cx->io.ctx, packet->fd);
    } else if (packet->has_fd) {
        if (packet->kind == ND_PACKET_STANDBY)
            life->standbys[life->standby_count++] = packet->fd;
        cx->io.adopt(cx->io.ctx, packet->kind, packet->fd);
    } else if (packet->kind == ND_PACKET_OVERRIDES) {
        if (has_newer_overrides(life, link))
            nd_override_store_received(&life->override_store, packet);
    } else if (packet->kind == ND_PACKET_HISTORY && cx->io.take_history) {
        cx->io.take_history(cx->io.ctx, packet->payload, packet->len);
    } else if (link == life->offer.link) {
        handle_successor_packet(life, packet);
    } else if (link == life->takeover.link) {
        nd_takeover_received(&life->takeover, packet);
        if (life->takeover.state == ND_TAKEOVER_MAY_SERVE)
            handle(life, ND_MAY_SERVE);
    }
}

static void forget_standby(struct nd_life *life, size_t index)
{
    life->cx.io.close(life->cx.io.ctx, life->standbys[index]);
    memmove(&life->standbys[index], &life->standbys[index + 1],
            (--life->standby_count - index) * sizeof(life->standbys[0]));
}

void nd_life_closed(struct nd_life *life, int link, uint64_t now_ms)
{
    life->cx.now_ms = now_ms;
    if (link == life->offer.link) {
        nd_offer_end(&life->offer);
        lose_successor(life);
        return;
    }

    /* A daemon that loses its link while taking over starts again. It closes its links to any older
     * daemons, so that one of those daemons serves. */
    bool starts_over = link == life->takeover.link && life->phase == ND_TAKING_OVER;
    bool was_replacement = link == nd_life_replacement_link(life);
    if (link == life->takeover.link)
        nd_takeover_closed(&life->takeover);
    if (starts_over)
        life->override_store.has_inherited = false;
    for (size_t i = life->standby_count; i-- > 0;)
        if (starts_over || life->standbys[i] == link)
            forget_standby(life, i);

    if (was_replacement && life->standby_count)
        nd_life_send(&life->cx, life->standbys[0], ND_PACKET_LEAVING, NULL, 0);
}

int nd_life_replacement_link(const struct nd_life *life)
{
    if (life->phase == ND_HANDING_BACK)
        return life->standby_count ? life->standbys[0] : ND_NO_LINK;
    return life->phase == ND_DRAINING ? ND_NO_LINK : life->offer.link;
}

/* Returns 0 if a flush or an override can reach every daemon that may serve later. */
static int check_reach(const struct nd_life *life)
{
    if (life->phase != ND_SERVING)
        return -EAGAIN;
    return standbys_have_backlog(life) ? -EBUSY : 0;
}

int nd_life_flush(struct nd_life *life, const struct nd_selection *names,
                  nd_resolver_flushed_fn *done, void *ctx, uint64_t now_ms)
{
    life->cx.now_ms = now_ms;
    int ret = check_reach(life);
    if (ret < 0)
        return ret;

    struct nd_key key;
    nd_key_init(&key, names->name.wire, ND_TYPE_A, ND_CLASS_IN);
    uint8_t payload[1 + ND_QUERY_WRITE_MAX] = { names->with_subtree };
    size_t len = 1 + nd_query_write(&key, 0, false, payload + 1);
    for (size_t i = 0; i < life->standby_count; i++)
        nd_life_send(&life->cx, life->standbys[i], ND_PACKET_FLUSH, payload, len);
    if (standbys_have_backlog(life))
        return -EBUSY;

    /* Accept no more entries from the previous daemon, which may still be passing on answers that
     * it fetched before the flush. */
    free(ND_MOVE(life->takeover.reader));
    nd_saver_outdate(&life->saver);
    return nd_resolver_flush(life->cx.resolver, names, done, ctx);
}

int nd_life_override(struct nd_life *life, enum nd_override_action action,
                     const struct nd_override *override, struct nd_override_change *change,
                     uint64_t now_ms)
{
    life->cx.now_ms = now_ms;
    int ret = check_reach(life);
    if (ret == 0 && action == ND_SET_OVERRIDE)
        ret = nd_resolver_set_override(life->cx.resolver, override, now_ms);
    else if (ret == 0)
        nd_resolver_lift_override(life->cx.resolver, override->kind, override->name.wire);
    if (ret < 0)
        return ret;

    for (size_t i = 0; i < life->standby_count; i++)
        nd_override_store_send(&life->override_store, life->standbys[i]);
    nd_list_append(&life->override_store.changes, &change->link);
    return 0;
}

void nd_life_stored(struct nd_life *life, struct nd_entry *entry)
{
    nd_offer_stored(&life->offer, entry);
    nd_saver_stored(&life->saver, entry);
}

void nd_life_disk_done(struct nd_life *life, int error, uint64_t now_ms)
{
    life->cx.now_ms = now_ms;
    nd_saver_disk_done(&life->saver, error);
}
