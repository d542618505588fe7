/* Passes each reply, from the daemon or the kernel cache, to the parts that observe replies: the
 * history, the query log, and the `status`, `top` and `trace` commands. */
#pragma once

#include "daemon/commands/commands.h"

void nd_observe_reply(struct nd_commands *commands, const struct nd_reply *reply,
                      uint64_t total_us);

/* These are the publisher's callbacks. Their context is the struct nd_commands. */
void nd_observe_kernel_hits(void *ctx, const struct nd_kernel_hits *hits);
void nd_observe_lost_hits(void *ctx, uint32_t count);
