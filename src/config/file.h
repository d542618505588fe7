/* The syntax of neardns.conf, through libconfuse. No I/O; one thread at a time. */
#pragma once

#include "config/scope.h"

/* Adds to scopes->file and scopes->sections, in place of what earlier files said, from
 * text[0..len), which a zero byte follows and which is overwritten. Returns 0, -ENOMEM, or -EINVAL
 * with *error filled in. */
int nd_config_file_parse(char *text, size_t len, const char *file, struct nd_scopes *scopes,
                         struct nd_config_error *error);
