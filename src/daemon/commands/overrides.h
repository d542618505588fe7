/* `block`, `unblock`, `pin`, `unpin` and `overrides`. */
#pragma once

#include "daemon/commands/commands.h"

void nd_command_block(void *ctx, struct nd_control_call *call, const json_t *request);
void nd_command_unblock(void *ctx, struct nd_control_call *call, const json_t *request);
void nd_command_pin(void *ctx, struct nd_control_call *call, const json_t *request);
void nd_command_unpin(void *ctx, struct nd_control_call *call, const json_t *request);
void nd_command_overrides(void *ctx, struct nd_control_call *call, const json_t *request);

/* The overrides in force, as a list. */
json_t *nd_json_overrides(const struct nd_resolver *resolver);
