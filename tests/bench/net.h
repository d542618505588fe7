/* Sockets, time and random numbers for the benchmark programs. Any failure ends the program. */
#pragma once

#include <netinet/in.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)

enum {
    BATCH_SIZE = 64,
    DATAGRAM_MAX = 512
};

/* Datagrams for one recvmmsg() or sendmmsg(). */
struct batch {
    struct mmsghdr messages[BATCH_SIZE];
    struct iovec iovs[BATCH_SIZE];
    struct sockaddr_in peers[BATCH_SIZE];
    uint8_t data[BATCH_SIZE][DATAGRAM_MAX];
};

void batch_init(struct batch *batch);

/* Returns how many datagrams came; 0 if the call would block or was interrupted. */
unsigned batch_receive(struct batch *batch, int fd, int flags);

/* `type` is SOCK_DGRAM or SOCK_STREAM; `ipv4` is an address as text. The port is 53. */
int net_listen(int type, const char *ipv4);
int net_connect(int type, const char *ipv4);

/* Takes a DNS message and its length prefix off the `*left` bytes at `*next`. Returns the message,
 * or NULL if it is not all there. */
const uint8_t *stream_take(const uint8_t **next, size_t *left, size_t *len);

uint64_t clock_ns(void);

/* Returns the next number from SplitMix64. Any seed will do, and equal seeds give equal runs. */
uint64_t random_next(uint64_t *state);

/* Returns a random number that is at least 0 and less than 1. */
double random_share(uint64_t *state);
