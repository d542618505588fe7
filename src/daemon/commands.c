#include "daemon/commands.h"

#include "daemon/daemon.h"

static void run_stats(void *ctx, struct nd_control_call *call, ND_UNUSED const json_t *request)
{
    const struct nd_stats *stats = nd_daemon_stats(ctx);
    json_t *reply = json_object();
    for (const struct nd_stat *stat = nd_stat_table; stat->name; stat++)
        json_object_set_new(reply, stat->name, json_integer(nd_stat_value(stat, stats)));
    nd_control_reply(call, reply);
}

static void run_reload(void *ctx, struct nd_control_call *call, ND_UNUSED const json_t *request)
{
    struct nd_daemon *daemon = ctx;
    nd_reload_request(&daemon->reload, call);
}

const struct nd_control_command nd_commands[] = {
    { ND_CONTROL_STATS, run_stats },
    { ND_CONTROL_RELOAD, run_reload },
    { 0 },
};
