/* The table of zones, and how a new table is built when the settings change. A zone whose servers
 * and transport stay the same is kept, with all its state. Any other zone is replaced, so that
 * replies from its old servers are ignored. */
#pragma once

#include "resolver/suffixes.h"
#include "resolver/zone.h"

/* All zeroes is a table that has yet to be built. */
struct nd_zones {
    struct nd_suffixes table;
    uint32_t last_id;
};

static inline struct nd_zone *nd_zones_at(const struct nd_zones *zones, size_t index)
{
    return zones->table.rows[index].value;
}

/* Returns a hash of a server's address and port, which is never 0. Snapshots and hand-overs carry
 * it, so it must be the same in every process and release. */
uint32_t nd_server_hash(const union nd_addr *server);

/* Returns the name that decides a question's zone. That is the question's name, except that a DS
 * record belongs to the parent (RFC 4035 section 4.2). */
const uint8_t *nd_deciding_name(const uint8_t *question);

/* Returns the zone for a question, which is a name in wire form followed by its type and class. */
struct nd_zone *nd_zones_find(const struct nd_zones *zones, const uint8_t *question);

/* Returns the zone that sent the exchange, or NULL if that zone has been replaced or removed. */
struct nd_zone *nd_zones_find_sender(const struct nd_zones *zones,
                                     const struct nd_exchange *exchange);

bool nd_zones_have_server(const struct nd_zones *zones, const union nd_addr *addr);

/* Whether any zone filters AAAA, raises TTLs or keeps addresses in order. */
bool nd_zones_alter_answers(const struct nd_zones *zones);

/* Call this when a server has gone down or come up for one zone. Other zones that have not heard
 * from the server either then count its outage from the same time, and all zones where it is down
 * share its outage queries. */
void nd_zones_share_outage(const struct nd_zones *zones, const union nd_addr *addr);

/* Builds a new table, which shares the kept zones with the old table. Those zones keep their old
 * options until nd_zones_adopt. Returns 0 or -ENOMEM. In both cases, pass the table that is not
 * needed to nd_zones_deinit, with the other as `kept`. */
int nd_zones_prepare(const struct nd_zones *old, const struct nd_zone_options *options,
                     size_t count, uint64_t now_ms, struct nd_zones *out);

void nd_zones_adopt(struct nd_zones *zones, const struct nd_zone_options *options, size_t count);

/* Makes a table in which nd_suffixes_find gives a value other than NULL for each name whose first
 * server has changed. The new server may have other answers for those names, as when a VPN comes
 * up. Returns 0 or -ENOMEM. */
int nd_zones_find_moved(const struct nd_zones *old, const struct nd_zones *new,
                        struct nd_suffixes *out);

/* Frees the table, and each of its zones that is not also in `kept`. */
void nd_zones_deinit(struct nd_zones *zones, const struct nd_zones *kept);
