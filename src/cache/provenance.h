/* When an answer came and from which server, and how an entry keeps that in four bytes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "util/addr.h"

/* All zeroes if nothing is known. */
struct nd_provenance {
    uint64_t fetched_ms;  /* when the server last gave it, or 0 */
    union nd_addr server; /* or of the family AF_UNSPEC */
    bool joined;          /* the server gave only an alias, whose target was looked up separately */
};

#define ND_SERVER_NUMBER_BITS 14

struct nd_packed_provenance {
    uint16_t fetched_s; /* the low bits; the entry's expiry is near enough to give the rest */
    uint16_t server : ND_SERVER_NUMBER_BITS; /* in nd_server_numbers, or 0 */
    uint16_t has_time : 1;
    uint16_t joined : 1;
};

/* Every server that has given an answer. A number is never reused, so it stays true whatever
 * becomes of the settings. Starts as all zeroes. */
struct nd_server_numbers {
    struct nd_numbered_server *rows;
    uint16_t count;
    uint16_t buckets[256];
};

void nd_server_numbers_deinit(struct nd_server_numbers *numbers);

/* The time is kept to the second. What cannot be kept, for lack of numbers or memory, becomes
 * unknown. The expiry may move by some hours before the unpacking. */
struct nd_packed_provenance nd_provenance_pack(struct nd_server_numbers *numbers,
                                               const struct nd_provenance *provenance,
                                               uint64_t expires_ms);
struct nd_provenance nd_provenance_unpack(const struct nd_server_numbers *numbers,
                                          struct nd_packed_provenance packed, uint64_t expires_ms);
