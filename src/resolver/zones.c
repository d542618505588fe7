#include "resolver/zones.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

const uint8_t *nd_deciding_name(const uint8_t *question)
{
    bool is_ds = nd_get16(question + nd_name_len(question)) == ND_TYPE_DS;
    return is_ds && *question ? question + 1 + *question : question;
}

struct nd_zone *nd_zones_find(const struct nd_zones *zones, const uint8_t *question)
{
    if (zones->table.count == 1)
        return nd_zones_at(zones, 0);
    return nd_suffixes_find(&zones->table, nd_deciding_name(question));
}

struct nd_zone *nd_zones_find_sender(const struct nd_zones *zones,
                                     const struct nd_exchange *exchange)
{
    /* Only a probe's question may belong to another zone. */
    struct nd_zone *zone = nd_zones_find(zones, exchange->key.question);
    for (size_t i = 0; zone->id != exchange->zone_id; i++) {
        if (i == zones->table.count)
            return NULL;
        zone = nd_zones_at(zones, i);
    }
    return zone;
}

bool nd_zones_have_server(const struct nd_zones *zones, const union nd_addr *addr)
{
    for (size_t i = 0; i < zones->table.count; i++)
        if (nd_zone_server_at(nd_zones_at(zones, i), addr))
            return true;
    return false;
}

bool nd_zones_alter_answers(const struct nd_zones *zones)
{
    for (size_t i = 0; i < zones->table.count; i++) {
        const struct nd_zone_options *options = &nd_zones_at(zones, i)->options;
        if (options->filters_aaaa || options->min_ttl_s || options->keeps_order)
            return true;
    }
    return false;
}

void nd_zones_share_outage(const struct nd_zones *zones, const union nd_addr *addr)
{
    uint64_t silent_since_ms = 0;
    uint32_t zones_down = 0;
    for (size_t i = 0; i < zones->table.count; i++) {
        const struct nd_server *server = nd_zone_server_at(nd_zones_at(zones, i), addr);
        if (server && nd_server_is_down(server)) {
            if (zones_down++ == 0 || server->silent_since_ms < silent_since_ms)
                silent_since_ms = server->silent_since_ms;
        }
    }

    for (size_t i = 0; i < zones->table.count; i++) {
        struct nd_server *server = nd_zone_server_at(nd_zones_at(zones, i), addr);
        if (server) {
            server->others_silent_since_ms = silent_since_ms;
            server->zones_down = zones_down;
        }
    }
}

static struct nd_zone *zone_named(const struct nd_zones *zones, const struct nd_name *name)
{
    return nd_suffixes_find(&zones->table, name->wire);
}

static bool same_name_and_transport(const struct nd_zone *zone,
                                    const struct nd_zone_options *options)
{
    return zone && nd_name_equal(zone->options.name.wire, options->name.wire) &&
           zone->options.tcp == options->tcp &&
           memcmp(zone->options.tls_names, options->tls_names, sizeof(options->tls_names)) == 0;
}

static bool can_keep(const struct nd_zone *zone, const struct nd_zone_options *options)
{
    if (!same_name_and_transport(zone, options) ||
        zone->options.server_count != options->server_count)
        return false;

    for (size_t i = 0; i < options->server_count; i++)
        if (!nd_addr_equal(&zone->options.servers[i], &options->servers[i]))
            return false;
    return true;
}

/* A server that the zone had before keeps its health and everything else that is known about it. */
static void init_server(struct nd_server *server, const struct nd_zone_options *options,
                        const union nd_addr *addr, const struct nd_zone *before)
{
    nd_server_init(server, addr, options->tls_names[0][0]);
    if (same_name_and_transport(before, options))
        for (size_t i = 0; i < before->options.server_count; i++)
            if (nd_addr_equal(&before->servers[i].addr, addr))
                *server = before->servers[i];
}

/* The IPv6 scope is left out, because its number changes from boot to boot. */
uint32_t nd_server_hash(const union nd_addr *server)
{
    size_t len;
    const uint8_t *host = nd_addr_bytes(server, &len);
    return (uint32_t)nd_hash(&(struct nd_secret){ .k0 = nd_addr_port(server) }, host, len) | 1;
}

/* `before` is the zone that had these names until now, or NULL. */
static struct nd_zone *new_zone(const struct nd_zone_options *options, const struct nd_zone *before,
                                uint32_t id, uint64_t now_ms)
{
    struct nd_zone *zone = calloc(1, sizeof(*zone));
    if (!zone)
        return NULL;

    zone->options = *options;
    zone->id = id;
    if (options->server_count)
        zone->first_server_hash = nd_server_hash(&options->servers[0]);
    else if (before)
        zone->first_server_hash = before->first_server_hash;
    zone->first_id = zone->id;
    if (before && nd_name_equal(before->options.name.wire, options->name.wire)) {
        zone->first_id = before->first_id;
        zone->stats = before->stats;
        zone->upstream_us = before->upstream_us;
        zone->answered = before->answered;
        zone->caches_denials_until_ms = before->caches_denials_until_ms;
        zone->slow_name = before->slow_name;
        zone->failed_name = before->failed_name;
        zone->noisy_client = before->noisy_client;
    }
    nd_list_init(&zone->active);
    nd_list_init(&zone->queued);
    nd_list_init(&zone->held);

    for (size_t i = 0; i < options->server_count; i++)
        init_server(&zone->servers[i], options, &options->servers[i], before);

    /* The list of servers has changed, so the cached answers of later servers expire. */
    zone->servers[0].recovered_ms = before ? now_ms : 0;
    return zone;
}

int nd_zones_prepare(const struct nd_zones *old, const struct nd_zone_options *options,
                     size_t count, uint64_t now_ms, struct nd_zones *out)
{
    out->last_id = old->last_id;
    if (nd_suffixes_init(&out->table, count) < 0)
        return -ENOMEM;

    for (size_t i = 0; i < count; i++) {
        struct nd_zone *zone = zone_named(old, &options[i].name);
        if (!can_keep(zone, &options[i]))
            zone = new_zone(&options[i], zone, ++out->last_id, now_ms);
        if (!zone)
            return -ENOMEM;
        nd_suffixes_add(&out->table, options[i].name.wire, zone);
    }
    nd_suffixes_sort(&out->table);
    return 0;
}

void nd_zones_adopt(struct nd_zones *zones, const struct nd_zone_options *options, size_t count)
{
    for (size_t i = 0; i < count; i++)
        zone_named(zones, &options[i].name)->options = options[i];
}

/* A name has moved if its first server has changed. That is so exactly if the closest zone name at
 * or above it, in either table, has moved. */
int nd_zones_find_moved(const struct nd_zones *old, const struct nd_zones *new,
                        struct nd_suffixes *out)
{
    if (nd_suffixes_init(out, old->table.count + new->table.count) < 0)
        return -ENOMEM;

    const struct nd_suffixes *both[] = { &old->table, &new->table };
    for (size_t t = 0; t < ND_LEN(both); t++) {
        for (size_t i = 0; i < both[t]->count; i++) {
            const struct nd_name *name = &both[t]->rows[i].name;
            struct nd_zone *from = zone_named(old, name), *to = zone_named(new, name);
            bool moved =
                from && from->first_server_hash && from->first_server_hash != to->first_server_hash;
            nd_suffixes_add(out, name->wire, moved ? to : NULL);
        }
    }
    nd_suffixes_sort(out);
    return 0;
}

void nd_zones_deinit(struct nd_zones *zones, const struct nd_zones *kept)
{
    for (size_t i = 0; i < zones->table.count; i++)
        if (zone_named(kept, &zones->table.rows[i].name) != nd_zones_at(zones, i))
            free(nd_zones_at(zones, i));
    free(zones->table.rows);
}
