/* What a resolv.conf says of its servers. Reads no file and allocates nothing. */
#pragma once

#include <stddef.h>

#include "util/addr.h"

/* More than a zone takes, since some may turn out to be our own. */
#define ND_RESOLV_CONF_MAX_SERVERS 32

struct nd_resolv_conf {
    union nd_addr servers[ND_RESOLV_CONF_MAX_SERVERS]; /* in order, each once */
    size_t server_count;
    bool tcp;          /* options use-vc */
    unsigned bad_line; /* the first nameserver line without a usable address, or 0 */
};

/* Takes any bytes. Lines of other kinds, and servers beyond the limit, are skipped. */
void nd_resolv_conf_parse(const char *text, size_t len, struct nd_resolv_conf *out);
