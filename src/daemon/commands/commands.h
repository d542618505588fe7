/* The commands of the control socket; docs/control.md describes them. Their context is the struct
 * nd_daemon. */
#pragma once

#include <stdint.h>

#include "control/control.h"
#include "resolver/resolver.h"
#include "util/list.h"

extern const struct nd_control_command nd_commands[];

void nd_command_status(void *ctx, struct nd_control_call *call, const json_t *request);
void nd_command_top(void *ctx, struct nd_control_call *call, const json_t *request);
void nd_command_show(void *ctx, struct nd_control_call *call, const json_t *request);
void nd_command_trace(void *ctx, struct nd_control_call *call, const json_t *request);

/* These feed `top` and `trace`, while they run. */
struct nd_top;
void nd_top_count(struct nd_top *top, const struct nd_reply *reply, uint64_t total_us);
/* Hits that the kernel answered. */
void nd_top_count_name(struct nd_top *top, const uint8_t *name, uint32_t hits);
void nd_top_count_client(struct nd_top *top, const union nd_addr *client, uint32_t hits);
void nd_trace_reply(struct nd_list *traces, const struct nd_reply *reply, uint64_t total_us);
