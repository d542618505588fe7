/* bench-echo ADDRESS: sends each datagram back, which is the least that a server can do. */
#include <err.h>

#include "net.h"

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: bench-echo ADDRESS");

    int fd = net_listen(SOCK_DGRAM, argv[1]);

    /* No connection is ever accepted. The benchmark takes an open TCP port to mean that a server is
     * ready. */
    net_listen(SOCK_STREAM, argv[1]);

    static struct batch batch;
    batch_init(&batch);
    for (;;) {
        unsigned count = batch_receive(&batch, fd, MSG_WAITFORONE);
        for (unsigned i = 0; i < count; i++)
            batch.iovs[i].iov_len = batch.messages[i].msg_len;
        if (sendmmsg(fd, batch.messages, count, 0) < 0)
            err(1, "cannot send");
        for (unsigned i = 0; i < count; i++)
            batch.iovs[i].iov_len = DATAGRAM_MAX;
    }
}
