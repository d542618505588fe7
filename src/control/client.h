/* Serves the connections to the control socket: reads each request, runs its command, and writes
 * the lines of the answer. */
#pragma once

#include <stdbool.h>

#include "control/control.h"
#include "util/list.h"

struct nd_control_clients {
    const struct nd_control_command *commands;
    void *ctx;
    struct nd_list list; /* ordered by the time of the last request, oldest first */
    size_t count;
};

/* Takes ownership of fd. If there are already ND_CONTROL_MAX_CLIENTS clients, it closes an idle
 * client, or refuses the new client if none is idle. */
void nd_control_clients_add(struct nd_control_clients *clients, uv_loop_t *loop, int fd);

void nd_control_clients_close(struct nd_control_clients *clients, bool only_with_calls);
