/* Sends one netlink request, and collects all of the kernel's replies to it. */
#pragma once

#include <libmnl/libmnl.h>

#include "util/buffer.h"
#include "util/macro.h"

/* A request, with room for its headers and a few names. */
union nd_request {
    struct nlmsghdr header;
    char bytes[1024];
};

/* Starts a request. Returns its protocol-specific header, as header_len zeroed bytes, for the
 * caller to fill in. */
void *nd_netlink_begin(union nd_request *request, uint16_t type, uint16_t flags, size_t header_len);

/* Sends the request, and stores the replies one after another in `out`, which may be NULL. A dump
 * starts again if the kernel's data changes meanwhile, so its result is consistent. Returns 0 or a
 * negative errno. */
int nd_netlink_ask(int bus, const union nd_request *request, struct nd_buffer *out);

/* Returns the reply after `at`, or the first reply if `at` is NULL. Returns NULL at the end. */
const struct nlmsghdr *nd_replies_next(const struct nd_buffer *replies, const struct nlmsghdr *at);

#define ND_REPLIES_FOR_EACH(msg, replies) \
    for (const struct nlmsghdr *(msg) = NULL; ((msg) = nd_replies_next(replies, msg));)
