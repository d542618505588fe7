/* What the daemon tells systemd, and keeps in its store of descriptors over a restart. Without
 * systemd, none of this does anything. */
#pragma once

#include "daemon/restart/sockets.h"
#include "listen/listen.h"

/* Takes what the last process left. A socket that the settings no longer name is let go first, so
 * that its port is free. */
void nd_service_inherit(struct nd_sockets *sockets, struct nd_listen *listener,
                        const struct nd_config *config);

/* Stores the sockets, if they have changed. */
void nd_service_store(struct nd_sockets *sockets);

/* Stores a TCP client for the next process. */
void nd_service_store_client(int fd);

void nd_service_ready(void);
void nd_service_alive(uv_loop_t *loop); /* uses the thread pool */
void nd_service_stopping(void);
