#include "daemon/addresses.h"

#include <errno.h>
#include <string.h>

#include "daemon/daemon.h"

bool nd_addresses_include(const struct nd_config *config, const union nd_addr *addr)
{
    for (size_t i = 0; config && i < config->listen_count; i++)
        if (nd_addr_equal(&config->listen[i], addr))
            return true;
    return false;
}

static int add_socket(struct nd_daemon *daemon, const union nd_addr *addr, int type)
{
    int fd = nd_sockets_get(&daemon->sockets, addr, type);
    return fd < 0 ? fd : nd_listen_add(daemon->listener, fd);
}

/* ::1 is among the defaults, which must also suit a kernel without IPv6. */
static bool is_optional(const struct nd_config *config, const union nd_addr *addr)
{
    return config->listen_count > 1 && addr->sa.sa_family == AF_INET6 &&
           IN6_IS_ADDR_LOOPBACK(&addr->in6.sin6_addr);
}

static const char *advice(int error, const union nd_addr *addr, const struct nd_config *old)
{
    for (size_t i = 0; error == -EADDRINUSE && old && i < old->listen_count; i++)
        if (nd_addr_overlaps(&old->listen[i], addr))
            return "; it overlaps one that is being served, so restart the daemon";
    if (error == -EADDRINUSE)
        return "; stop what holds it, or choose another with --listen";
    if (error == -EACCES)
        return "; a port under 1024 needs a start as root or with CAP_NET_BIND_SERVICE";
    return "";
}

int nd_addresses_add(struct nd_daemon *daemon, const struct nd_config *config,
                     const struct nd_config *except, struct nd_config_error *error)
{
    for (size_t i = 0; i < config->listen_count; i++) {
        const union nd_addr *addr = &config->listen[i];
        if (nd_addresses_include(except, addr))
            continue;

        int ret = add_socket(daemon, addr, SOCK_DGRAM);
        if (ret == 0)
            ret = add_socket(daemon, addr, SOCK_STREAM);

        if (ret < 0 && !(ret == -EAFNOSUPPORT && is_optional(config, addr))) {
            snprintf(error->text, sizeof(error->text), "cannot listen on %s: %s%s",
                     nd_addr_text(addr).s, strerror(-ret), advice(ret, addr, except));
            nd_addresses_remove(daemon, config, except);
            return ret;
        }
    }
    return 0;
}

void nd_addresses_remove(struct nd_daemon *daemon, const struct nd_config *config,
                         const struct nd_config *except)
{
    for (size_t i = 0; i < config->listen_count; i++)
        if (!nd_addresses_include(except, &config->listen[i]))
            nd_listen_remove(daemon->listener, &config->listen[i]);
    nd_sockets_prune(&daemon->sockets, except);
}

json_t *nd_addresses_json(const struct nd_config *config)
{
    json_t *list = json_array();
    for (size_t i = 0; i < config->listen_count; i++)
        json_array_append_new(list, json_string(nd_addr_text(&config->listen[i]).s));
    return list;
}
