/* Passes each reply to all that observe replies, whether the daemon or the kernel cache gave it. */
#pragma once

#include "daemon/commands/commands.h"

void nd_observe_reply(struct nd_commands *commands, const struct nd_reply *reply,
                      uint64_t total_us);

/* For the publisher. The context is the struct nd_commands. */
void nd_observe_kernel_hits(void *commands, const struct nd_kernel_hits *hits);
void nd_observe_lost_hits(void *commands, uint32_t count);
