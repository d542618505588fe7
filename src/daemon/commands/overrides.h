/* The commands `block`, `unblock`, `pin`, `unpin` and `overrides`, which commands.h declares, and
 * the descriptions of overrides that other commands include in their replies. */
#pragma once

#include "daemon/commands/commands.h"

/* Returns the list of the overrides in force. */
json_t *nd_json_overrides(const struct nd_resolver *resolver);

/* Returns "block" or "pin", or NULL if `override` is NULL. */
const char *nd_override_text(const struct nd_override *override);
