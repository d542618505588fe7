/* `neardns-node doctor`, which checks whether neardns can serve this node's pods. It works both
 * before and after the install. */
#pragma once

#include "node/instance.h"

/* Prints each finding with its remedy. Returns 0, or a negative errno if any finding is a
 * problem. */
int nd_doctor_run(const struct nd_instance_options *options);
