/* Finds and removes what NodeLocal DNSCache has left on a node. If that cache used the same
 * addresses as neardns, its interface and rules would keep traffic from failing open. If it uses
 * other addresses, as it does under Kubespray, it may still be serving pods and must be left
 * alone. */
#pragma once

#include "node/addresses.h"

#define ND_NODELOCAL_COMMENT "NodeLocal DNS Cache: "

/* Adds 169.254.20.10 to the list. Both NodeLocal DNSCache and neardns use that address by
 * default. */
void nd_nodelocal_add_address(struct nd_addresses *addresses);

/* Whether NodeLocal DNSCache's interface has addresses, but none from this list. Its interface and
 * rules must then be left alone. */
bool nd_nodelocal_is_elsewhere(const struct nd_addresses *addresses);

/* Removes NodeLocal DNSCache's interface if it exists. Logs the removal or the failure, and returns
 * 0 or a negative errno. */
int nd_nodelocal_remove_link(void);
