/* Decides whether neardns must itself follow a chain of aliases (CNAME records) in a server's
 * answer, and from which name. */
#pragma once

#include "resolver/freshness.h"

/* Returns whether the chain has to be followed, and if so leaves *chain at the name to continue
 * from. That is the first name that has local records or lies in a zone with servers of its own. If
 * there is no such name but the server left the chain unfinished, it is the chain's last name.
 * Overwrites cx->message. */
bool nd_alias_find_exit(struct nd_context *cx, const struct nd_zone *zone,
                        const struct nd_found *found, struct nd_chain *chain);

/* If an alias's target is answered locally, writes that reply to cx->message and returns its
 * length. Otherwise returns 0. */
size_t nd_alias_local_reply(struct nd_context *cx, const struct nd_key *target);
