/* Checks and rewrites the text of neardns.conf before it is parsed, because libconfuse 3.3
 *  - counts each comment as extra lines, and rejects one inside a list;
 *  - accepts a file that ends inside a section, a comment or a string;
 *  - drops a stray * or +, and expands an unset ${VARIABLE} to nothing;
 *  - calls no callback for an empty list. */
#pragma once

#include "config/error.h"

/* The name of an unset environment variable is left in the text between two of these marks. It is
 * not reported until the value is used, because a flag may override the value. */
#define ND_UNSET_MARK "\1"

/* Rewrites text[0..len) in place, and keeps its line numbers. A zero byte must follow the text.
 * Comments, no-break spaces and a byte-order mark become spaces, and an empty list becomes "".
 * Returns 0, or -EINVAL with config->error set. */
int nd_config_tidy(char *text, size_t len, const char *file, struct nd_config *config);
