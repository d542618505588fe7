/* What the BPF program and the daemon both see. Times are on the daemon's clock. */
#pragma once

#include <linux/types.h>

/* With the kernel's own header, a key and its answer fill a 512-byte allocation. The longest reply
 * is well under 512 bytes too, so every client can take it. */
#define ND_KERNEL_ANSWERS 20000
#define ND_KERNEL_NAME_MAX 120
#define ND_KERNEL_RECORDS_MAX 16
#define ND_KERNEL_RECORD_BYTES 256

#define ND_KERNEL_FLOWS 256

struct nd_kernel_key {
    __u64 name[ND_KERNEL_NAME_MAX / 8]; /* in lower case, padded with zeroes */
    __u32 type_and_class;               /* as on the wire */
    __u32 bits;
};

struct nd_kernel_answer {
    __u64 expires_ms;
    __u32 slot;  /* of its count of hits */
    __u16 flags; /* the rcode and AD */
    __u16 counts[3];
    __u16 len;
    __u8 turn; /* of address rotation */

    /* Offsets in `records`. */
    __u8 record_count, ttl_at[ND_KERNEL_RECORDS_MAX];
    __u8 address_count, address_size, address_at;

    __u8 records[ND_KERNEL_RECORD_BYTES + 16]; /* the verifier wants room to read an address */
};

/* A client's address, and the address and port that it asks. IPv4 is mapped into IPv6. */
struct nd_kernel_ends {
    __u32 client[4], server[4];
    __u32 port;
};

struct nd_kernel_flow {
    struct nd_kernel_ends ends;
    __u32 hits;
    __u64 until_ms;
    __u64 renew_ms; /* from then on, one query goes up to the daemon now and then */
};

struct nd_kernel_shared {
    __s64 clock_offset_us; /* added to the host's boot clock */
    __u64 lease_ms;
    __u64 removals;       /* of answers; counted after each, and before the next is added */
    __u64 echo;           /* a datagram of just these bytes is turned round as it is */
    __u64 counts_clients; /* all CPUs would write to one flow, so only while someone wants it */
    __u8 ports[65536 / 8];
    struct nd_kernel_flow flows[ND_KERNEL_FLOWS];
    __u32 hits[ND_KERNEL_ANSWERS];
};

static inline __u32 nd_kernel_flow_index(const struct nd_kernel_ends *ends)
{
    __u32 mixed = (ends->client[3] * 0x9e3779b1 + ends->server[3]) * 0x9e3779b1 + ends->port;
    return mixed * 0x9e3779b1 >> 24;
}

static inline int nd_kernel_same_ends(const struct nd_kernel_ends *a,
                                      const struct nd_kernel_ends *b)
{
    __u32 difference = a->port ^ b->port;
    for (int i = 0; i < 4; i++)
        difference |= (a->client[i] ^ b->client[i]) | (a->server[i] ^ b->server[i]);
    return difference == 0;
}
