#include "daemon/restart/sockets.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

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

    /* The process that passed the socket may have left it in blocking mode. */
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
        if (nd_listens_at(config, &kept->addr) ||
            (config && kept->type == SOCK_STREAM && nd_addr_equal(&config->http, &kept->addr)))
            continue;

        close(kept->fd);
        *kept = sockets->all[--sockets->count];
        sockets->changed = true;
    }
}

bool nd_listens_at(const struct nd_config *config, const union nd_addr *addr)
{
    for (size_t i = 0; config && i < config->listen_count; i++)
        if (nd_addr_equal(&config->listen[i], addr))
            return true;
    return false;
}

static int add_socket(struct nd_sockets *sockets, struct nd_listen *listener,
                      const union nd_addr *addr, int type)
{
    int fd = nd_sockets_get(sockets, addr, type);
    return fd < 0 ? fd : nd_listen_add(listener, fd);
}

/* ::1 is a default address, and the defaults must also work on a kernel without IPv6. */
static bool is_optional(const struct nd_config *config, const union nd_addr *addr)
{
    return config->listen_count > 1 && addr->sa.sa_family == AF_INET6 &&
           IN6_IS_ADDR_LOOPBACK(&addr->in6.sin6_addr);
}

static const char *advice(int error, const union nd_addr *addr, const struct nd_config *old)
{
    for (size_t i = 0; error == -EADDRINUSE && old && i < old->listen_count; i++)
        if (nd_addr_overlaps(&old->listen[i], addr))
            return "; it overlaps an address that is being served, so restart the daemon to apply "
                   "it";
    if (error == -EADDRINUSE)
        return "; stop the program that holds it, or choose another address with --listen";
    if (error == -EACCES)
        return "; a port under 1024 needs a start as root or with CAP_NET_BIND_SERVICE";
    return "";
}

int nd_sockets_listen(struct nd_sockets *sockets, struct nd_listen *listener,
                      const struct nd_config *config, const struct nd_config *except,
                      struct nd_config_error *error)
{
    for (size_t i = 0; i < config->listen_count; i++) {
        const union nd_addr *addr = &config->listen[i];
        if (nd_listens_at(except, addr))
            continue;

        int ret = add_socket(sockets, listener, addr, SOCK_DGRAM);
        if (ret == 0)
            ret = add_socket(sockets, listener, addr, SOCK_STREAM);

        if (ret < 0 && !(ret == -EAFNOSUPPORT && is_optional(config, addr))) {
            snprintf(error->text, sizeof(error->text), "cannot listen on %s: %s%s",
                     nd_addr_text(addr).s, strerror(-ret), advice(ret, addr, except));
            nd_sockets_unlisten(sockets, listener, config, except);
            return ret;
        }
    }
    return 0;
}

void nd_sockets_unlisten(struct nd_sockets *sockets, struct nd_listen *listener,
                         const struct nd_config *config, const struct nd_config *except)
{
    for (size_t i = 0; i < config->listen_count; i++)
        if (!nd_listens_at(except, &config->listen[i]))
            nd_listen_remove(listener, &config->listen[i]);
    nd_sockets_prune(sockets, except);
}

json_t *nd_listen_json(const struct nd_config *config)
{
    json_t *list = json_array();
    for (size_t i = 0; i < config->listen_count; i++)
        json_array_append_new(list, json_string(nd_addr_text(&config->listen[i]).s));
    return list;
}
