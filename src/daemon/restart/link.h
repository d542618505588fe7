/* Implements the links between daemons (see life/io.h) as SOCK_SEQPACKET sockets, and passes the
 * packets that arrive to the life cycle. Sending never blocks: a packet that does not fit in the
 * socket is queued. The queue has no limit of its own, so a sender of bulk data must check
 * nd_link_backlog. */
#pragma once

#include <sys/types.h>
#include <uv.h>

#include "life/life.h"
#include "util/list.h"

/* Returns 0 or -ENOMEM. In both cases, nd_link_close can close the descriptor. */
int nd_link_open(struct nd_list *links, uv_loop_t *loop, struct nd_life *life, int fd);

/* Closes the descriptor, whether or not it is a link, and drops the packets queued for it. */
void nd_link_close(struct nd_list *links, int fd);

/* Copies the packet and duplicates its descriptor. If either step fails, the link is shut down. */
void nd_link_send(struct nd_list *links, int fd, struct nd_packet packet);

/* Returns the number of bytes that are queued for the link. */
size_t nd_link_backlog(const struct nd_list *links, int fd);

/* Wrap sendmsg and recvmsg to pass at most one descriptor. An `fd` of -1 means no descriptor. */
ssize_t nd_send_with_fd(int socket, const void *bytes, size_t len, int fd);
ssize_t nd_receive_with_fd(int socket, void *bytes, size_t len, int *fd);
