/* Reads each network link's servers and domains from the program that manages resolv.conf. They
 * come from DHCP servers and VPN peers, so any value that neardnsd might refuse is left out. Each
 * reader appends to `links`. */
#pragma once

#include <jansson.h>

#include "host/routes.h"

/* Calls GetAll on a D-Bus object. Returns the reply as `busctl --json` prints it, or NULL. The
 * caller owns the reply. */
typedef json_t *nd_bus_reader(const char *service, const char *path, const char *interface);

void nd_links_read_network_manager(struct nd_links *links, nd_bus_reader *get_all);
void nd_links_read_resolved(struct nd_links *links, nd_bus_reader *get_all);

/* Reads one of resolvconf's records. A record describes one interface, in the form of
 * resolv.conf. */
void nd_links_read_record(struct nd_links *links, const char *text, size_t len);
