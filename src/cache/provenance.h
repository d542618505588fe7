/* Provenance is when an answer was fetched, and from which server. This module packs it into the
 * four bytes that a cache entry has for it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "util/addr.h"

/* All zeroes if nothing is known. */
struct nd_provenance {
    uint64_t fetched_ms;  /* when the server last gave the answer, or 0 */
    union nd_addr server; /* its family is AF_UNSPEC if it is unknown */
    bool joined;          /* the server gave only an alias, whose target was looked up separately */
};

#define ND_SERVER_NUMBER_BITS 14

struct nd_packed_provenance {
    uint16_t fetched_s; /* the low bits; the high bits are inferred from the entry's expiry */
    uint16_t server : ND_SERVER_NUMBER_BITS; /* its number, or 0 if it is unknown */
    uint16_t has_time : 1;
    uint16_t joined : 1;
};

/* Gives a small number to every server that has given an answer. A number is never reused, so it
 * means the same server after any change of settings. All zeroes is an empty table. */
struct nd_server_numbers {
    struct nd_numbered_server *rows;
    uint16_t count;
    uint16_t buckets[256];
};

void nd_server_numbers_deinit(struct nd_server_numbers *numbers);

/* The time is rounded to a second. The server is recorded as unknown if there is no number or
 * memory left for it. The entry's expiry may move by up to four hours between packing and
 * unpacking. */
struct nd_packed_provenance nd_provenance_pack(struct nd_server_numbers *numbers,
                                               const struct nd_provenance *provenance,
                                               uint64_t expires_ms);
struct nd_provenance nd_provenance_unpack(const struct nd_server_numbers *numbers,
                                          struct nd_packed_provenance packed, uint64_t expires_ms);
