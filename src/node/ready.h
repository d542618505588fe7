/* The signal behind `neardns-node ready`: an abstract socket that exists while the instance is
 * ready. Two pods share the node's network namespace during a rollout, so the socket is named after
 * the PID namespace, and each container sees only its own instance. */
#pragma once

#include <stdbool.h>

/* Opens or closes the socket. *fd holds the socket, or -1 while the instance is not ready. */
void nd_ready_set(int *fd, bool ready);

bool nd_ready_test(void);
