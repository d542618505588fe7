#include "resolver/send.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "resolver/local.h"
#include "resolver/policy.h"

#define LOOP_PREFIX "\030neardns-"
#define LOOP_LABEL_SIZE (1 + 030)

struct nd_exchange nd_exchange_for(const struct nd_zone *zone, const struct nd_server *server,
                                   const struct nd_key *key)
{
    return (struct nd_exchange){
        .server = server->addr,
        .tls_name = server->is_tls ? zone->options.tls_names[server - zone->servers] : NULL,
        .zone_id = zone->id,
        .key = *key,
    };
}

void nd_send(struct nd_context *cx, struct nd_server *server, const struct nd_exchange *exchange)
{
    nd_server_note_send(server, cx->now_ms);
    cx->next_check_ms = ND_MIN(cx->next_check_ms, server->check_ms);
    cx->stats->upstream_queries++;
    cx->io.send(cx->io.ctx, exchange);
}

void nd_send_probe(struct nd_context *cx, const struct nd_zone *zone, struct nd_server *server,
                   const struct nd_key *key)
{
    /* Most servers answer or refuse `id.server` (RFC 4892) on the spot. */
    struct nd_key id_server;
    nd_key_init(&id_server, ND_ID_SERVER, ND_TYPE_TXT, ND_CLASS_CH);
    if (!key)
        key = nd_server_next_probe(server) ?: &id_server;

    struct nd_exchange exchange = nd_exchange_for(zone, server, key);
    exchange.is_probe = true;
    exchange.plain = !nd_server_has_edns(server, cx->now_ms);
    exchange.tcp = zone->options.tcp;
    exchange.renew = !exchange.tcp;
    if (exchange.tcp && nd_connections_place(&cx->connections, &exchange, ND_NEED_PROBE, 0,
                                             cx->now_ms) == ND_NOT_PLACED)
        return;

    cx->stats->upstream_probes++;
    nd_send(cx, server, &exchange);
}

static void write_loop_label(const struct nd_server *server, uint8_t *out)
{
    snprintf((char *)out, LOOP_LABEL_SIZE + 1, LOOP_PREFIX "%016" PRIx64, server->loop.nonce);
}

void nd_send_loop_probe(struct nd_context *cx, const struct nd_zone *zone, struct nd_server *server)
{
    size_t zone_len = nd_name_len(zone->options.name.wire);
    if (cx->now_ms < server->loop.next_probe_ms || LOOP_LABEL_SIZE + zone_len > ND_NAME_MAX)
        return;

    server->loop.nonce = nd_random_next(&cx->random);
    server->loop.next_probe_ms = cx->now_ms + ND_LOOP_PROBE_MS;
    server->loop.valid_until_ms = cx->now_ms + ND_LOOP_PROBE_VALID_MS;

    struct nd_name name;
    write_loop_label(server, name.wire);
    memcpy(name.wire + LOOP_LABEL_SIZE, zone->options.name.wire, zone_len);
    struct nd_key key;
    nd_key_init(&key, name.wire, ND_TYPE_A, ND_CLASS_IN);
    nd_send_probe(cx, zone, server, &key);
}

struct nd_server *nd_loop_probe_target(const struct nd_context *cx, struct nd_zone *zone,
                                       const uint8_t *name)
{
    if (strncmp((const char *)name, LOOP_PREFIX, strlen(LOOP_PREFIX)) != 0)
        return NULL;

    for (size_t rank = 0; rank < zone->options.server_count; rank++) {
        struct nd_server *server = &zone->servers[rank];
        uint8_t label[LOOP_LABEL_SIZE + 1];
        write_loop_label(server, label);
        if (cx->now_ms < server->loop.valid_until_ms && memcmp(name, label, LOOP_LABEL_SIZE) == 0)
            return server;
    }
    return NULL;
}

void nd_loop_probe_note_reply(const struct nd_context *cx, struct nd_zone *zone,
                              const struct nd_exchange *probe)
{
    struct nd_server *server = nd_loop_probe_target(cx, zone, probe->key.question);
    if (server)
        server->loop.valid_until_ms = 0;
}

static void forget_overridden(const struct nd_overrides *overrides, struct nd_server *server)
{
    size_t kept = 0;
    for (size_t i = 0; i < ND_KNOWN_QUESTIONS && server->known[i].len; i++)
        if (!nd_overrides_find(overrides, &server->known[i]))
            server->known[kept++] = server->known[i];
    memset(server->known + kept, 0, (ND_KNOWN_QUESTIONS - kept) * sizeof(*server->known));
}

void nd_probes_forget_overridden(struct nd_context *cx)
{
    for (size_t i = 0; i < cx->zones.table.count; i++) {
        struct nd_zone *zone = nd_zones_at(&cx->zones, i);
        for (size_t rank = 0; rank < zone->options.server_count; rank++)
            forget_overridden(&cx->overrides, &zone->servers[rank]);

        /* A hand-over tests the new daemon with this question, so keep another if there is one. */
        if (zone->answered.len && nd_overrides_find(&cx->overrides, &zone->answered))
            zone->answered = zone->servers[0].known[0];
    }
}
