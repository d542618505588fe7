/* Decides which servers get which zones, from the host's links and the user's settings. */
#pragma once

#include "config/config.h"

#define ND_HOST_MAX_LINKS 64

/* With this many zones, the output fits in one settings file even if every zone has the longest
 * name and the most servers. */
#define ND_HOST_MAX_ZONES 384

struct nd_servers {
    union nd_addr items[ND_ZONE_MAX_SERVERS];
    size_t count;
};

struct nd_link {
    /* Lower is better. A link with a negative priority shuts out all links with a higher one. */
    int priority;

    bool is_default; /* its servers also get the names that no link claims */
    struct nd_servers servers;
    struct nd_name domains[ND_HOST_MAX_ZONES]; /* the root among them claims every name */
    size_t domain_count;
};

/* The links are sorted by priority, best first. */
struct nd_links {
    struct nd_link items[ND_HOST_MAX_LINKS];
    size_t count;
};

struct nd_route {
    struct nd_name zone;
    struct nd_servers servers;
    int priority;
};

/* The root is first. */
struct nd_routes {
    struct nd_route items[1 + ND_HOST_MAX_ZONES];
    size_t count;
};

/* Appends a server, unless it is in the list already, the list is full, or it is one of the
 * daemon's addresses that neardns-host writes to resolv.conf. */
void nd_servers_add(struct nd_servers *servers, const union nd_addr *server);

/* Loads the user's settings for nd_routes_choose. Returns NULL if they have an error. */
struct nd_config *nd_routes_load_settings(char *path);

/* Gives each link's domains to that link's servers. If no link has servers for the root, the root
 * gets the `listed` servers, which are those of resolv.conf. A zone is left out if the user's
 * `settings`, which may be NULL, give it servers. Does no I/O. */
void nd_routes_choose(const struct nd_links *links, const struct nd_servers *listed,
                      const struct nd_config *settings, struct nd_routes *out);

/* Writes the root's servers as lines of resolv.conf, and the other zones' servers as lines of
 * neardns.conf. */
void nd_routes_write(const struct nd_routes *routes, FILE *stream);
