/* Makes the intercepted addresses local to the node by adding routes of type local. Unlike a dummy
 * interface, a route needs no driver. Its address is also never mistaken for the node's own
 * address, by the kernel or by a program that lists the interfaces.
 *
 * Each function logs its failure, and returns 0 or a negative errno. */
#pragma once

#include "node/addresses.h"

int nd_routes_add(const struct nd_addresses *addresses);

/* Removes the routes of every instance, past or present. */
int nd_routes_remove(void);
