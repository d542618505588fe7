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

/* What the commands work on, and their context. */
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

void nd_command_status(void *ctx, struct nd_control_call *call, const json_t *request);
void nd_command_top(void *ctx, struct nd_control_call *call, const json_t *request);
void nd_command_show(void *ctx, struct nd_control_call *call, const json_t *request);
void nd_command_history(void *ctx, struct nd_control_call *call, const json_t *request);
void nd_command_settings(void *ctx, struct nd_control_call *call, const json_t *request);
void nd_command_trace(void *ctx, struct nd_control_call *call, const json_t *request);

/* For `status`: a list of the problems between `then` and `now`, the report of this moment. */
json_t *nd_verdict(const struct nd_commands *commands, const struct nd_report *now,
                   const struct nd_monitor_sample *then);

/* These feed `top` and `trace`, while they run. */
void nd_top_count(struct nd_list *tops, const struct nd_event *event);
void nd_trace_reply(struct nd_list *traces, const struct nd_event *event,
                    const struct nd_reply *reply);
