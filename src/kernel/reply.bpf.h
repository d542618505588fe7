/* The part of the BPF program that rewrites a DNS query into its reply. The reply must be exactly
 * what wire/reply.c would write. */
#pragma once

#include <bpf/bpf_endian.h>

#include "kernel/maps.bpf.h"
#include "wire/dns.h"

/* Linux 6.1's verifier rejects a loop if clang lays out its blocks in certain orders, so every loop
 * is unrolled. */
#define UNROLLED _Pragma("clang loop unroll(full)")

/* Makes clang use one register both to test a value and to use it. The verifier tracks bounds by
 * register, and would not apply the test to a copy. */
#define KEEP_IN_REGISTER(value) asm volatile("" : "+r"(value))

struct header {
    __be16 id, flags, questions, counts[3];
};

struct opt {
    __u8 owner;
    __be16 type, udp_size;
    __u8 rcode, version;
    __be16 flags, len;
} __attribute__((packed));

static __always_inline __u64 lower_case(__u64 bytes)
{
    const __u64 ones = 0x0101010101010101, low = bytes & 0x7f * ones;
    __u64 upper = (low + (0x80 - 'A') * ones) & ~(low + (0x7f - 'Z') * ones) & ~bytes;
    return bytes | (upper & 0x80 * ones) >> 2;
}

/* Returns the offset after the question, or 0. A malformed name simply matches no key. */
static __always_inline __u32 read_question(struct __sk_buff *skb, __u32 at,
                                           struct nd_kernel_key *key)
{
    __u64 len = 0;
    __u8 label = 1;
    UNROLLED
    for (int i = 0; i < ND_KERNEL_NAME_MAX / 2; i++) {
        if (bpf_skb_load_bytes(skb, at + len, &label, 1))
            return 0;
        len += 1 + label;
        KEEP_IN_REGISTER(len);
        if (len > ND_KERNEL_NAME_MAX)
            return 0;
        if (!label)
            break;
    }

    /* The next two lines leave the length as it is, but prove its bounds again. Linux 6.1's
     * verifier forgets the test above if clang keeps `len` on the stack. */
    KEEP_IN_REGISTER(len);
    len = (len - 1) % sizeof(*key) + 1;
    if (label || bpf_skb_load_bytes(skb, at, key->name, len) ||
        bpf_skb_load_bytes(skb, at + len, &key->type_and_class, sizeof(key->type_and_class)))
        return 0;

    UNROLLED
    for (int i = 0; i < ND_KERNEL_NAME_MAX / 8; i++)
        key->name[i] = lower_case(key->name[i]);
    return at + len + sizeof(key->type_and_class);
}

/* Reads the record at `at`. Returns false unless it is an OPT record that ends the packet and has
 * at most one option, such as a cookie. */
static __always_inline bool read_opt(struct __sk_buff *skb, __u32 at, struct opt *opt)
{
    if (bpf_skb_load_bytes(skb, at, opt, sizeof(*opt)) || opt->owner || opt->version ||
        opt->type != bpf_htons(ND_TYPE_OPT) || at + sizeof(*opt) + bpf_ntohs(opt->len) != skb->len)
        return false;

    __be16 option[2];
    return !opt->len || (!bpf_skb_load_bytes(skb, at + sizeof(*opt), option, sizeof(option)) &&
                         sizeof(option) + bpf_ntohs(option[1]) == bpf_ntohs(opt->len));
}

/* BPF has no memory fence, but an atomic operation that returns a value acts as one. */
static __always_inline void fence(void)
{
    __u64 word = 0;
    word = __sync_lock_test_and_set(&word, 0);
    asm volatile("" : : "r"(word), "r"(&word) : "memory");
}

/* Returns a copy of the answer, or NULL. The map reuses the memory of a removed element at once,
 * even while another CPU is reading it, and that reader would see part of another name's answer. So
 * the copy is used only if no answer was removed while it was being made. */
static __always_inline const struct nd_kernel_answer *
find_answer(const struct nd_kernel_shared *shared, struct scratch *scratch)
{
    __u64 removals = shared->removals;
    fence();

    struct nd_kernel_answer *copy = &scratch->answer;
    struct nd_kernel_answer *answer = bpf_map_lookup_elem(&neardns_answers, &scratch->key);
    if (!answer)
        return NULL;
    __builtin_memcpy(copy, answer, ND_KERNEL_HEAD_SIZE);
    if (copy->address_count > 1)
        answer->turn++;

    if (nd_kernel_has_tail(copy)) {
        const __u64 *tail = bpf_map_lookup_elem(&neardns_tails, &copy->ticket);
        if (!tail)
            return NULL;
        __builtin_memcpy((__u64 *)copy + ND_KERNEL_HEAD_SIZE / 8, tail, ND_KERNEL_TAIL_SIZE);
    }

    fence();
    return shared->removals == removals ? copy : NULL;
}

static __always_inline void write_records(struct __sk_buff *skb, __u32 at,
                                          const struct nd_kernel_answer *answer, __u32 ttl_s)
{
    /* The test is on the last byte's offset, because an older verifier does not learn from a test
     * for zero that the length is positive. */
    __u64 last = answer->len - 1;
    KEEP_IN_REGISTER(last);
    if (last >= ND_KERNEL_RECORD_BYTES)
        return;
    bpf_skb_store_bytes(skb, at, answer->records, last + 1, 0);

    __be32 ttl = bpf_htonl(ttl_s);
    UNROLLED
    for (int i = 0; i < ND_KERNEL_RECORDS_MAX; i++) {
        if (i >= answer->record_count)
            break;
        bpf_skb_store_bytes(skb, at + answer->ttl_at[i], &ttl, sizeof(ttl), 0);
    }
}

static __always_inline void rotate_addresses(struct __sk_buff *skb, __u32 at,
                                             const struct nd_kernel_answer *answer)
{
    __u32 count = answer->address_count, size = answer->address_size == 4 ? 4 : 16;
    __u32 step = size + 2 + ND_RR_FIXED_SIZE;
    if (count < 2)
        return;

    UNROLLED
    for (__u32 i = 0; i < ND_KERNEL_RECORDS_MAX; i++) {
        __u32 left = count;
        KEEP_IN_REGISTER(left); /* without this, clang does not unroll the loop */
        if (i >= left)
            break;
        __u64 from = answer->address_at + (answer->turn + i) % count * step;
        KEEP_IN_REGISTER(from);
        bpf_skb_store_bytes(skb, at + answer->address_at + i * step,
                            &answer->records[from % ND_KERNEL_RECORD_BYTES], size, 0);
    }
}

/* Returns whether the payload has been rewritten into the reply. If it has, *ticket identifies the
 * answer that was given. */
static __always_inline bool answer_query(struct __sk_buff *skb, __u32 at,
                                         const struct nd_kernel_shared *shared, __u64 now_ms,
                                         __u32 *ticket)
{
    struct header header;
    if (bpf_skb_load_bytes(skb, at, &header, sizeof(header)))
        return false;
    __u16 flags = bpf_ntohs(header.flags), edns = bpf_ntohs(header.counts[2]);
    if (flags & (ND_FLAG_QR | ND_OPCODE_MASK) || header.questions != bpf_htons(1) ||
        header.counts[0] || header.counts[1] || edns > 1)
        return false;

    __u32 zero = 0;
    struct scratch *scratch = bpf_map_lookup_elem(&neardns_scratch, &zero);
    if (!scratch)
        return false;

    scratch->key = (struct nd_kernel_key){ 0 };
    struct opt opt = { 0 };
    __u32 records_at = read_question(skb, at + sizeof(header), &scratch->key);
    if (!records_at || (edns ? !read_opt(skb, records_at, &opt) : records_at != skb->len))
        return false;

    __be16 dnssec_ok = opt.flags & bpf_htons(ND_EDNS_DO);
    scratch->key.bits = (flags & ND_KEY_CD) | (dnssec_ok ? ND_KEY_DO : 0);
    const struct nd_kernel_answer *answer = find_answer(shared, scratch);
    if (!answer || now_ms >= answer->expires_ms)
        return false;

    __u32 end = records_at + answer->len + edns * sizeof(opt);
    if (end - at > ND_UDP_PLAIN_MAX || bpf_skb_change_tail(skb, end, 0))
        return false;
    *ticket = answer->ticket;

    __u16 shown = ND_RCODE_MASK | (flags & ND_FLAG_AD || dnssec_ok ? ND_FLAG_AD : 0);
    header.flags = bpf_htons(ND_FLAG_QR | ND_FLAG_RA | (flags & (ND_FLAG_RD | ND_FLAG_CD)) |
                             (answer->flags & shown));
    header.counts[0] = bpf_htons(answer->counts[0]);
    header.counts[1] = bpf_htons(answer->counts[1]);
    header.counts[2] = bpf_htons(answer->counts[2] + edns);
    bpf_skb_store_bytes(skb, at, &header, sizeof(header), 0);

    /* Some clients take TTL 0 for an error, so the last second of a lifetime reads 1. */
    __u32 ttl_s = (answer->expires_ms - now_ms) / 1000;
    write_records(skb, records_at, answer, ttl_s ? ttl_s : 1);
    rotate_addresses(skb, records_at, answer);

    opt = (struct opt){ .type = opt.type, .udp_size = bpf_htons(ND_UDP_MAX), .flags = dnssec_ok };
    if (edns)
        bpf_skb_store_bytes(skb, records_at + answer->len, &opt, sizeof(opt), 0);
    return true;
}
