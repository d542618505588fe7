#include "net.h"

#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <time.h>

enum {
    DNS_PORT = 53,
    RECEIVE_BUFFER_BYTES = 4 << 20
};

void batch_init(struct batch *batch)
{
    for (size_t i = 0; i < BATCH_SIZE; i++) {
        batch->iovs[i] = (struct iovec){ batch->data[i], DATAGRAM_MAX };
        batch->messages[i].msg_hdr = (struct msghdr){
            .msg_name = &batch->peers[i],
            .msg_namelen = sizeof(batch->peers[i]),
            .msg_iov = &batch->iovs[i],
            .msg_iovlen = 1,
        };
    }
}

unsigned batch_receive(struct batch *batch, int fd, int flags)
{
    int count = recvmmsg(fd, batch->messages, BATCH_SIZE, flags, NULL);
    if (count < 0 && errno != EAGAIN && errno != EINTR)
        err(1, "cannot receive");
    return count < 0 ? 0 : (unsigned)count;
}

static struct sockaddr_in parse_address(const char *ipv4)
{
    struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons(DNS_PORT) };
    if (inet_pton(AF_INET, ipv4, &address.sin_addr) != 1)
        errx(2, "not an IPv4 address: %s", ipv4);
    return address;
}

static int open_socket(int type)
{
    int fd = socket(AF_INET, type | SOCK_CLOEXEC, 0);
    int size = RECEIVE_BUFFER_BYTES;
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof(size)) < 0)
        err(1, "cannot open a socket");
    return fd;
}

int net_listen(int type, const char *ipv4)
{
    struct sockaddr_in address = parse_address(ipv4);
    int fd = open_socket(type);
    if (bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        (type == SOCK_STREAM && listen(fd, SOMAXCONN) < 0))
        err(1, "cannot listen on %s", ipv4);
    return fd;
}

int net_connect(int type, const char *ipv4)
{
    struct sockaddr_in address = parse_address(ipv4);
    int fd = open_socket(type);
    if (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        err(1, "cannot connect to %s", ipv4);
    return fd;
}

const uint8_t *stream_take(const uint8_t **next, size_t *left, size_t *len)
{
    if (*left < sizeof(uint16_t))
        return NULL;
    *len = (size_t)(*next)[0] << 8 | (*next)[1];
    if (*left < sizeof(uint16_t) + *len)
        return NULL;

    const uint8_t *message = *next + sizeof(uint16_t);
    *next = message + *len;
    *left -= sizeof(uint16_t) + *len;
    return message;
}

uint64_t clock_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

uint64_t random_next(uint64_t *state)
{
    *state += UINT64_C(0x9e3779b97f4a7c15);
    uint64_t mixed = *state;
    mixed = (mixed ^ (mixed >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ (mixed >> 27)) * UINT64_C(0x94d049bb133111eb);
    return mixed ^ (mixed >> 31);
}

double random_share(uint64_t *state)
{
    return (double)(random_next(state) >> 11) * 0x1p-53;
}
