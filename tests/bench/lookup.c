/*
 * bench-lookup SECONDS [FIRST_SOURCE COUNT]: calls getaddrinfo() for a few hosts in turn, with a
 * pause after each call, and prints each call's time in milliseconds. It exits on a wrong answer.
 *
 * In a routed pod of the model node, the calls can come from COUNT of the pod's addresses in turn.
 */
#include <arpa/inet.h>
#include <err.h>
#include <linux/rtnetlink.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "net.h"
#include "zone.h"

enum {
    HOSTS = 10,
    WARM_UP_CALLS = 2 * HOSTS,
    PAUSE_US = 500
};

#define POD_GATEWAY "169.254.1.1"

/* glibc opens its own sockets, so their source can be chosen only through the default route. */
static void send_from(uint32_t source)
{
    struct address_attribute {
        struct rtattr header;
        in_addr_t address;
    };
    const unsigned short size = sizeof(struct address_attribute);
    const struct {
        struct nlmsghdr header;
        struct rtmsg route;
        struct address_attribute gateway, source;
    } request = {
        .header = { .nlmsg_len = sizeof(request),
                    .nlmsg_type = RTM_NEWROUTE,
                    .nlmsg_flags = NLM_F_REQUEST | NLM_F_REPLACE | NLM_F_ACK },
        .route = { .rtm_family = AF_INET, .rtm_table = RT_TABLE_MAIN, .rtm_type = RTN_UNICAST },
        .gateway = { { size, RTA_GATEWAY }, inet_addr(POD_GATEWAY) },
        .source = { { size, RTA_PREFSRC }, htonl(source) },
    };
    struct {
        struct nlmsghdr header;
        struct nlmsgerr result;
    } reply;

    int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (fd < 0 || send(fd, &request, sizeof(request), 0) < 0 ||
        recv(fd, &reply, sizeof(reply), 0) < 0)
        err(1, "cannot change the default route");
    if (reply.result.error)
        errx(1, "cannot change the default route: %s", strerror(-reply.result.error));
    close(fd);
}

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
    if (argc != 2 && argc != 4)
        errx(2, "usage: bench-lookup SECONDS [FIRST_SOURCE COUNT]");
    uint32_t first_source = argc == 4 ? ntohl(inet_addr(argv[2])) : 0;
    uint32_t sources = argc == 4 ? (uint32_t)strtoul(argv[3], NULL, 10) : 0;

    for (uint32_t call = 0; call < WARM_UP_CALLS; call++)
        time_lookup_ns(call % HOSTS);

    uint64_t end_ns = clock_ns() + (uint64_t)(strtod(argv[1], NULL) * NS_PER_S);
    for (uint32_t call = 0; call == 0 || clock_ns() < end_ns; call++) {
        if (sources)
            send_from(first_source + call % sources);
        printf("%.4f\n", (double)time_lookup_ns(call % HOSTS) / NS_PER_MS);
        usleep(PAUSE_US);
    }
    return 0;
}
