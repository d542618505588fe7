/* The commands `block`, `unblock`, `pin`, `unpin` and `overrides`, which commands.h declares, and
 * the short list of overrides that `status` prints. */
#pragma once

#include <jansson.h>

/* Prints the first few overrides of the list, or nothing if the list is empty. */
void nd_ctl_print_overrides_briefly(const json_t *list);
