#include "life/takeover.h"

#include <errno.h>
#include <string.h>

#include "wire/reader.h"

#define PATIENCE_MS 5000 /* with the old daemon, and then with the upstreams */
#define PROBE_MS 200
#define RETRY_MS 20
#define RETRY_FOR_MS 30000 /* the old daemon gives up on another newcomer well within this */
#define STALL_MS 500
#define PROOFS_MAX 4096 /* two for each zone, and well above the most zones that there can be */

void nd_takeover_deinit(struct nd_takeover *takeover)
{
    free(ND_MOVE(takeover->reader));
    free(ND_MOVE(takeover->proofs));
    takeover->proof_count = 0;
}

static bool is_down_there(const struct nd_takeover *takeover, uint32_t origin)
{
    for (size_t i = 0; i < takeover->proof_count; i++)
        if (takeover->proofs[i].first_server_hash == origin && !takeover->proofs[i].key.len)
            return true;
    return false;
}

static void read_proof(struct nd_takeover *takeover, const struct nd_packet *packet)
{
    struct nd_test_question proof = { .first_server_hash =
                                          packet->len < 4 ? 0 : nd_get32(packet->payload) };
    if (packet->len < 4 || takeover->proof_count == PROOFS_MAX ||
        is_down_there(takeover, proof.first_server_hash) ||
        (packet->kind == ND_PACKET_PROOF &&
         nd_key_read(&proof.key, packet->payload + 4, packet->len - 4, 0) < 0))
        return;

    struct nd_test_question *all =
        reallocarray(takeover->proofs, takeover->proof_count + 1, sizeof(proof));
    if (all) {
        all[takeover->proof_count++] = proof;
        takeover->proofs = all;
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
    int ret = packet->len ? nd_snapshot_read(takeover->reader, packet->payload, packet->len) : 0;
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
    bool is_open = is_receiving || takeover->state == ND_TAKEOVER_PROVING;
    if (is_receiving)
        takeover->heard_ms = takeover->cx->now_ms;

    if (packet->kind == ND_PACKET_CACHE && takeover->reader)
        read_cache(takeover, packet);
    else if ((packet->kind == ND_PACKET_PROOF || packet->kind == ND_PACKET_DOWN) && is_open)
        read_proof(takeover, packet);
    else if (packet->kind == ND_PACKET_HEALTH && is_open)
        read_health(takeover->cx, packet);
    else if (packet->kind == ND_PACKET_WAIT && is_receiving)
        takeover->must_wait = true;
    else if (packet->kind == ND_PACKET_OFFERED && is_receiving)
        takeover->state = ND_TAKEOVER_PROVING;
    else if (packet->kind == ND_PACKET_YIELDED && takeover->state == ND_TAKEOVER_CLAIMING)
        start_serving(takeover);
}

/* The link's end does not tell whether anyone still serves; only asking again does. */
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

/* Entries from an earlier try may have been flushed since, and overrides lifted. They are kept only
 * if their daemon has just died, which is when nobody is there and we have been awake all along. */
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
        cx->io.log("not taking over: the running daemon stays busy, or keeps hanging up");
        takeover->state = ND_TAKEOVER_FAILED;
    }
    return ND_NO_LINK;
}

/* Returns the zone if it has yet to show that it works. */
static const struct nd_zone *test(const struct nd_takeover *takeover,
                                  const struct nd_test_question *proof, bool probe)
{
    const struct nd_life_context *cx = takeover->cx;
    if (!proof->key.len || is_down_there(takeover, proof->first_server_hash))
        return NULL;
    return nd_resolver_unverified_zone(cx->resolver, &proof->key, proof->first_server_hash, probe,
                                       cx->now_ms);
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

/* Each zone must answer the old daemon's questions, and also one of the entries that it has left
 * out for having another first server now. */
static void prove(struct nd_takeover *takeover, bool time_is_up)
{
    struct nd_life_context *cx = takeover->cx;
    bool probe = cx->now_ms >= takeover->probe_ms, is_proven = true;
    if (probe)
        takeover->probe_ms = cx->now_ms + PROBE_MS;

    for (size_t i = 0; i < takeover->proof_count + nd_resolver_zone_count(cx->resolver); i++) {
        const struct nd_test_question *proof =
            i < takeover->proof_count
                ? &takeover->proofs[i]
                : &nd_resolver_zone(cx->resolver, i - takeover->proof_count)->dropped_question;
        const struct nd_zone *zone = test(takeover, proof, probe);
        if (zone && time_is_up) {
            cx->io.log("not taking over: zone %s gets no answer from its upstreams for %s, which "
                       "the running daemon can resolve; check \"upstream\"",
                       nd_name_text(zone->options.name.wire).s,
                       nd_name_text(proof->key.question).s);
            takeover->state = ND_TAKEOVER_FAILED;
            return;
        }
        is_proven &= !zone;
    }
    if (is_proven)
        claim(takeover);
}

int nd_takeover_step(struct nd_takeover *takeover)
{
    struct nd_life_context *cx = takeover->cx;
    uint64_t gap_ms = takeover->stepped_ms ? cx->now_ms - takeover->stepped_ms : 0;
    takeover->stepped_ms = cx->now_ms;

    /* Time in which we were stopped counts against nobody. The link may have ended meanwhile, so
     * nothing is decided until it has been read again. */
    if (gap_ms > STALL_MS) {
        takeover->has_stalled = true;
        takeover->began_ms += gap_ms;
        takeover->heard_ms = cx->now_ms;
        return ND_NO_LINK;
    }

    bool time_is_up = cx->now_ms > takeover->heard_ms + PATIENCE_MS;
    if (takeover->state == ND_TAKEOVER_ASKING)
        return ask(takeover);
    if (takeover->state == ND_TAKEOVER_PROVING) {
        prove(takeover, time_is_up);
    } else if (takeover->state < ND_TAKEOVER_MAY_SERVE && time_is_up) {
        cx->io.log("not taking over: the running daemon has stopped answering");
        takeover->state = ND_TAKEOVER_FAILED;
    }
    return ND_NO_LINK;
}
