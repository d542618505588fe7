/* Sends one query to one server through c-ares, and reports the reply or the error. That is called
 * an exchange. This module never retries and never chooses a server: the resolver does both. */
#pragma once

#include <uv.h>

#include "upstream/tls.h"
#include "wire/route.h"

/* How long an exchange waits for its reply, unless its socket has to be closed to make room. */
#define ND_UPSTREAM_TIMEOUT_MS 10000

struct nd_upstream;

/* Called at most once for each exchange. It is called from the loop, never from inside
 * nd_upstream_send or c-ares, and it may start new exchanges. The arguments are borrowed. */
typedef void nd_upstream_result_fn(void *ctx, const struct nd_exchange *exchange,
                                   const struct nd_result *result);

/* Returns 0 or a negative errno. */
int nd_upstream_new(uv_loop_t *loop, nd_upstream_result_fn *on_result, void *ctx,
                    struct nd_upstream **out);

/* Drops the pending exchanges without reporting results. The memory is freed when the loop next
 * runs. Accepts NULL. */
void nd_upstream_free(struct nd_upstream *upstream);

/* Takes ownership of the certificate authorities for TLS, which may be NULL. Connections that were
 * verified against the previous authorities get no more queries. */
void nd_upstream_trust(struct nd_upstream *upstream, struct nd_trust *trust);

/* Copies the exchange, and sends it before the loop next sleeps. A failure is reported as a result.
 * If the queue is full or the copy cannot be allocated, there is no result, as for a lost
 * packet. */
void nd_upstream_send(struct nd_upstream *upstream, const struct nd_exchange *exchange);
