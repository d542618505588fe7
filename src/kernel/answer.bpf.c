/* The BPF program of the kernel cache. It runs on the ingress of loopback and of pods' veth
 * devices, on the CPU of the process that sent the packet. It rewrites a query into its reply if
 * the daemon has published the answer and the sender is known to be allowed. Every other packet
 * passes unchanged. docs/kernel-cache.md follows a packet along each path. */
#include <linux/pkt_cls.h>

#include "kernel/packet.bpf.h"
#include "kernel/reply.bpf.h"
#include "wire/tags.h"

#define LOOPBACK_INDEX 1
#define RENEW_AGAIN_MS 250

/* How long a pod is answered on its veth after one of its queries last passed the firewall. This is
 * short enough for a new firewall rule to take effect within 100 ms. */
#define POD_ADMITTED_MS 90

/* The kernel offers the helper that reads its own structs only to programs with a GPL-compatible
 * licence. */
char licence[] SEC("license") = "Dual MIT/GPL";

/* The path by which a packet reached the program. */
enum way {
    NO_WAY,
    FROM_HOST,
    BOUNCED, /* a pod's query that passed the firewall and was copied to loopback */
    FROM_POD,
};

/* Whether the program may answer this client on the host. The daemon must have admitted the client
 * recently. Once that admission is due for renewal, one query every RENEW_AGAIN_MS is passed to the
 * daemon, which renews it. */
static __always_inline bool admits_host(struct nd_kernel_shared *shared,
                                        const struct nd_kernel_endpoints *ends, __u64 now_ms)
{
    struct nd_kernel_flow *flow = &shared->flows[nd_kernel_flow_index(ends)];
    if (now_ms >= flow->until_ms || !nd_kernel_same_endpoints(&flow->ends, ends))
        return false;
    if (now_ms < flow->renew_ms)
        return true;
    flow->renew_ms = now_ms + RENEW_AGAIN_MS;
    return false;
}

static __always_inline bool serves_pods(const struct nd_kernel_shared *shared,
                                        const struct nd_kernel_endpoints *ends)
{
    bool found = false;
    UNROLLED
    for (int i = 0; i < ND_KERNEL_SERVERS; i++)
        found |= nd_kernel_same_address(&shared->servers[i], &ends->server);
    return found && ends->port == bpf_htons(ND_KERNEL_POD_PORT);
}

/* Checks a bounced query's source against the `allow` list. The query has passed the firewall, so
 * this also records that the pod may be answered on its veth for the next POD_ADMITTED_MS.
 * admits_pod left the veth's index in tc_index, if the program is attached there. */
static __always_inline bool admits_bounced(struct __sk_buff *skb, struct nd_kernel_endpoints *ends,
                                           bool over_ipv6, __u64 now_ms)
{
    struct nd_kernel_range range = nd_kernel_range_of(&ends->client, over_ipv6, 128);
    if (!bpf_map_lookup_elem(&neardns_allowed, &range))
        return false;

    ends->device = skb->tc_index;
    if (!ends->device)
        return true;
    __u64 *admitted_ms = bpf_map_lookup_elem(&neardns_pods, ends);
    if (admitted_ms)
        *admitted_ms = now_ms;
    else
        bpf_map_update_elem(&neardns_pods, ends, &now_ms, BPF_ANY);
    return true;
}

/* Whether a query on a pod's veth may be answered there, because a bounced query with the same
 * addresses and veth has just been admitted. Stores the veth's index in the packet for
 * admits_bounced. */
static __always_inline bool admits_pod(struct __sk_buff *skb, const struct nd_kernel_shared *shared,
                                       struct nd_kernel_endpoints *ends, __u64 now_ms)
{
    skb->tc_index = ends->device = skb->ifindex;
    const __u64 *known = bpf_map_lookup_elem(&neardns_pods, ends);
    __u64 admitted_ms = known ? *known : 0;
    return admitted_ms > shared->revoked_ms && admitted_ms + POD_ADMITTED_MS > now_ms;
}

/* A packet with a firewall mark is left alone, because a rule may use the mark to route it
 * elsewhere. A bounced query is the exception: it has already been routed to the daemon. */
static __always_inline enum way find_way(struct __sk_buff *skb)
{
    if (skb->ifindex != LOOPBACK_INDEX)
        return skb->mark ? NO_WAY : FROM_POD;
    if (skb->priority == ND_TAG_BOUNCED)
        return BOUNCED;
    bool is_plain = !skb->mark && skb->priority != ND_TAG_BOUNCE_TEST;
    return is_plain && !was_translated(kernel_view(skb)) ? FROM_HOST : NO_WAY;
}

static __always_inline bool admits(struct __sk_buff *skb, struct nd_kernel_shared *shared,
                                   enum way way, const struct datagram *packet,
                                   struct nd_kernel_endpoints *ends, __u64 now_ms)
{
    if (way == FROM_HOST)
        return admits_host(shared, ends, now_ms);
    if (!serves_pods(shared, ends))
        return false;
    return way == BOUNCED ? admits_bounced(skb, ends, is_ipv6(packet), now_ms)
                          : admits_pod(skb, shared, ends, now_ms);
}

/* Counts a hit in the map of tallies, under its client and answer. */
static __always_inline void tally_hit(struct nd_kernel_shared *shared,
                                      const struct nd_kernel_tally_key *key, __u32 now_ms)
{
    struct nd_kernel_tally *tally = bpf_map_lookup_elem(&neardns_tallies, key);
    if (!tally) {
        struct nd_kernel_tally first = { 1, now_ms, now_ms };
        if (bpf_map_update_elem(&neardns_tallies, key, &first, BPF_NOEXIST) == 0)
            return;
        tally = bpf_map_lookup_elem(&neardns_tallies, key); /* another CPU may have added it */
    }
    if (!tally) {
        __sync_fetch_and_add(&shared->untallied, 1);
        return;
    }
    __sync_fetch_and_add(&tally->count, 1);
    tally->last_ms = now_ms;
}

/* Counts a hit for its answer, and also for its client. tallies.h explains the two ways of counting
 * by client. */
static __always_inline void count_hit(struct nd_kernel_shared *shared,
                                      const struct nd_kernel_tally_key *key, __u32 now_ms)
{
    __u64 slot = nd_kernel_slot_of(key->ticket);
    KEEP_IN_REGISTER(slot);
    if (slot >= ND_KERNEL_ANSWERS)
        return;

    struct nd_kernel_hit_count *count = &shared->hits[slot];
    if (count->owner == nd_kernel_owner_tag(&key->client)) {
        if (!count->by_owner)
            count->first_ms = now_ms;
        count->last_ms = now_ms;
        __sync_fetch_and_add(&count->by_owner, 1);
    } else {
        tally_hit(shared, key, now_ms);
    }
    __sync_fetch_and_add(&count->all, 1);
}

/* Whether the packet is the daemon's test that a rewritten packet reaches a client (flows.c). */
static __always_inline bool is_echo(struct __sk_buff *skb, __u32 at,
                                    const struct nd_kernel_shared *shared)
{
    __u64 bytes;
    return skb->len == at + sizeof(bytes) && !bpf_skb_load_bytes(skb, at, &bytes, sizeof(bytes)) &&
           bytes == shared->echo;
}

/* Returns TC_ACT_UNSPEC, which passes the packet on to any other tc programs, except when it
 * redirects a reply into a pod. */
SEC("tc")
int neardns_answer(struct __sk_buff *skb)
{
    struct datagram packet = { 0 };
    if (!read_datagram(skb, &packet))
        return TC_ACT_UNSPEC;

    __u32 zero = 0, payload_at = packet.udp_at + sizeof(packet.udp);
    __u16 port = bpf_ntohs(packet.udp.dest);
    struct nd_kernel_shared *shared = bpf_map_lookup_elem(&neardns_shared, &zero);
    if (!shared || !(shared->ports[port / 8] >> port % 8 & 1))
        return TC_ACT_UNSPEC;

    __u64 now_ms = (bpf_ktime_get_boot_ns() / 1000 + shared->clock_offset_us) / 1000;
    enum way way = find_way(skb);
    if (now_ms >= shared->lease_ms || way == NO_WAY || !packet.udp.source ||
        !needs_no_checksum(kernel_view(skb)))
        return TC_ACT_UNSPEC;
    if (way == FROM_HOST && is_echo(skb, payload_at, shared)) {
        turn_round(skb, &packet);
        return TC_ACT_UNSPEC;
    }

    struct nd_kernel_endpoints ends = { .port = packet.udp.dest };
    read_endpoints(&packet, &ends);
    if (!admits(skb, shared, way, &packet, &ends, now_ms))
        return TC_ACT_UNSPEC;
    struct nd_kernel_tally_key hit = { .client = ends.client };
    if (!answer_query(skb, payload_at, shared, now_ms, &hit.ticket)) {
        if (way == FROM_POD)
            skb->priority = ND_TAG_MISSED;
        return TC_ACT_UNSPEC;
    }
    count_hit(shared, &hit, now_ms);

    if (way == FROM_HOST) {
        turn_round(skb, &packet);
        return TC_ACT_UNSPEC;
    }
    turn_outwards(skb, &packet);
    if (way == FROM_POD)
        return send_back(skb);
    skb->priority = ND_TAG_TURNED;
    return TC_ACT_UNSPEC;
}
