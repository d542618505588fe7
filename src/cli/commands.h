/* The commands of neardnsctl. One table drives both dispatch and help. */
#pragma once

#include "cli/arguments.h"
#include "cli/connection.h"

enum {
    ND_CTL_EXIT_USAGE = 2,
    ND_CTL_EXIT_UNHEALTHY = 3,
};

/* Makes the request and prints the answer. Returns the exit status. */
typedef int nd_ctl_run_fn(struct nd_ctl_connection *conn, const struct nd_ctl_arguments *args);

struct nd_ctl_command {
    const char *name;     /* on the command line and in the protocol */
    const char *operands; /* as they follow the name in a usage line; may be NULL */
    const char *summary, *description;
    unsigned takes; /* ND_CTL_NAME and the like */
    nd_ctl_run_fn *run;
};

/* Ends with a NULL name. */
extern const struct nd_ctl_command nd_ctl_commands[];

/* Each has a file of its own. */
nd_ctl_run_fn nd_ctl_settings, nd_ctl_history;
nd_ctl_run_fn nd_ctl_status, nd_ctl_top, nd_ctl_trace, nd_ctl_show, nd_ctl_stats, nd_ctl_import;
