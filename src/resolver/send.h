/* Sends every query that goes to a server, for fetches and for probes. A probe is a query outside
 * any fetch, which tests whether a server replies or whether it forwards back to neardns. */
#pragma once

#include "resolver/context.h"

/* Returns an exchange for asking the server over UDP. The caller may change the transport. */
struct nd_exchange nd_exchange_for(const struct nd_zone *zone, const struct nd_server *server,
                                   const struct nd_key *key);

void nd_send(struct nd_context *cx, struct nd_server *server, const struct nd_exchange *exchange);

/* Sends a probe for `key`. If `key` is NULL, it picks a question that the server should be able to
 * answer. */
void nd_send_probe(struct nd_context *cx, const struct nd_zone *zone, struct nd_server *server,
                   const struct nd_key *key);

/* Sends a probe for a random name in the zone, unless that was done recently. If the server
 * forwards to neardns, the name comes back as a query. */
void nd_send_loop_probe(struct nd_context *cx, const struct nd_zone *zone,
                        struct nd_server *server);

/* Returns the server whose outstanding loop probe has that name, or NULL. */
struct nd_server *nd_loop_probe_target(const struct nd_context *cx, struct nd_zone *zone,
                                       const uint8_t *name);

/* Call this for the reply to any probe. Once a loop probe has been answered, a query for its name
 * no longer counts as evidence of a loop. */
void nd_loop_probe_note_reply(const struct nd_context *cx, struct nd_zone *zone,
                              const struct nd_exchange *probe);

/* Probes repeat questions that were answered earlier. This forgets the questions that are now
 * overridden, since a blocked or pinned name must not be sent upstream. */
void nd_probes_forget_overridden(struct nd_context *cx);
