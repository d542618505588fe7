/* Giving up what only the start needed. */
#pragma once

#include "config/config.h"

/* Started as root, becomes the user that the settings name. In any case drops the capabilities that
 * serving does not need. Capabilities belong to a thread, so call it while there is only one.
 * Returns 0, or a negative errno once logged. */
int nd_privileges_drop(const struct nd_config *config, bool has_control);
