/* The request that starts a hand-over. A new daemon sends it to the control socket, and the running
 * daemon answers with one end of a link. This file has the code for both daemons. */
#pragma once

#include "config/config.h"
#include "control/control.h"

#define ND_HANDOVER_COMMAND "handover"

/* Asks the running daemon for a link, and blocks for a few seconds at most. Returns the link,
 * -EAGAIN if asking again could help, or -ENOENT if there is no daemon that will hand over. */
int nd_request_link(const struct nd_config *config);

/* Grants or refuses a request, and ends the call. Returns this daemon's end of the new link, or -1.
 * `readiness` is the result of nd_life_can_offer. */
int nd_grant_link(struct nd_control_call *call, const json_t *request,
                  const struct nd_config *config, int readiness);
