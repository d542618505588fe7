#include "life/offer.h"

#include <string.h>

#include "resolver/zones.h"

/* How long to wait for a new daemon that neither reads its link nor takes over. */
#define TIMEOUT_MS 15000

/* How long this daemon's servers have to show that they still work. The new daemon waits longer
 * than this, so it learns in time which zones it need not test. */
#define CHECK_MS 3000
#define CHECK_EVERY_MS 500

/* While this much is queued for the successor, newly stored entries are not sent to it. */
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

/* Sends a packet for each server of the zone. The payload is a hash of the server's address, its
 * health, whether the zone uses TCP, its usual and its shortest round trip in microseconds, how
 * many milliseconds it has been silent, and the zone's name. */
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

static void send_zone_packet(const struct nd_offer *offer, uint8_t kind, const struct nd_zone *zone)
{
    uint8_t payload[4 + ND_QUERY_WRITE_MAX], *at = nd_put32(payload, zone->first_server_hash);
    if (kind == ND_PACKET_TEST_QUESTION)
        at += nd_query_write(&zone->answered, 0, false, at);
    nd_life_send(offer->cx, offer->link, kind, payload, at - payload);
}

/* A new daemon with a wrong upstream must not take over, so it is sent a query that each zone has
 * answered here. This daemon repeats those queries in check_zones, because a zone that has stopped
 * working here too is no reason to refuse the hand-over. */
bool nd_offer_begin(struct nd_offer *offer, int link)
{
    struct nd_life_context *cx = offer->cx;
    struct nd_dump *dump = nd_dump_new(cx, send_piece, offer);
    if (!dump)
        return false;
    *offer = (struct nd_offer){
        .cx = cx,
        .link = link,
        .dump = dump,
        .began_ms = cx->now_ms,
        .progress_ms = cx->now_ms,
        .next_check_ms = cx->now_ms + CHECK_EVERY_MS,
    };

    nd_life_send(cx, link, ND_PACKET_WAIT, NULL, 0);
    for (size_t i = 0; i < nd_resolver_zone_count(cx->resolver); i++) {
        const struct nd_zone *zone = nd_resolver_zone(cx->resolver, i);
        send_health(offer, zone);
        if (nd_zone_health(zone) != ND_SERVER_UP)
            send_zone_packet(offer, ND_PACKET_DOWN, zone);
        else if (zone->answered.len)
            send_zone_packet(offer, ND_PACKET_TEST_QUESTION, zone);
    }
    return true;
}

/* A zone that has never answered a query has none to repeat, so any reply counts as working. */
static bool has_worked_since(const struct nd_zone *zone, uint64_t since_ms)
{
    for (size_t rank = 0; rank < zone->options.server_count; rank++) {
        const struct nd_server *server = &zone->servers[rank];
        if ((zone->answered.len ? server->answered_ms : server->heard_ms) > since_ms)
            return true;
    }
    return false;
}

/* Probes the zones, and tells the new daemon which of them do not work. Most hand-overs finish
 * before the first probe is due. */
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
            send_zone_packet(offer, ND_PACKET_DOWN, zone);
        }
    }
}

/* The cache is sent one piece at a time, so that the link's queue stays short and the event loop
 * answers queries in between. */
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
    return offer->cx->now_ms >= offer->progress_ms + TIMEOUT_MS;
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
