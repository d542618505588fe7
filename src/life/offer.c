#include "life/offer.h"

#include <string.h>

#include "resolver/zones.h"

/* With a newcomer that reads nothing. */
#define PATIENCE_MS 15000

/* For our own servers to show that they still work. The newcomer waits longer than this. */
#define CHECK_MS 3000
#define CHECK_EVERY_MS 500

/* While the successor is this far behind, it is left to fetch new entries for itself. */
#define BACKLOG_MAX_BYTES (16 << 20)

static size_t backlog(const struct nd_offer *offer)
{
    return offer->cx->io.backlog(offer->cx->io.ctx, offer->link);
}

static void send_piece(void *ctx, const uint8_t *piece, size_t len)
{
    struct nd_offer *offer = ctx;
    nd_life_send(offer->cx, offer->link, ND_PACKET_CACHE, piece, len);
}

/* The payload is the server's origin, its health, whether the zone uses TCP, the server's usual and
 * shortest time in microseconds, its silence in milliseconds, and the zone's name. */
static void send_health(const struct nd_offer *offer, const struct nd_zone *zone)
{
    for (size_t rank = 0; rank < zone->options.server_count; rank++) {
        const struct nd_server *server = &zone->servers[rank];
        uint8_t payload[18 + ND_NAME_MAX], *at = nd_put32(payload, nd_server_hash(&server->addr));
        *at++ = server->health;
        *at++ = zone->options.tcp;
        at = nd_put32(nd_put32(at, server->rtt_us), server->path_us);
        at = nd_put32(at, ND_MIN(offer->cx->now_ms - server->silent_since_ms, UINT32_MAX));
        at = mempcpy(at, zone->options.name.wire, nd_name_len(zone->options.name.wire));
        nd_life_send(offer->cx, offer->link, ND_PACKET_HEALTH, payload, at - payload);
    }
}

static void send_about(const struct nd_offer *offer, uint8_t kind, const struct nd_zone *zone)
{
    uint8_t payload[4 + ND_QUERY_WRITE_MAX], *at = nd_put32(payload, zone->first_server_hash);
    if (kind == ND_PACKET_PROOF)
        at += nd_query_write(&zone->answered, 0, false, at);
    nd_life_send(offer->cx, offer->link, kind, payload, at - payload);
}

/* A newcomer with a wrong upstream must not take over. So it is told a question that each zone has
 * answered, and we ask that again ourselves, in case the zone no longer works here either. */
bool nd_offer_begin(struct nd_offer *offer, int link)
{
    struct nd_life_context *cx = offer->cx;
    struct nd_dump *dump = nd_dump_new(cx, send_piece, offer);
    if (!dump)
        return false;
    *offer = (struct nd_offer){ cx,
                                link,
                                dump,
                                .began_ms = cx->now_ms,
                                .progress_ms = cx->now_ms,
                                .next_check_ms = cx->now_ms + CHECK_EVERY_MS };

    nd_life_send(cx, link, ND_PACKET_WAIT, NULL, 0);
    for (size_t i = 0; i < nd_resolver_zone_count(cx->resolver); i++) {
        const struct nd_zone *zone = nd_resolver_zone(cx->resolver, i);
        send_health(offer, zone);
        if (nd_zone_health(zone) != ND_SERVER_UP)
            send_about(offer, ND_PACKET_DOWN, zone);
        else if (zone->answered.len)
            send_about(offer, ND_PACKET_PROOF, zone);
    }
    return true;
}

/* A zone that has never had a question has nothing to answer, so any reply will do. */
static bool has_worked_since(const struct nd_zone *zone, uint64_t since_ms)
{
    for (size_t rank = 0; rank < zone->options.server_count; rank++) {
        const struct nd_server *server = &zone->servers[rank];
        if ((zone->answered.len ? server->answered_ms : server->heard_ms) > since_ms)
            return true;
    }
    return false;
}

/* Most newcomers have taken over before the first probe is due. */
static void check_zones(struct nd_offer *offer)
{
    struct nd_life_context *cx = offer->cx;
    if (cx->now_ms < offer->next_check_ms)
        return;
    offer->next_check_ms = cx->now_ms + CHECK_EVERY_MS;

    for (size_t i = 0; i < nd_resolver_zone_count(cx->resolver); i++) {
        const struct nd_zone *zone = nd_resolver_zone(cx->resolver, i);
        if (nd_zone_health(zone) == ND_SERVER_UP && has_worked_since(zone, offer->began_ms))
            continue;
        if (nd_zone_health(zone) == ND_SERVER_UP && cx->now_ms < offer->began_ms + CHECK_MS) {
            nd_resolver_probe(cx->resolver, i, cx->now_ms);
        } else {
            send_health(offer, zone);
            send_about(offer, ND_PACKET_DOWN, zone);
        }
    }
}

/* One piece at a time, so that the backlog stays short and the loop gets its turns. */
bool nd_offer_step(struct nd_offer *offer)
{
    if (backlog(offer))
        return false;
    check_zones(offer);
    if (offer->is_complete)
        return false;

    offer->progress_ms = offer->cx->now_ms;
    nd_dump_step(offer->dump, false);
    offer->is_complete = offer->dump->walked;
    if (offer->is_complete)
        nd_life_send(offer->cx, offer->link, ND_PACKET_OFFERED, NULL, 0);
    return true;
}

bool nd_offer_has_lapsed(const struct nd_offer *offer)
{
    return offer->cx->now_ms >= offer->progress_ms + PATIENCE_MS;
}

void nd_offer_stored(struct nd_offer *offer, struct nd_entry *entry)
{
    if (offer->link == ND_NO_LINK || backlog(offer) > BACKLOG_MAX_BYTES)
        return;
    nd_dump_add(offer->dump, entry);
    if (offer->is_complete)
        nd_dump_step(offer->dump, false);
}

void nd_offer_end(struct nd_offer *offer)
{
    if (offer->link != ND_NO_LINK)
        offer->cx->io.close(offer->cx->io.ctx, offer->link);
    free(offer->dump);
    *offer = (struct nd_offer){ .cx = offer->cx, .link = ND_NO_LINK };
}
