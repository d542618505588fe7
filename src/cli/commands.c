#include "cli/commands.h"

#include <string.h>

#include "cli/stats_view.h"
#include "control/protocol.h"
#include "util/macro.h"

static void print_reload(ND_UNUSED const json_t *reply)
{
    puts("reloaded");
}

const struct nd_ctl_command nd_ctl_commands[] = {
    {
        .name = ND_CONTROL_STATS,
        .summary = "show the counters and the hit rate",
        .description = "Show what the daemon has done since it started, and what it holds now.\n"
                       "With --json, every counter is in one flat object, under a stable name.",
        .print = nd_ctl_print_stats,
    },
    {
        .name = ND_CONTROL_RELOAD,
        .summary = "read the configuration again",
        .description = "Make the daemon read its configuration again. If that has an error, the\n"
                       "daemon keeps its settings, and the error is printed here.",
        .print = print_reload,
    },
    { 0 },
};

const struct nd_ctl_command *nd_ctl_find_command(const char *name)
{
    for (const struct nd_ctl_command *command = nd_ctl_commands; command->name; command++) {
        if (strcmp(command->name, name) == 0)
            return command;
    }
    return NULL;
}
