/* The table of zones, and building the one that follows it. A zone whose servers and transport stay
 * the same is kept whole. Any other is replaced, so that replies from its old servers are ignored.
 */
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

/* A hash of a server's address, which is the same in every process and release. */
uint32_t nd_server_hash(const union nd_addr *server);

/* The name that decides a question's zone. A DS record belongs to the parent (RFC 4035, 4.2). */
const uint8_t *nd_deciding_name(const uint8_t *question);

/* A question is a name, followed by its type and class. */
struct nd_zone *nd_zones_find(const struct nd_zones *zones, const uint8_t *question);

/* Returns NULL if the zone has been replaced or removed. */
struct nd_zone *nd_zones_find_sender(const struct nd_zones *zones,
                                     const struct nd_exchange *exchange);

bool nd_zones_have_server(const struct nd_zones *zones, const union nd_addr *addr);

/* Whether any zone filters AAAA, raises TTLs or keeps addresses in order. */
bool nd_zones_alter_answers(const struct nd_zones *zones);

/* A server has gone down or come up for one zone. For any other zone that has not heard it either,
 * the outage counts from the same time, and they share its trials. */
void nd_zones_share_outage(const struct nd_zones *zones, const union nd_addr *addr);

/* The new table shares the zones that are kept with the old one. Their options stay as they were
 * until nd_zones_adopt. Returns 0 or -ENOMEM; either way, free one table against the other. */
int nd_zones_prepare(const struct nd_zones *old, const struct nd_zone_options *options,
                     size_t count, uint64_t now_ms, struct nd_zones *out);

void nd_zones_adopt(struct nd_zones *zones, const struct nd_zone_options *options, size_t count);

/* Makes a table in which a name has a value other than NULL if its first server has changed. That
 * server may have another view of the names, as when a VPN comes up. Returns 0 or -ENOMEM. */
int nd_zones_find_moved(const struct nd_zones *old, const struct nd_zones *new,
                        struct nd_suffixes *out);

/* Frees the table, and those of its zones that `kept` does not have too. */
void nd_zones_deinit(struct nd_zones *zones, const struct nd_zones *kept);
