/* The commands of the control socket; docs/control.md describes them. */
#pragma once

#include "control/control.h"
#include "daemon/commands/failing.h"
#include "daemon/monitor.h"
#include "daemon/node_watch.h"
#include "daemon/reload.h"
#include "daemon/restart/restart.h"
#include "pods/names.h"
#include "util/list.h"

/* The parts of the daemon that the commands work on. It is each command's `ctx`. */
struct nd_commands {
    uv_loop_t *loop;
    struct nd_config *const *config;
    struct nd_cache *cache;
    struct nd_resolver *resolver;
    struct nd_monitor *monitor;
    struct nd_reload *reload;
    struct nd_restart *restart;
    struct nd_recorder *recorder;

    struct nd_list tops, traces;
    struct nd_failing failing;
    struct nd_node_watch node;
    struct nd_pod_names pods;
};

extern const struct nd_control_command nd_command_table[];

/* The commands that are too long for table.c, in the order of the table. */
void nd_command_status(void *ctx, struct nd_control_call *call, const json_t *request);
void nd_command_top(void *ctx, struct nd_control_call *call, const json_t *request);
void nd_command_trace(void *ctx, struct nd_control_call *call, const json_t *request);
void nd_command_history(void *ctx, struct nd_control_call *call, const json_t *request);
void nd_command_show(void *ctx, struct nd_control_call *call, const json_t *request);
void nd_command_block(void *ctx, struct nd_control_call *call, const json_t *request);
void nd_command_unblock(void *ctx, struct nd_control_call *call, const json_t *request);
void nd_command_pin(void *ctx, struct nd_control_call *call, const json_t *request);
void nd_command_unpin(void *ctx, struct nd_control_call *call, const json_t *request);
void nd_command_overrides(void *ctx, struct nd_control_call *call, const json_t *request);
void nd_command_settings(void *ctx, struct nd_control_call *call, const json_t *request);

/* Returns the list of problems for `status`. It compares `now`, the report of this moment, with the
 * earlier report in `then`. */
json_t *nd_verdict(const struct nd_commands *commands, const struct nd_report *now,
                   const struct nd_monitor_sample *then);

/* These pass a reply to each `top` and each `trace` that is running. */
void nd_top_count(struct nd_list *tops, const struct nd_event *event);
void nd_trace_reply(struct nd_list *traces, const struct nd_event *event,
                    const struct nd_reply *reply);
