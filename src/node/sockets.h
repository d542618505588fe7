/* Lists the node's sockets on port 53. */
#pragma once

#include <stdint.h>

#include "util/addr.h"

typedef void nd_socket_fn(void *ctx, const union nd_addr *local);

/* Calls `visit` with the local address of each socket. `states` has a bit for each TCP state that
 * is wanted. If the kernel refuses the request, `visit` is not called. */
void nd_sockets_visit(int family, int protocol, uint32_t states, nd_socket_fn *visit, void *ctx);
