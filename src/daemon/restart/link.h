/* The line between an old daemon and a new one: packets of one kind byte, a payload and perhaps a
 * descriptor, on a SOCK_SEQPACKET socket. Sending never blocks. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <uv.h>

#include "cache/snapshot.h"

/* Any two releases must be able to pass sockets, so these never change their meaning. Kinds that
 * are not known are ignored. */
enum nd_link_kind {
    /* From the old daemon. */
    ND_LINK_SOCKET = 'S',  /* a socket for DNS or HTTP */
    ND_LINK_CONTROL = 'K', /* the control socket */
    ND_LINK_PROOF = 'P',   /* a zone's origin, and a query that it answered */
    ND_LINK_DOWN = 'D',    /* the origin of a zone that does not work */
    ND_LINK_CACHE = 'C',   /* a piece of a snapshot */
    ND_LINK_OFFERED = 'O', /* that is all that is needed to serve */
    ND_LINK_STANDBY = 'B', /* after SERVING, the link to a still older daemon; newest first */

    /* From the new daemon. */
    ND_LINK_SERVING = 'V', /* so stand by, until LEAVING or the link's end */
    ND_LINK_LEAVING = 'L',
    ND_LINK_FLUSH = 'F', /* 1 for a whole zone or else 0, and a query for the name */

    /* From either. */
    ND_LINK_CLIENT = 'T', /* a TCP client, between two queries */
};

#define ND_LINK_PAYLOAD_MAX ND_SNAPSHOT_PIECE_MAX

struct nd_link;

/* Any of them may free the link. */
struct nd_link_events {
    /* Owns fd, which is -1 if there is none. */
    void (*received)(void *ctx, uint8_t kind, const uint8_t *payload, size_t len, int fd);
    void (*drained)(void *ctx); /* may be NULL */
    void (*closed)(void *ctx);
};

/* Owns fd. Returns NULL if memory is short. */
struct nd_link *nd_link_new(uv_loop_t *loop, int fd, const struct nd_link_events *events,
                            void *ctx);

/* Accepts NULL. */
void nd_link_free(struct nd_link *link);

int nd_link_fd(const struct nd_link *link);

/* Copies the payload and duplicates fd, which may be -1. If it cannot, the link closes. */
void nd_link_send(struct nd_link *link, enum nd_link_kind kind, const void *payload, size_t len,
                  int fd);

/* Accepts NULL. */
bool nd_link_is_drained(const struct nd_link *link);

/* sendmsg and recvmsg, with at most one descriptor, or -1. */
ssize_t nd_send_with_fd(int socket, const void *bytes, size_t len, int fd);
ssize_t nd_receive_with_fd(int socket, void *bytes, size_t len, int *fd);
