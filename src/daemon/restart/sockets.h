/* Holds the listening sockets for DNS and HTTP, which can outlive the process. They are opened
 * here, or inherited from another daemon or from systemd. The code that serves on a socket gets a
 * duplicate of its descriptor. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>

#include "config/config.h"
#include "listen/listen.h"

/* A UDP and a TCP socket for each address, plus one for HTTP. During a reload, the sockets of the
 * old and the new settings are open together. */
#define ND_SOCKETS_MAX (2 * (2 * ND_CONFIG_MAX_LISTEN + 1))

/* A zeroed struct holds no sockets. */
struct nd_sockets {
    struct nd_kept_socket {
        int fd, type;
        union nd_addr addr;
    } all[ND_SOCKETS_MAX];
    size_t count;
    bool changed; /* the set has changed since it was last given to systemd */
};

/* Takes ownership of fd. */
void nd_sockets_inherit(struct nd_sockets *sockets, int fd);

/* Returns a duplicate of the socket for the address, or a negative errno. Opens the socket if it is
 * not open yet. */
int nd_sockets_get(struct nd_sockets *sockets, const union nd_addr *addr, int type);

/* Closes the sockets that the settings do not name, or every socket if `config` is NULL. */
void nd_sockets_prune(struct nd_sockets *sockets, const struct nd_config *config);

/* Makes the listener serve each address that is in `config` but not in `except`, which may be NULL.
 * If any address fails, none is added. Returns 0, or a negative errno with *error filled in. */
int nd_sockets_listen(struct nd_sockets *sockets, struct nd_listen *listener,
                      const struct nd_config *config, const struct nd_config *except,
                      struct nd_config_error *error);

/* Undoes nd_sockets_listen, and also closes every other socket that `except` does not name. */
void nd_sockets_unlisten(struct nd_sockets *sockets, struct nd_listen *listener,
                         const struct nd_config *config, const struct nd_config *except);

/* Whether the `listen` setting has the address. Accepts a NULL config. */
bool nd_listens_at(const struct nd_config *config, const union nd_addr *addr);

json_t *nd_listen_json(const struct nd_config *config);
