/* The commands of neardnsctl. One table drives both dispatch and help. */
#pragma once

#include "cli/arguments.h"
#include "cli/connection.h"

enum {
    ND_CTL_EXIT_USAGE = 2,
    ND_CTL_EXIT_UNHEALTHY = 3,
};

/* Sends the request and prints the reply. Returns the exit status. */
typedef int nd_ctl_run_fn(struct nd_ctl_connection *conn, const struct nd_ctl_arguments *args);

struct nd_ctl_command {
    const char *name;     /* on the command line and in the protocol */
    const char *operands; /* as they follow the name in a usage line; may be NULL */
    const char *summary, *description;
    unsigned takes; /* the arguments that it accepts, as bits such as ND_CTL_NAME */
    unsigned needs; /* the arguments among those that must be given */
    nd_ctl_run_fn *run;
};

/* In the order in which the help and the docs list them. The last row has a NULL name. */
extern const struct nd_ctl_command nd_ctl_commands[];

/* The commands that are too long for commands.c. Each is in the file of its name. */
nd_ctl_run_fn nd_ctl_status;
nd_ctl_run_fn nd_ctl_top;
nd_ctl_run_fn nd_ctl_trace;
nd_ctl_run_fn nd_ctl_history;
nd_ctl_run_fn nd_ctl_show;
nd_ctl_run_fn nd_ctl_change_override; /* block, unblock, pin and unpin, in overrides.c */
nd_ctl_run_fn nd_ctl_overrides;
nd_ctl_run_fn nd_ctl_stats;
nd_ctl_run_fn nd_ctl_settings;
nd_ctl_run_fn nd_ctl_import;
