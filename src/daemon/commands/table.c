/* The table of the control socket's commands, and the commands that are too short to need a
 * file. */
#include "daemon/commands/commands.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "daemon/commands/json.h"
#include "daemon/restart/request.h"
#include "util/clock.h"

static void on_flushed(void *call, size_t count)
{
    const struct nd_commands *commands = nd_control_call_ctx(call);
    int error = commands->restart->life.saver.flush_error;
    if (error)
        nd_control_fail(call,
                        "flushed, but a restart would bring the entries back: cannot rewrite or "
                        "remove the snapshot: %s",
                        strerror(-error));
    else
        nd_control_reply(call, json_pack("{sI}", "flushed", (json_int_t)count));
}

static void run_flush(void *ctx, struct nd_control_call *call, const json_t *request)
{
    struct nd_commands *commands = ctx;
    const char *name = NULL, *zone = NULL;
    int all = false;
    if (!nd_request_read(call, request, "{s?s s?s s?b}", "name", &name, "zone", &zone, "all", &all))
        return;
    if (all == (name || zone)) {
        nd_control_fail(call, "give exactly one of \"name\", \"zone\" and \"all\"");
        return;
    }

    struct nd_selection selection;
    if (!nd_request_selection(call, name, zone, &selection))
        return;

    int ret = nd_life_flush(&commands->restart->life, &selection, on_flushed, call, nd_now_ms());
    if (ret == -EAGAIN)
        nd_control_retry(call, "a hand-over or exit is under way; try again");
    else if (ret == -EBUSY)
        nd_control_fail(call, "an older daemon that stands by is not responding, and could bring "
                              "the entries back; kill it");
    else if (ret < 0)
        nd_control_reply(call, NULL);
}

static void run_stats(void *ctx, struct nd_control_call *call, ND_UNUSED const json_t *request)
{
    const struct nd_stats *stats = nd_monitor_stats(((struct nd_commands *)ctx)->monitor);
    json_t *reply = json_object();
    for (const struct nd_stat *stat = nd_stat_table; stat->name; stat++)
        json_object_set_new(reply, stat->name, json_integer(nd_stat_value(stat, stats)));
    nd_control_reply(call, reply);
}

static void run_reload(void *ctx, struct nd_control_call *call, ND_UNUSED const json_t *request)
{
    struct nd_commands *commands = ctx;
    nd_reload_request(commands->reload, call);
}

/* The reply names the PID namespace, because two daemons in different containers may share the
 * socket and even have the same process ID. */
static void run_ready(void *ctx, struct nd_control_call *call, ND_UNUSED const json_t *request)
{
    struct nd_commands *commands = ctx;
    struct stat space = { 0 };
    stat("/proc/self/ns/pid", &space);
    nd_control_reply(call,
                     json_pack("{sb sI}", "ready", nd_phase_is_ready(commands->restart->life.phase),
                               "pid_namespace", (json_int_t)space.st_ino));
}

static void run_handover(void *ctx, struct nd_control_call *call, const json_t *request)
{
    struct nd_commands *commands = ctx;
    nd_restart_hand_over(commands->restart, call, request);
}

/* clang-format off */
const struct nd_control_command nd_command_table[] = {
    { "status", nd_command_status },
    { "top", nd_command_top },
    { "trace", nd_command_trace },
    { "history", nd_command_history },
    { "show", nd_command_show },
    { "flush", run_flush },
    { "block", nd_command_block },
    { "unblock", nd_command_unblock },
    { "pin", nd_command_pin },
    { "unpin", nd_command_unpin },
    { "overrides", nd_command_overrides },
    { "stats", run_stats },
    { "settings", nd_command_settings },
    { "reload", run_reload },
    { "ready", run_ready },
    { ND_HANDOVER_COMMAND, run_handover },
    { 0 },
};
/* clang-format on */
