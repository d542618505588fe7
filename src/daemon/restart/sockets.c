#include "daemon/restart/sockets.h"

#include <errno.h>
#include <fcntl.h>

#include "daemon/addresses.h"
#include "listen/listen.h"

static const struct nd_kept_socket *find(const struct nd_sockets *sockets,
                                         const union nd_addr *addr, int type)
{
    for (size_t i = 0; i < sockets->count; i++)
        if (sockets->all[i].type == type && nd_addr_equal(&sockets->all[i].addr, addr))
            return &sockets->all[i];
    return NULL;
}

void nd_sockets_inherit(struct nd_sockets *sockets, int fd)
{
    struct nd_kept_socket kept = { .fd = fd };
    socklen_t type_len = sizeof(kept.type), addr_len = sizeof(kept.addr);

    /* Whoever passed it may have left it blocking. */
    if (sockets->count == ND_SOCKETS_MAX || fcntl(fd, F_SETFL, O_NONBLOCK) < 0 ||
        getsockopt(fd, SOL_SOCKET, SO_TYPE, &kept.type, &type_len) < 0 ||
        getsockname(fd, &kept.addr.sa, &addr_len) < 0 || find(sockets, &kept.addr, kept.type)) {
        close(fd);
        return;
    }
    sockets->all[sockets->count++] = kept;
    sockets->changed = true;
}

static int duplicate(int fd)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return copy < 0 ? -errno : copy;
}

int nd_sockets_get(struct nd_sockets *sockets, const union nd_addr *addr, int type)
{
    const struct nd_kept_socket *kept = find(sockets, addr, type);
    if (kept)
        return duplicate(kept->fd);

    int fd = sockets->count < ND_SOCKETS_MAX ? nd_listen_open(addr, type) : -EMFILE;
    if (fd < 0)
        return fd;
    sockets->all[sockets->count++] = (struct nd_kept_socket){ fd, type, *addr };
    sockets->changed = true;
    return duplicate(fd);
}

void nd_sockets_prune(struct nd_sockets *sockets, const struct nd_config *config)
{
    for (size_t i = sockets->count; i-- > 0;) {
        struct nd_kept_socket *kept = &sockets->all[i];
        if (nd_addresses_include(config, &kept->addr) ||
            (config && kept->type == SOCK_STREAM && nd_addr_equal(&config->http, &kept->addr)))
            continue;

        close(kept->fd);
        *kept = sockets->all[--sockets->count];
        sockets->changed = true;
    }
}
