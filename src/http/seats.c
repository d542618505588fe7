#include "http/seats.h"

#include <sys/socket.h>

void nd_seats_init(struct nd_seats *seats)
{
    seats->next = 0;
    for (size_t i = 0; i < ND_HTTP_SEATS; i++)
        seats->fds[i] = -1;
}

void nd_seats_take(struct nd_seats *seats, int fd)
{
    if (seats->fds[seats->next] >= 0)
        shutdown(seats->fds[seats->next], SHUT_RDWR);
    seats->fds[seats->next] = fd;
    seats->next = (seats->next + 1) % ND_HTTP_SEATS;
}

void nd_seats_leave(struct nd_seats *seats, int fd)
{
    for (size_t i = 0; i < ND_HTTP_SEATS; i++)
        if (seats->fds[i] == fd)
            seats->fds[i] = -1;
}
