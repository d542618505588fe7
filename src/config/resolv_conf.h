/* Parses the servers and the use-vc option in the text of a resolv.conf. It does no I/O and
 * allocates nothing. */
#pragma once

#include <stddef.h>

#include "util/addr.h"

/* This is more servers than a zone can have, because some may be the daemon's own addresses, which
 * are skipped later. */
#define ND_RESOLV_CONF_MAX_SERVERS 32

struct nd_resolv_conf {
    union nd_addr servers[ND_RESOLV_CONF_MAX_SERVERS]; /* in order, without repeats */
    size_t server_count;
    bool tcp;          /* options use-vc */
    unsigned bad_line; /* the first nameserver line without a usable address, or 0 */
};

/* Accepts any bytes. Other kinds of line, and servers beyond the limit, are skipped. */
void nd_resolv_conf_parse(const char *text, size_t len, struct nd_resolv_conf *out);
