/* `block`, `unblock`, `pin`, `unpin` and `overrides`. */
#pragma once

#include "cli/commands.h"

/* The first serves the four commands that make a change. */
nd_ctl_run_fn nd_ctl_change_override, nd_ctl_overrides;

/* For `status`: the first few of a list of overrides, or nothing if it is empty. */
void nd_ctl_print_overrides_briefly(const json_t *list);
