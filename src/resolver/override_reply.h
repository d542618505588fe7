/* What a client is told in place of the real answer, when a name is blocked or pinned. It is made
 * anew for each reply and is never cached, so nothing has to be undone when an override ends. */
#pragma once

#include "resolver/context.h"
#include "resolver/waiter.h"

/* Returns whether an override applies to the question, or to a name on the chain of the delivery's
 * answer if it has one. It has then rewritten the delivery, whose answer is valid until the next
 * call. Uses cx->message. */
bool nd_override_delivery(struct nd_context *cx, const struct nd_key *key,
                          struct nd_delivery *delivery);
