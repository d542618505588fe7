/* Serves an instance's status over HTTP, on a thread of its own. */
#pragma once

#include "http/server.h"
#include "node/state.h"
#include "util/addr.h"

/* Starts the server, on a port that other instances may share. On failure, logs the reason and
 * returns NULL. */
struct nd_http_server *nd_web_start(const union nd_addr *addr, struct nd_status *status);
