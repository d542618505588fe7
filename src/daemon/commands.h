/* The commands of the control socket. Their context is the struct nd_daemon. */
#pragma once

#include "control/control.h"

extern const struct nd_control_command nd_commands[];
