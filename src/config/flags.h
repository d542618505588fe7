/* The command line. */
#pragma once

#include "config/scope.h"

/* What the flags say besides settings. */
struct nd_command {
    enum nd_config_action action;
    const char *config_path; /* borrowed from argv; NULL without --config */
};

/* Stops at --help or --version. Returns 0, -ENOMEM, or -EINVAL with *error filled in. */
int nd_flags_parse(int argc, char *const argv[], struct nd_command *command, struct nd_scope *scope,
                   struct nd_config_error *error);
