/* Answers a client's query with an override, from the cache or from local records, or else has the
 * query wait for a fetch. */
#pragma once

#include "resolver/pending.h"

/* Returns whether the message gets a reply. */
bool nd_client_query(struct nd_pending *table, const struct nd_client *client, const uint8_t *msg,
                     size_t len);

/* Answers the waiting queries that an override now applies to. */
void nd_clients_apply_overrides(struct nd_pending *table);
