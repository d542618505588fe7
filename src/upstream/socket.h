/* The socket that a channel's hooks use. It is connected to one server, and moves whole messages in
 * batches, over UDP, TCP or TLS. It finds where each message ends, but does not parse messages. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <uv.h>

#include "upstream/tls.h"
#include "util/addr.h"

struct nd_socket;

/* These are called from the loop or from nd_socket_flush. Either callback may free the socket. */
struct nd_socket_events {
    /* msg has a whole header, and is borrowed. A datagram that did not fit has TC set. */
    void (*received)(void *ctx, const uint8_t *msg, size_t len);

    /* No event follows this one. `error` is a negative errno, and the end of a stream is reported
     * as -ECONNRESET. */
    void (*failed)(void *ctx, int error);
};

/* Returns 0 or a negative errno. */
int nd_socket_new(uv_loop_t *loop, int family, bool tcp, const struct nd_socket_events *events,
                  void *ctx, struct nd_socket **out);

/* Closes the descriptor at once. The memory is freed when the loop next runs. */
void nd_socket_free(struct nd_socket *sock);

int nd_socket_fd(const struct nd_socket *sock);

/* Connects the socket, without waiting for a handshake. The kernel picks a random source port, and
 * from then on accepts only packets from the server's address and port. tls_name is empty for no
 * TLS. Returns 0 or a negative errno. */
int nd_socket_connect(struct nd_socket *sock, const union nd_addr *server, struct nd_trust *trust,
                      const char *tls_name);

/* Copies a message, for the next flush. Returns 0 or -ENOMEM. */
int nd_socket_queue(struct nd_socket *sock, const uint8_t *msg, size_t len);

/* Writes as much as the kernel takes now. The rest is written when the socket becomes writable. */
void nd_socket_flush(struct nd_socket *sock);
