/* Chooses the flow (flow.h) on which a query is sent: one of a pool's UDP sockets, or one of its
 * connections. Both functions may open a new flow, and return NULL if memory runs out. */
#pragma once

#include "upstream/flow.h"

struct flow *nd_choose_socket(struct pool *pool, bool renew);
struct flow *nd_choose_connection(struct pool *pool, const struct nd_exchange *exchange);
