/* Reports the daemon's state to systemd, and keeps sockets in systemd's file descriptor store
 * across a restart. These functions do nothing when the daemon does not run under systemd. */
#pragma once

#include "daemon/restart/sockets.h"
#include "listen/listen.h"

/* Takes over the sockets and TCP clients that the previous process stored. A socket that the
 * settings no longer name is closed and removed from the store first, so that its port is free. */
void nd_service_inherit(struct nd_sockets *sockets, struct nd_listen *listener,
                        const struct nd_config *config);

/* Stores the sockets, and reports that the daemon is ready. It may block, so call it only before
 * serving. */
void nd_service_ready(struct nd_sockets *sockets);

/* Feeds the watchdog, stores the sockets if they have changed, and reports when the daemon is
 * stopping. The messages are sent from the thread pool. */
void nd_service_beat(uv_loop_t *loop, struct nd_sockets *sockets, bool stopping);

/* Stores a TCP client for the next process. It may block, so call it only after serving has
 * ended. */
void nd_service_store_client(int fd);
