/* Opens and binds the sockets for clients. This step may need privileges, and does not need the
 * event loop. */
#include "listen/listen.h"

#include <errno.h>
#include <netinet/tcp.h>

#include "util/macro.h"

/* The kernel doubles this size. The buffer then holds about 10,000 queries while the process waits
 * for a CPU. */
#define UDP_BUFFER_BYTES (4 * 1024 * 1024)

static int set(int fd, int level, int option, int value)
{
    return setsockopt(fd, level, option, &value, sizeof(value));
}

/* Only a process with CAP_NET_ADMIN may exceed net.core.[rw]mem_max. For any other process, the
 * kernel silently lowers the size to that limit. */
static int set_buffer(int fd, int forced_option, int option, int bytes)
{
    return set(fd, SOL_SOCKET, forced_option, bytes) && set(fd, SOL_SOCKET, option, bytes);
}

/* SO_REUSEADDR is left off: on UDP it would let two daemons share a port. */
static bool set_up_udp(int fd, const union nd_addr *addr)
{
    if (set_buffer(fd, SO_RCVBUFFORCE, SO_RCVBUF, UDP_BUFFER_BYTES) ||
        set_buffer(fd, SO_SNDBUFFORCE, SO_SNDBUF, UDP_BUFFER_BYTES) ||
        set(fd, SOL_SOCKET, SO_TIMESTAMP, 1))
        return false;

    bool wildcard = nd_addr_is_wildcard(addr);
    if (addr->sa.sa_family == AF_INET6)
        return !set(fd, IPPROTO_IPV6, IPV6_RECVPKTINFO, wildcard);

    /* Nearly all replies fit in one packet, so they are sent with "don't fragment" set and the path
     * MTU ignored. A forged path MTU then cannot split them, and the kernel need not choose an IP
     * ID for each. Larger replies go through send_in_fragments in udp.c. */
    return !set(fd, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_PROBE) &&
           !set(fd, IPPROTO_IP, IP_PKTINFO, wildcard);
}

/* Accepted connections inherit these options. On TCP, SO_REUSEADDR does not share the port. It only
 * lets a restarted daemon bind while old connections are in TIME_WAIT. */
static bool set_up_tcp(int fd)
{
    return !set(fd, SOL_SOCKET, SO_REUSEADDR, 1) && !set(fd, IPPROTO_TCP, TCP_NODELAY, 1);
}

static bool set_up_family(int fd, int family)
{
    if (family == AF_INET6)
        return !set(fd, IPPROTO_IPV6, IPV6_V6ONLY, 1) && !set(fd, IPPROTO_IPV6, IPV6_FREEBIND, 1);
    return !set(fd, IPPROTO_IP, IP_FREEBIND, 1);
}

int nd_listen_open(const union nd_addr *addr, int type)
{
    int fd = socket(addr->sa.sa_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;

    if (set_up_family(fd, addr->sa.sa_family) &&
        (type == SOCK_STREAM ? set_up_tcp(fd) : set_up_udp(fd, addr)) &&
        bind(fd, &addr->sa, nd_addr_size(addr)) == 0)
        return fd;

    int ret = -errno;
    close(fd);
    return ret;
}
