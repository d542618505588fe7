/* Serves an instance's status over HTTP, on a thread of its own. */
#pragma once

#include "node/state.h"
#include "util/addr.h"

struct MHD_Daemon;

/* Shares the port with other instances. Logs its failure, and then returns NULL. */
struct MHD_Daemon *nd_web_start(const union nd_addr *addr, struct nd_status *status);

/* Accepts NULL. */
void nd_web_stop(struct MHD_Daemon *server);
