/* Connects the kernel cache to the rest of the daemon, and decides when it may answer. */
#pragma once

#include "resolver/resolver.h"

struct nd_daemon;

/* The two steps that need privileges. If either fails, the daemon says so and serves alone. */
void nd_offload_load(struct nd_daemon *daemon);
void nd_offload_attach(struct nd_daemon *daemon);

/* Renews or ends the program's lease. Call at each heartbeat, and at once after anything that
 * should stop it. */
void nd_offload_review(struct nd_daemon *daemon);

void nd_offload_reply(struct nd_daemon *daemon, const struct nd_reply *reply);
