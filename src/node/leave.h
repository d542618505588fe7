/* Removes the routes and rules of neardns-node from the node. Both functions log their failure, and
 * return 0 or a negative errno. */
#pragma once

#include "node/addresses.h"

/* An instance calls this as it exits, after it has removed its own table. If no other instance is
 * running, this waits for the daemon to answer pending queries, and then removes everything. */
int nd_leave(const struct nd_addresses *addresses);

/* Removes everything at once, or fails with -EBUSY while an instance runs. NodeLocal DNSCache's
 * leftovers are removed too, unless that cache serves only addresses outside `addresses`. */
int nd_cleanup(const struct nd_addresses *addresses);
