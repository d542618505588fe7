/* Reports errors and warnings. Each is one line that starts with the file, line and setting at
 * fault. */
#pragma once

#include "config/config.h"

struct nd_place {
    const char *file;    /* NULL for the command line */
    unsigned line;       /* 0 for the whole file */
    const char *setting; /* may be NULL */
};

/* Sets config->error and returns -EINVAL. */
int nd_config_fail(struct nd_config *config, struct nd_place at, const char *format, ...)
    ND_PRINTF(3);

/* Adds a line to config->warnings, unless ten warnings with this format are there already. */
void nd_config_warn(struct nd_config *config, struct nd_place at, const char *format, ...)
    ND_PRINTF(3);

/* Takes the result of parsing one entry of resolv.conf or the kube-dns ConfigMap. For -EINVAL, it
 * turns config->error into a warning and returns 0. Any other result is returned unchanged. */
int nd_config_skip(struct nd_config *config, int result);
