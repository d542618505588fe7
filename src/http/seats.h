/* Bounds the open HTTP connections by cutting off the oldest.
 *
 * Refusing the newest would let stuck clients fail a liveness probe, and so restart the daemon. A
 * limit per address would not help, as the kubelet shares its address with the whole node. */
#pragma once

#include <stddef.h>

#define ND_HTTP_SEATS 128

struct nd_seats {
    int fds[ND_HTTP_SEATS]; /* in order of arrival, as a ring; -1 where free */
    size_t next;
};

void nd_seats_init(struct nd_seats *seats);

/* Shuts down the socket that came ND_HTTP_SEATS arrivals ago, if it is still here. */
void nd_seats_take(struct nd_seats *seats, int fd);

/* Call before the socket is closed, when its number could come to mean another. */
void nd_seats_leave(struct nd_seats *seats, int fd);
