/* What the BPF program and the daemon both see. Times are on the daemon's clock. Each struct has
 * the same layout for BPF as for a 32-bit host. */
#pragma once

#include <linux/types.h>
#include <stddef.h>

/* No reply is longer than 512 bytes, so every client can take it. */
#define ND_KERNEL_ANSWERS 20000
#define ND_KERNEL_NAME_MAX 120
#define ND_KERNEL_RECORDS_MAX 32
#define ND_KERNEL_RECORD_BYTES 512

/* An answer is stored in two parts, and most need only the first. With the kernel's own header, a
 * key and that head fill a 512-byte allocation. */
#define ND_KERNEL_HEAD_SIZE 320
#define ND_KERNEL_TAIL_SIZE (sizeof(struct nd_kernel_answer) - ND_KERNEL_HEAD_SIZE)
#define ND_KERNEL_LONG_ANSWERS 10000

#define ND_KERNEL_FLOWS 256 /* of the host's own clients */
#define ND_KERNEL_PODS 4096 /* pairs of a pod's address and the one that it asks */
#define ND_KERNEL_SERVERS 8 /* the addresses that pods ask */
#define ND_KERNEL_POD_PORT 53
#define ND_KERNEL_RANGES 1024
#define ND_KERNEL_TALLIES 16384 /* pairs of a client and an answer, until the daemon reads them */

struct nd_kernel_key {
    __aligned_u64 name[ND_KERNEL_NAME_MAX / 8]; /* in lower case, padded with zeroes */
    __u32 type_and_class;                       /* as on the wire */
    __u32 bits;
};

struct nd_kernel_answer {
    __aligned_u64 expires_ms;
    __u32 ticket; /* tells it from the earlier answers in its slot; see nd_kernel_slot_of */
    __u16 flags;  /* the rcode and AD */
    __u16 counts[3];
    __u16 len;
    __u8 turn; /* of address rotation */
    __u8 record_count, address_count, address_size;

    /* Offsets in `records`. */
    __u16 address_at, ttl_at[ND_KERNEL_RECORDS_MAX];

    __u8 records[ND_KERNEL_RECORD_BYTES + 16]; /* the verifier wants room to read an address */
};

/* IPv4 is mapped into IPv6. */
struct nd_kernel_address {
    __u32 words[4];
};

/* A client's address, and the address and port that it asks. */
struct nd_kernel_endpoints {
    struct nd_kernel_address client, server;
    __u16 port;
    __u16 device; /* the low bits of a pod's interface index, or 0 */
};

/* A key of the kernel's longest-prefix map. The family keeps ::/0 from covering IPv4. */
struct nd_kernel_range {
    __u32 bits;
    __u32 is_ipv6;
    struct nd_kernel_address address;
};

struct nd_kernel_flow {
    struct nd_kernel_endpoints ends;
    __aligned_u64 until_ms;
    __aligned_u64 renew_ms; /* from then on, one query goes up to the daemon now and then */
};

struct nd_kernel_tally_key {
    struct nd_kernel_address client;
    __u32 ticket;
};

/* How often a client was given an answer. The times are only the low bits of the clock. */
struct nd_kernel_tally {
    __u32 count, first_ms, last_ms;
};

/* The hits of one slot. Most answers go to a single client, which the daemon makes the slot's
 * owner. The owner's hits are counted here, which costs far less than a lookup among the tallies.
 */
struct nd_kernel_hit_count {
    __u32 all;
    __u32 owner; /* from nd_kernel_owner_tag, or 0 */
    __u32 by_owner;
    __u16 first_ms, last_ms; /* of the owner's hits; only the low bits of the clock */
};

struct nd_kernel_shared {
    __s64 clock_offset_us; /* added to the host's boot clock */
    __u64 lease_ms;
    __u64 revoked_ms; /* a pod that was admitted no later than this is not any more */
    __u64 removals;   /* of answers; counted after each, and before the next is added */
    __u64 echo;       /* a datagram of just these bytes is turned round as it is */
    __u64 untallied;  /* hits that found no room among the tallies */
    struct nd_kernel_address servers[ND_KERNEL_SERVERS]; /* all zeroes for none */
    __u8 ports[65536 / 8];
    struct nd_kernel_flow flows[ND_KERNEL_FLOWS];
    struct nd_kernel_hit_count hits[ND_KERNEL_ANSWERS];
};

/* BPF and the daemon each check these sizes, so neither can pad a struct in its own way. */
_Static_assert(sizeof(struct nd_kernel_key) == 128, "layout");
_Static_assert(sizeof(struct nd_kernel_answer) == 624, "layout");
_Static_assert(sizeof(struct nd_kernel_endpoints) == 36, "layout");
_Static_assert(sizeof(struct nd_kernel_range) == 24, "layout");
_Static_assert(sizeof(struct nd_kernel_flow) == 56, "layout");
_Static_assert(sizeof(struct nd_kernel_shared) == 342704, "layout");

/* The low half of a ticket is the answer's slot, and the high half counts that slot's answers. */
#define ND_KERNEL_TICKET_STEP 65536

static inline __u32 nd_kernel_slot_of(__u32 ticket)
{
    return ticket % ND_KERNEL_TICKET_STEP;
}

/* Never 0. Two addresses of one subnet have different tags, unless one was chosen to match. */
static inline __u32 nd_kernel_owner_tag(const struct nd_kernel_address *client)
{
    const __u32 *words = client->words;
    return (((words[0] * 0x9e3779b1 + words[1]) * 0x9e3779b1 + words[2]) * 0x9e3779b1 + words[3])
               ?: 1;
}

static inline int nd_kernel_has_tail(const struct nd_kernel_answer *answer)
{
    return offsetof(struct nd_kernel_answer, records) + answer->len > ND_KERNEL_HEAD_SIZE;
}

static inline void nd_kernel_open_port(struct nd_kernel_shared *shared, __u16 port)
{
    shared->ports[port / 8] |= 1 << port % 8;
}

/* `bits` counts from the start of the mapped address. */
static inline struct nd_kernel_range nd_kernel_range_of(const struct nd_kernel_address *address,
                                                        int is_ipv6, __u32 bits)
{
    return (struct nd_kernel_range){ 8 * sizeof(__u32) + bits, is_ipv6, *address };
}

static inline __u32 nd_kernel_flow_index(const struct nd_kernel_endpoints *ends)
{
    __u32 mixed = (ends->client.words[3] * 0x9e3779b1 + ends->server.words[3]) * 0x9e3779b1;
    return (mixed + ends->port) * 0x9e3779b1 >> 24;
}

static inline int nd_kernel_same_address(const struct nd_kernel_address *a,
                                         const struct nd_kernel_address *b)
{
    __u32 difference = 0;
    for (int i = 0; i < 4; i++)
        difference |= a->words[i] ^ b->words[i];
    return difference == 0;
}

static inline int nd_kernel_same_endpoints(const struct nd_kernel_endpoints *a,
                                           const struct nd_kernel_endpoints *b)
{
    return a->port == b->port && nd_kernel_same_address(&a->client, &b->client) &&
           nd_kernel_same_address(&a->server, &b->server);
}
