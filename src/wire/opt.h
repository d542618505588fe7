/* Writes the OPT record (RFC 6891) that neardns sends, both to clients and to servers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "wire/dns.h"

#define ND_EDE_SIZE 6

/* Returns the position after the record. The UDP size in the record is the largest message that
 * neardns asks to receive. It does not limit the size of neardns's own replies (RFC 6891 section
 * 6.2.3). */
static inline uint8_t *nd_put_opt(uint8_t *at, enum nd_rcode rcode, bool dnssec_ok, enum nd_ede ede)
{
    *at++ = 0;
    at = nd_put16(at, ND_TYPE_OPT);
    at = nd_put16(at, ND_UDP_MAX);
    at = nd_put32(at, (uint32_t)rcode >> 4 << 24 | (dnssec_ok ? ND_EDNS_DO : 0));
    if (ede == ND_EDE_NONE)
        return nd_put16(at, 0);

    at = nd_put16(at, ND_EDE_SIZE);
    at = nd_put16(at, ND_OPTION_EDE);
    at = nd_put16(at, 2);
    return nd_put16(at, ede);
}
