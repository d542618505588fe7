/* Builds the reply that replaces the real answer when a name is blocked or pinned. The reply is
 * built anew for each query and is never cached, so nothing has to be undone when an override
 * ends. */
#pragma once

#include "resolver/context.h"
#include "resolver/waiter.h"

/* If an override applies to the question, or to a name on the chain of aliases in the delivery's
 * answer, rewrites the delivery and returns true. The new answer is valid until the next call.
 * Overwrites cx->message. */
bool nd_override_delivery(struct nd_context *cx, const struct nd_key *key,
                          struct nd_delivery *delivery);
