/* The table of zones, and changing it under load. A zone whose servers and transport stay the same
 * is kept whole; any other is replaced, so that replies from its old servers are ignored. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "resolver/internal.h"

struct nd_zone *nd_zone_of(const struct nd_resolver *r, const uint8_t *name)
{
    return nd_suffixes_find(&r->zones, name);
}

struct nd_zone *nd_zone_of_exchange(const struct nd_resolver *r, const struct nd_exchange *exchange)
{
    struct nd_zone *zone = nd_zone_of(r, exchange->key.question);
    for (size_t i = 0; zone->id != exchange->zone_id; i++) {
        if (i == r->zones.count)
            return NULL;
        zone = nd_zone_at(r, i);
    }
    return zone;
}

size_t nd_resolver_zone_count(const struct nd_resolver *r)
{
    return r->zones.count;
}

const struct nd_zone *nd_resolver_zone(const struct nd_resolver *r, size_t index)
{
    return nd_zone_at(r, index);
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

/* A server that stays keeps its health. */
static struct nd_server server_for(struct nd_resolver *r, const struct nd_zone_options *options,
                                   const union nd_addr *addr, const struct nd_zone *before)
{
    if (same_name_and_transport(before, options))
        for (size_t i = 0; i < before->options.server_count; i++)
            if (nd_addr_equal(&before->servers[i].addr, addr))
                return before->servers[i];

    return (struct nd_server){
        .addr = *addr,
        .is_tls = options->tls_names[0][0],
        .nonce = nd_random_next(&r->random),
    };
}

/* Without the IPv6 scope, whose number changes from boot to boot. */
static uint32_t origin_of(const union nd_addr *server)
{
    size_t len;
    const uint8_t *host = nd_addr_bytes(server, &len);
    return (uint32_t)nd_hash(&(struct nd_secret){ .k0 = nd_addr_port(server) }, host, len) | 1;
}

/* `before` is the zone that had these names until now, or NULL. */
static struct nd_zone *new_zone(struct nd_resolver *r, const struct nd_zone_options *options,
                                const struct nd_zone *before)
{
    struct nd_zone *zone = calloc(1, sizeof(*zone));
    if (!zone)
        return NULL;

    zone->options = *options;
    zone->id = ++r->last_id;
    if (options->server_count)
        zone->origin = origin_of(&options->servers[0]);
    else if (before)
        zone->origin = before->origin;
    zone->first_id = zone->id;
    if (before && nd_name_equal(before->options.name.wire, options->name.wire)) {
        zone->first_id = before->first_id;
        zone->stats = before->stats;
        zone->answered = before->answered;
        zone->slow_name = before->slow_name;
        zone->failed_name = before->failed_name;
        zone->noisy_client = before->noisy_client;
    }
    nd_list_init(&zone->active);
    nd_list_init(&zone->queued);
    nd_list_init(&zone->held);
    nd_load_init(zone);

    for (size_t i = 0; i < options->server_count; i++)
        zone->servers[i] = server_for(r, options, &options->servers[i], before);

    /* The later servers are not what they were, so their answers end. */
    zone->servers[0].recovered_ms = before ? r->now_ms : 0;
    return zone;
}

/* Frees a table, and those of its zones that `kept` does not have too. */
static void free_table(struct nd_suffixes *table, const struct nd_suffixes *kept)
{
    for (size_t i = 0; i < table->count; i++)
        if (nd_suffixes_find(kept, table->rows[i].name.wire) != table->rows[i].value)
            free(table->rows[i].value);
    free(table->rows);
}

static int build_table(struct nd_resolver *r, const struct nd_zone_options *options, size_t count,
                       struct nd_suffixes *table)
{
    if (nd_suffixes_init(table, count) < 0)
        return -ENOMEM;

    for (size_t i = 0; i < count; i++) {
        struct nd_zone *zone = nd_zone_of(r, options[i].name.wire);
        if (!can_keep(zone, &options[i]))
            zone = new_zone(r, &options[i], zone);
        if (!zone)
            return -ENOMEM;
        nd_suffixes_add(table, options[i].name.wire, zone);
    }
    nd_suffixes_sort(table);
    return 0;
}

/* A new first server may have another view of the names, as when a VPN comes up or goes down. Each
 * name changes hands just as the longest zone name above it in either table does. */
static int purge_moved_names(struct nd_resolver *r, const struct nd_suffixes *table)
{
    struct nd_suffixes doomed;
    if (nd_suffixes_init(&doomed, r->zones.count + table->count) < 0)
        return -ENOMEM;

    const struct nd_suffixes *both[] = { &r->zones, table };
    for (size_t t = 0; t < ND_LEN(both); t++) {
        for (size_t i = 0; i < both[t]->count; i++) {
            const uint8_t *name = both[t]->rows[i].name.wire;
            struct nd_zone *from = nd_zone_of(r, name), *to = nd_suffixes_find(table, name);
            bool moved = from && from->origin && from->origin != to->origin;
            nd_suffixes_add(&doomed, name, moved ? r : NULL);
        }
    }
    return nd_purge_start(r, &doomed);
}

int nd_resolver_configure(struct nd_resolver *r, const struct nd_zone_options *zones, size_t count,
                          uint64_t now_ms)
{
    nd_set_time(r, now_ms);

    struct nd_suffixes table;
    if (build_table(r, zones, count, &table) < 0 || purge_moved_names(r, &table) < 0) {
        free_table(&table, &r->zones);
        return -ENOMEM;
    }

    struct nd_suffixes old = r->zones;
    r->zones = table;
    for (size_t i = 0; i < count; i++)
        nd_zone_of(r, zones[i].name.wire)->options = zones[i];
    for (size_t i = 0; i < old.count; i++)
        nd_fetches_rehome(r, old.rows[i].value);
    free_table(&old, &r->zones);
    return 0;
}

void nd_zones_free(struct nd_resolver *r)
{
    free_table(&r->zones, &(struct nd_suffixes){ 0 });
}
