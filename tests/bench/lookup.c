/*
 * bench-lookup SECONDS: calls getaddrinfo() for a few hosts in turn, with a pause after each call,
 * and prints each call's time in milliseconds. A wrong answer ends it.
 */
#include <err.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "net.h"
#include "zone.h"

enum {
    HOSTS = 10,
    WARM_UP_CALLS = 2 * HOSTS,
    PAUSE_US = 500
};

static uint64_t time_lookup_ns(uint32_t host)
{
    char name[64];
    (void)snprintf(name, sizeof(name), "h%08u.bench.example", host);

    struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *found = NULL;
    uint64_t start_ns = clock_ns();
    int ret = getaddrinfo(name, NULL, &hints, &found);
    uint64_t time_ns = clock_ns() - start_ns;
    if (ret != 0)
        errx(1, "%s: %s", name, gai_strerror(ret));

    const struct sockaddr_in *address = (const struct sockaddr_in *)found->ai_addr;
    if (found->ai_next || found->ai_family != AF_INET ||
        ntohl(address->sin_addr.s_addr) != zone_address(host, 0))
        errx(1, "%s: wrong address", name);
    freeaddrinfo(found);
    return time_ns;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: bench-lookup SECONDS");

    for (uint32_t call = 0; call < WARM_UP_CALLS; call++)
        time_lookup_ns(call % HOSTS);

    uint64_t end_ns = clock_ns() + (uint64_t)(strtod(argv[1], NULL) * NS_PER_S);
    for (uint32_t call = 0; call == 0 || clock_ns() < end_ns; call++) {
        printf("%.4f\n", (double)time_lookup_ns(call % HOSTS) / NS_PER_MS);
        usleep(PAUSE_US);
    }
    return 0;
}
