/* The simulation's messages. An answer carries a stamp that says where it came from, in an
 * address or in an SOA's serial, so that any reply can be traced to what a server said. */
#pragma once

#include "wire/query.h"

struct stamp {
    unsigned name, server, version;
};

/* Each group of this many names shares a first label, as the steps of a search walk do. */
#define STAMP_WALK 4

void stamp_key(unsigned name, bool in_corp, struct nd_key *out);

/* Returns false for a name that stamp_key did not make, such as a probe's. */
bool stamp_name_of(const struct nd_key *key, unsigned *name);

#define STAMP_MESSAGE_MAX (ND_QUERY_WRITE_MAX + 64)

/* The writers return the length. */
size_t stamp_write_empty(const struct nd_key *key, unsigned flags, uint8_t *out);
size_t stamp_write(const struct nd_key *key, struct stamp stamp, bool negative, uint32_t ttl_s,
                   uint8_t *out);

/* Reads the stamp and the TTL from a reply that has one record, such as stamp_write() makes. */
struct stamp stamp_read(const struct nd_key *key, const uint8_t *msg, uint32_t *ttl_s);
