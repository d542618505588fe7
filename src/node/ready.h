/* Readiness that one container can show and test, although it shares the node's network: an
 * abstract socket, named after the PID namespace, that exists while the instance is ready. */
#pragma once

#include <stdbool.h>

/* *fd holds that socket, or -1. */
void nd_ready_set(int *fd, bool ready);

bool nd_ready_test(void);
