#include "life/takeover.h"

#include <errno.h>
#include <string.h>

#include "wire/reader.h"

#define TIMEOUT_MS 5000 /* how long to wait for the old daemon, and then for the upstreams */
#define PROBE_MS 200
#define RETRY_MS 20
#define RETRY_FOR_MS 30000 /* outlasts the old daemon's wait for another new daemon */
#define STALL_MS 500
#define QUESTIONS_MAX 4096 /* two for each zone, with ample room for the most zones allowed */

void nd_takeover_deinit(struct nd_takeover *takeover)
{
    free(ND_MOVE(takeover->reader));
    free(ND_MOVE(takeover->questions));
    takeover->question_count = 0;
}

static bool is_down_in_old_daemon(const struct nd_takeover *takeover, uint32_t first_server_hash)
{
    for (size_t i = 0; i < takeover->question_count; i++)
        if (takeover->questions[i].first_server_hash == first_server_hash &&
            !takeover->questions[i].key.len)
            return true;
    return false;
}

static void read_question(struct nd_takeover *takeover, const struct nd_packet *packet)
{
    struct nd_test_question question = { .first_server_hash =
                                             packet->len < 4 ? 0 : nd_get32(packet->payload) };
    if (packet->len < 4 || takeover->question_count == QUESTIONS_MAX ||
        is_down_in_old_daemon(takeover, question.first_server_hash) ||
        (packet->kind == ND_PACKET_TEST_QUESTION &&
         nd_key_read(&question.key, packet->payload + 4, packet->len - 4, 0) < 0))
        return;

    struct nd_test_question *all =
        reallocarray(takeover->questions, takeover->question_count + 1, sizeof(question));
    if (all) {
        all[takeover->question_count++] = question;
        takeover->questions = all;
    }
}

static void read_health(const struct nd_life_context *cx, const struct nd_packet *packet)
{
    struct nd_reader reader = { .msg = packet->payload, .end = packet->len };
    struct nd_server_summary summary;
    summary.addr_hash = nd_read32(&reader);
    summary.health = nd_read8(&reader);
    summary.tcp = nd_read8(&reader);
    summary.rtt_us = nd_read32(&reader);
    summary.path_us = nd_read32(&reader);
    summary.silent_ms = nd_read32(&reader);

    struct nd_name zone;
    nd_read_name(&reader, zone.wire);
    if (!reader.failed && summary.health <= ND_SERVER_DOWN)
        nd_resolver_inherit(cx->resolver, zone.wire, &summary, cx->now_ms);
}

static void read_cache(struct nd_takeover *takeover, const struct nd_packet *packet)
{
    int ret = packet->len
                  ? nd_dump_read(takeover->cx, takeover->reader, packet->payload, packet->len)
                  : 0;
    if (ret < 0) {
        takeover->cx->io.log("skipping the old daemon's cache: %s", nd_dump_error_text(ret));
        free(ND_MOVE(takeover->reader));
    }
}

static void start_serving(struct nd_takeover *takeover)
{
    const struct nd_life_io *io = &takeover->cx->io;
    takeover->state = io->confine(io->ctx) < 0 ? ND_TAKEOVER_FAILED : ND_TAKEOVER_MAY_SERVE;
}

void nd_takeover_received(struct nd_takeover *takeover, const struct nd_packet *packet)
{
    bool is_receiving = takeover->state == ND_TAKEOVER_RECEIVING;
    bool is_open = is_receiving || takeover->state == ND_TAKEOVER_VERIFYING;
    if (is_receiving)
        takeover->heard_ms = takeover->cx->now_ms;

    if (packet->kind == ND_PACKET_CACHE && takeover->reader)
        read_cache(takeover, packet);
    else if ((packet->kind == ND_PACKET_TEST_QUESTION || packet->kind == ND_PACKET_DOWN) && is_open)
        read_question(takeover, packet);
    else if (packet->kind == ND_PACKET_HEALTH && is_open)
        read_health(takeover->cx, packet);
    else if (packet->kind == ND_PACKET_WAIT && is_receiving)
        takeover->must_wait = true;
    else if (packet->kind == ND_PACKET_OFFERED && is_receiving)
        takeover->state = ND_TAKEOVER_VERIFYING;
    else if (packet->kind == ND_PACKET_YIELDED && takeover->state == ND_TAKEOVER_CLAIMING)
        start_serving(takeover);
}

/* A closed link does not show whether any daemon is still serving, so the takeover starts again by
 * asking at the control socket. */
void nd_takeover_closed(struct nd_takeover *takeover)
{
    nd_takeover_deinit(takeover);
    takeover->link = ND_NO_LINK;
    if (takeover->state < ND_TAKEOVER_MAY_SERVE)
        takeover->state = ND_TAKEOVER_ASKING;
}

static void drop_cache(const struct nd_life_context *cx)
{
    nd_resolver_flush(cx->resolver, &(struct nd_selection){ .with_subtree = true }, NULL, NULL);
}

/* Asks for a hand-over, or starts to serve if no daemon is running.
 *
 * Entries and overrides from an earlier attempt may have been flushed or lifted since. They are
 * kept only if the daemon that sent them has just died, which is the case when nobody answers at
 * the control socket and this process has not been paused in the meantime. */
static int ask(struct nd_takeover *takeover)
{
    struct nd_life_context *cx = takeover->cx;
    bool has_entries = nd_cache_usage(cx->cache).entries > 0;
    if (cx->now_ms < takeover->asked_ms + RETRY_MS || nd_resolver_is_purging(cx->resolver))
        return ND_NO_LINK;

    int link = has_entries && takeover->has_stalled ? -EAGAIN : cx->io.ask(cx->io.ctx);
    cx->now_ms = takeover->stepped_ms = takeover->asked_ms = cx->io.moment(cx->io.ctx).now_ms;
    if (link != -ENOENT || takeover->has_stalled)
        nd_resolver_take_overrides(cx->resolver, &(struct nd_overrides){ 0 }, cx->now_ms);
    takeover->has_stalled = false;

    bool time_is_up = cx->now_ms >= takeover->began_ms + RETRY_FOR_MS;
    if (link >= 0 && !has_entries && !time_is_up) {
        takeover->state = ND_TAKEOVER_RECEIVING;
        takeover->link = link;
        takeover->must_wait = false;
        takeover->reader = nd_dump_reader_new(cx);
        takeover->heard_ms = cx->now_ms;
        return link;
    }
    if (link >= 0)
        cx->io.close(cx->io.ctx, link);

    if (link == -ENOENT && cx->io.prepare(cx->io.ctx, false) >= 0) {
        start_serving(takeover);
    } else if (link == -ENOENT) {
        takeover->state = ND_TAKEOVER_FAILED;
    } else if (has_entries) {
        drop_cache(cx);
    } else if (time_is_up) {
        cx->io.log("not taking over: the running daemon was busy, or kept closing the connection, "
                   "for %d s",
                   RETRY_FOR_MS / 1000);
        takeover->state = ND_TAKEOVER_FAILED;
    }
    return ND_NO_LINK;
}

/* Returns the zone that handles the query if that zone has yet to show that it works, and otherwise
 * NULL. */
static const struct nd_zone *unverified_zone(const struct nd_takeover *takeover,
                                             const struct nd_test_question *question, bool probe)
{
    const struct nd_life_context *cx = takeover->cx;
    if (!question->key.len || is_down_in_old_daemon(takeover, question->first_server_hash))
        return NULL;
    return nd_resolver_unverified_zone(cx->resolver, &question->key, question->first_server_hash,
                                       probe, cx->now_ms);
}

static void claim(struct nd_takeover *takeover)
{
    struct nd_life_context *cx = takeover->cx;
    cx->io.log("taking over, with %zu entries", nd_cache_usage(cx->cache).entries);
    int sockets = cx->io.prepare(cx->io.ctx, true);
    if (sockets < 0) {
        takeover->state = ND_TAKEOVER_FAILED;
        return;
    }

    nd_life_send(cx, takeover->link, ND_PACKET_SERVING, (const uint8_t[]){ 1 },
                 sockets == ND_HAS_OWN_SOCKETS);
    takeover->state = ND_TAKEOVER_CLAIMING;
    takeover->heard_ms = cx->now_ms;
    if (!takeover->must_wait)
        start_serving(takeover);
}

/* Each zone must answer the queries that the old daemon sent. A zone whose first server has changed
 * must also answer the question of one inherited entry that was discarded for that reason. */
static void verify_zones(struct nd_takeover *takeover, bool time_is_up)
{
    struct nd_life_context *cx = takeover->cx;
    bool probe = cx->now_ms >= takeover->probe_ms, all_verified = true;
    if (probe)
        takeover->probe_ms = cx->now_ms + PROBE_MS;

    for (size_t i = 0; i < takeover->question_count + nd_resolver_zone_count(cx->resolver); i++) {
        const struct nd_test_question *question =
            i < takeover->question_count
                ? &takeover->questions[i]
                : &nd_resolver_zone(cx->resolver, i - takeover->question_count)->dropped_question;
        const struct nd_zone *zone = unverified_zone(takeover, question, probe);
        if (zone && time_is_up) {
            cx->io.log("not taking over: zone %s gets no answer from its upstreams for %s, which "
                       "the running daemon can resolve; check \"upstream\"",
                       nd_name_text(zone->options.name.wire).s,
                       nd_name_text(question->key.question).s);
            takeover->state = ND_TAKEOVER_FAILED;
            return;
        }
        all_verified &= !zone;
    }
    if (all_verified)
        claim(takeover);
}

int nd_takeover_step(struct nd_takeover *takeover)
{
    struct nd_life_context *cx = takeover->cx;
    uint64_t gap_ms = takeover->stepped_ms ? cx->now_ms - takeover->stepped_ms : 0;
    takeover->stepped_ms = cx->now_ms;

    /* Time during which this process was paused does not count towards any timeout. The link may
     * have closed meanwhile, so nothing is decided until the link has been read again. */
    if (gap_ms > STALL_MS) {
        takeover->has_stalled = true;
        takeover->began_ms += gap_ms;
        takeover->heard_ms = cx->now_ms;
        return ND_NO_LINK;
    }

    bool time_is_up = cx->now_ms > takeover->heard_ms + TIMEOUT_MS;
    if (takeover->state == ND_TAKEOVER_ASKING)
        return ask(takeover);
    if (takeover->state == ND_TAKEOVER_VERIFYING) {
        verify_zones(takeover, time_is_up);
    } else if (takeover->state < ND_TAKEOVER_MAY_SERVE && time_is_up) {
        cx->io.log("not taking over: the running daemon has stopped answering");
        takeover->state = ND_TAKEOVER_FAILED;
    }
    return ND_NO_LINK;
}
