/* Whether a server is there, and how far away. A late reply may mean a slow name, so only silence
 * towards probes as well marks a server down. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "resolver/internal.h"

#define TIMEOUT_MIN_MS 100
#define TIMEOUT_MAX_MS 250 /* unless the path itself is slow */
#define TIMEOUT_FIRST_MS 150
#define SILENCE_MS 400
#define SILENCE_UNKNOWN_MS 1200 /* for a last resort that has not yet shown how far away it is */
#define PROBE_SILENT_MS 100
#define PROBE_DOWN_MS 500
#define PROBE_LOOPING_MS 10000

#define PROBE_PREFIX "\030neardns-"
#define PROBE_LABEL_SIZE (1 + 030)

/* A new TLS connection takes two round trips before the query's own. */
static uint32_t trips(const struct nd_server *server)
{
    return server->is_tls ? 3 : 1;
}

uint32_t nd_server_timeout_ms(const struct nd_server *server)
{
    if (!server->rtt_us)
        return TIMEOUT_FIRST_MS * trips(server);
    uint32_t usual_ms = ND_CLAMP(server->rtt_us * 2 / 1000, TIMEOUT_MIN_MS, TIMEOUT_MAX_MS);
    return ND_MAX(usual_ms, server->path_us * trips(server) * 3 / 2 / 1000);
}

static uint32_t silence_limit_ms(const struct nd_zone *zone, const struct nd_server *server)
{
    bool is_last = server == &zone->servers[zone->options.server_count - 1];
    if (!server->rtt_us && (is_last || server->is_tls))
        return SILENCE_UNKNOWN_MS;
    return ND_MAX(SILENCE_MS, server->path_us * trips(server) * 3 / 1000);
}

/* The path falls to a quick reply at once, and rises slowly, so slow names barely move it. */
static void measure(struct nd_server *server, uint32_t elapsed_us)
{
    int32_t sample = ND_MAX(elapsed_us, 1);
    if (!server->rtt_us || server->health == ND_SERVER_DOWN)
        server->rtt_us = server->path_us = sample;

    server->rtt_us += (sample - (int32_t)server->rtt_us) / 8;
    int32_t over_us = sample - (int32_t)server->path_us;
    server->path_us += over_us < 0 ? over_us : over_us / 32;
}

void nd_server_send(struct nd_resolver *r, const struct nd_zone *zone, struct nd_server *server,
                    struct nd_exchange *exchange, uint64_t unanswered_ms)
{
    exchange->server = server->addr;
    exchange->zone_id = zone->id;
    if (server->is_tls)
        exchange->tls_name = zone->options.tls_names[server - zone->servers];

    /* Over UDP it is probes that take new ports, since they follow silence on all of them. */
    bool stream_is_silent = unanswered_ms && unanswered_ms >= server->stream_ms;
    exchange->renew = exchange->tcp ? stream_is_silent : exchange->serial == 0;
    if (exchange->renew && exchange->tcp)
        server->stream_ms = server->renewed_ms = r->now_ms;

    r->stats->upstream_queries++;
    server->stats.queries++;
    r->io.send(r->io.ctx, exchange);
}

static void write_probe_label(const struct nd_server *server, uint8_t *out)
{
    snprintf((char *)out, PROBE_LABEL_SIZE + 1, PROBE_PREFIX "%016" PRIx64, server->nonce);
}

/* Two questions take turns. A name of our own in the zone is forwarded like any other, so it shows
 * up a loop. `id.server` (RFC 4892) is answered or refused on the spot, even by a forwarder whose
 * own upstream is dead. */
static void write_probe(const struct nd_zone *zone, const struct nd_server *server,
                        struct nd_key *key)
{
    size_t zone_len = nd_name_len(zone->options.name.wire);
    bool own_name = server->probes % 2 == 0 || server->health == ND_SERVER_LOOPING;

    if (own_name && PROBE_LABEL_SIZE + zone_len <= ND_NAME_MAX) {
        struct nd_name name;
        write_probe_label(server, name.wire);
        memcpy(name.wire + PROBE_LABEL_SIZE, zone->options.name.wire, zone_len);
        nd_key_init(key, name.wire, ND_TYPE_A, ND_CLASS_IN);
    } else {
        nd_key_init(key, ND_ID_SERVER, ND_TYPE_TXT, ND_CLASS_CH);
    }
}

static void plan_probe(struct nd_resolver *r, struct nd_server *server)
{
    uint64_t due_ms = r->now_ms + PROBE_LOOPING_MS;
    if (server->health == ND_SERVER_SILENT) {
        due_ms = r->now_ms + ND_MAX(PROBE_SILENT_MS, server->path_us * trips(server) / 2 / 1000);
        due_ms = ND_MIN(due_ms, server->down_ms);
    } else if (server->health == ND_SERVER_DOWN) {
        /* On a common beat, so that one wake-up serves all. */
        due_ms = (r->now_ms / PROBE_DOWN_MS + 1) * PROBE_DOWN_MS;
    }
    server->next_probe_ms = due_ms;
    r->next_probe_ms = ND_MIN(r->next_probe_ms, due_ms);
}

static void probe(struct nd_resolver *r, const struct nd_zone *zone, struct nd_server *server,
                  uint64_t unanswered_ms)
{
    struct nd_exchange exchange = { .tcp = zone->options.tcp };
    write_probe(zone, server, &exchange.key);
    nd_server_send(r, zone, server, &exchange, unanswered_ms);

    r->stats->upstream_probes++;
    server->probes++;
    server->probed_ms = r->now_ms;
    server->probe_came_back = false;
    plan_probe(r, server);
}

static void mark_down(struct nd_resolver *r, struct nd_zone *zone, struct nd_server *server,
                      int error)
{
    bool loops = error == -ELOOP;
    bool is_new = server->health < (loops ? ND_SERVER_LOOPING : ND_SERVER_DOWN);

    /* A server that comes back with a bad certificate stays down, but needs another remedy. */
    bool has_new_cause = server->is_tls && error != server->last_error;
    server->last_error = error;
    server->last_error_ms = r->now_ms;
    if (!is_new && !has_new_cause)
        return;

    if (is_new) {
        server->health = loops ? ND_SERVER_LOOPING : ND_SERVER_DOWN;
        server->down_ms = r->now_ms;
        server->stats.outages++;
        plan_probe(r, server);
        nd_fetches_reconsider(r, zone, server);
    }
    nd_notify(r, (struct nd_notice){ .kind = loops ? ND_NOTICE_SERVER_LOOPS : ND_NOTICE_SERVER_DOWN,
                                     .zone = zone->options.name.wire,
                                     .addr = &server->addr,
                                     .error = error });
}

static void mark_up(struct nd_resolver *r, struct nd_zone *zone, struct nd_server *server)
{
    bool was_down = nd_server_is_down(server);
    server->health = ND_SERVER_UP;
    if (!was_down)
        return;

    server->recovered_ms = r->now_ms;
    nd_fetches_reconsider(r, zone, server);
    nd_notify(r, (struct nd_notice){ .kind = ND_NOTICE_SERVER_UP,
                                     .zone = zone->options.name.wire,
                                     .addr = &server->addr });
}

void nd_server_overdue(struct nd_resolver *r, struct nd_zone *zone, struct nd_server *server,
                       uint64_t sent_ms)
{
    if (server->health != ND_SERVER_UP)
        return;

    /* A server that loops is heard too, since it relays our own hits. */
    if (server->heard_ms > sent_ms) {
        if (r->now_ms >= server->probed_ms + PROBE_LOOPING_MS) {
            server->probes = 0;
            probe(r, zone, server, 0);
        }
        return;
    }

    /* Counted from now, not from the send: if we were stopped meanwhile, we were not listening. */
    server->health = ND_SERVER_SILENT;
    server->down_ms = r->now_ms + silence_limit_ms(zone, server) - nd_server_timeout_ms(server);
    server->probes = 0;
    probe(r, zone, server, sent_ms);
}

/* A server that loops still replies, with our own words, so only a probe can clear it. */
static bool ends_loop(const struct nd_server *server, const struct nd_exchange *exchange,
                      const struct nd_result *result)
{
    bool is_probe = exchange->serial == 0;
    return is_probe && (!server->probe_came_back ||
                        nd_rcode_is_answer(nd_get16(result->msg + ND_AT_FLAGS) & ND_RCODE_MASK));
}

void nd_server_result(struct nd_resolver *r, struct nd_zone *zone, struct nd_server *server,
                      const struct nd_exchange *exchange, const struct nd_result *result)
{
    /* Many servers that are fine over UDP are slow over TCP, or refuse it. */
    bool usual_transport = exchange->tcp == zone->options.tcp;

    if (result->error) {
        if (usual_transport && nd_error_is_refusal(result->error))
            mark_down(r, zone, server, result->error);
        return;
    }

    server->heard_ms = r->now_ms;
    server->stats.replies++;
    server->has_answered |= nd_rcode_is_answer(nd_get16(result->msg + ND_AT_FLAGS) & ND_RCODE_MASK);
    if (exchange->tcp)
        server->stream_ms = r->now_ms;
    if (usual_transport)
        measure(server, result->elapsed_us);
    if (server->health != ND_SERVER_LOOPING || ends_loop(server, exchange, result))
        mark_up(r, zone, server);
}

void nd_servers_ask(struct nd_resolver *r, struct nd_zone *zone, const struct nd_key *key)
{
    for (size_t rank = 0; rank < zone->options.server_count; rank++) {
        struct nd_server *server = &zone->servers[rank];
        struct nd_exchange exchange = { .tcp = zone->options.tcp };
        if (key)
            exchange.key = *key;
        else
            write_probe(zone, server, &exchange.key);
        server->probes++;
        nd_server_send(r, zone, server, &exchange, 0);
    }
}

void nd_servers_probe(struct nd_resolver *r)
{
    r->next_probe_ms = ND_NEVER;

    for (size_t z = 0; z < r->zones.count; z++) {
        struct nd_zone *zone = nd_zone_at(r, z);
        for (size_t rank = 0; rank < zone->options.server_count; rank++) {
            struct nd_server *server = &zone->servers[rank];
            if (server->health == ND_SERVER_UP)
                continue;

            if (r->now_ms < server->next_probe_ms)
                r->next_probe_ms = ND_MIN(r->next_probe_ms, server->next_probe_ms);
            else if (server->health == ND_SERVER_SILENT && r->now_ms >= server->down_ms)
                mark_down(r, zone, server, -ETIMEDOUT);
            else
                probe(r, zone, server, server->probed_ms);
        }
    }
}

bool nd_servers_detect_loop(struct nd_resolver *r, const uint8_t *name)
{
    if (strncmp((const char *)name, PROBE_PREFIX, strlen(PROBE_PREFIX)) != 0)
        return false;

    struct nd_zone *zone = nd_zone_of(r, name);
    for (size_t rank = 0; rank < zone->options.server_count; rank++) {
        uint8_t label[PROBE_LABEL_SIZE + 1];
        write_probe_label(&zone->servers[rank], label);
        if (memcmp(name, label, PROBE_LABEL_SIZE) == 0) {
            zone->servers[rank].probe_came_back = true;
            mark_down(r, zone, &zone->servers[rank], -ELOOP);
            return true;
        }
    }
    return false;
}
