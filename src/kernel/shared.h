/* The types and limits that the BPF program and the daemon share. Times are on the daemon's clock
 * (util/clock.h). Each struct has the same layout in BPF, which is 64-bit, as on a 32-bit host. */
#pragma once

#include <linux/types.h>
#include <stddef.h>

/* No reply is longer than 512 bytes, so every client can take it. */
#define ND_KERNEL_ANSWERS 20000
#define ND_KERNEL_NAME_MAX 120
#define ND_KERNEL_RECORDS_MAX 32
#define ND_KERNEL_RECORD_BYTES 512

/* An answer is stored as a head and a tail, and most answers fit in the head alone. A key, a head
 * and the kernel's own header together fill one 512-byte allocation. */
#define ND_KERNEL_HEAD_SIZE 320
#define ND_KERNEL_TAIL_SIZE (sizeof(struct nd_kernel_answer) - ND_KERNEL_HEAD_SIZE)
#define ND_KERNEL_LONG_ANSWERS 10000

#define ND_KERNEL_FLOWS 256 /* clients on the host itself; see flows.h */
#define ND_KERNEL_PODS 4096 /* pairs of a pod's address and the address that it queries */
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
    __u32 ticket; /* identifies this answer; see ND_KERNEL_TICKET_STEP */
    __u16 flags;  /* the rcode and AD */
    __u16 counts[3];
    __u16 len;
    __u8 turn; /* how many places the addresses are rotated */
    __u8 record_count, address_count, address_size;

    /* Offsets in `records`. */
    __u16 address_at, ttl_at[ND_KERNEL_RECORDS_MAX];

    /* The verifier needs the extra room for reading an address. */
    __u8 records[ND_KERNEL_RECORD_BYTES + 16];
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

/* A key in the longest-prefix map of allowed ranges. It includes the family, so that ::/0 does not
 * cover the mapped IPv4 addresses. */
struct nd_kernel_range {
    __u32 bits;
    __u32 is_ipv6;
    struct nd_kernel_address address;
};

/* A client on the host that the program may answer until until_ms. */
struct nd_kernel_flow {
    struct nd_kernel_endpoints ends;
    __aligned_u64 until_ms;
    /* From this time, some queries go to the daemon, which renews the flow. */
    __aligned_u64 renew_ms;
};

struct nd_kernel_tally_key {
    struct nd_kernel_address client;
    __u32 ticket;
};

/* How often a client was given an answer. The times are only the low bits of the clock. */
struct nd_kernel_tally {
    __u32 count, first_ms, last_ms;
};

/* The hit counts of one slot. Most answers go to a single client, which the daemon makes the slot's
 * owner. The owner's hits are counted here, which costs far less than a lookup in the map of
 * tallies. */
struct nd_kernel_hit_count {
    __u32 all;
    __u32 owner; /* from nd_kernel_owner_tag, or 0 */
    __u32 by_owner;
    __u16 first_ms, last_ms; /* the low bits of the times of the owner's hits */
};

struct nd_kernel_shared {
    __s64 clock_offset_us; /* added to the host's boot clock */
    __u64 lease_ms;
    __u64 revoked_ms; /* a pod's admission at or before this time no longer counts */
    __u64 removals;   /* goes up after an answer is removed, and before another is added */
    __u64 echo;       /* the payload of the daemon's test datagram; see flows.c */
    __u64 untallied;  /* hits whose client is lost because the map of tallies was full */
    /* The addresses that pods query; unused elements are zero. */
    struct nd_kernel_address servers[ND_KERNEL_SERVERS];
    /* One bit for each UDP port on which the program may answer. */
    __u8 ports[65536 / 8];
    struct nd_kernel_flow flows[ND_KERNEL_FLOWS];
    struct nd_kernel_hit_count hits[ND_KERNEL_ANSWERS];
};

/* The BPF program and the daemon both compile these checks, so their compilers cannot pad a struct
 * differently. */
_Static_assert(sizeof(struct nd_kernel_key) == 128, "layout");
_Static_assert(sizeof(struct nd_kernel_answer) == 624, "layout");
_Static_assert(sizeof(struct nd_kernel_endpoints) == 36, "layout");
_Static_assert(sizeof(struct nd_kernel_range) == 24, "layout");
_Static_assert(sizeof(struct nd_kernel_flow) == 56, "layout");
_Static_assert(sizeof(struct nd_kernel_shared) == 342704, "layout");

/* A ticket identifies one published answer, even after its slot has been reused. The low 16 bits
 * are the slot, and the high 16 bits count the answers that the slot has held. */
#define ND_KERNEL_TICKET_STEP 65536

static inline __u32 nd_kernel_slot_of(__u32 ticket)
{
    return ticket % ND_KERNEL_TICKET_STEP;
}

/* A 32-bit hash of a client's address, which is never 0. Two addresses in one subnet get different
 * tags, unless an address was chosen on purpose to collide. */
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
