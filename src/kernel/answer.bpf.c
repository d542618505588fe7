/* Runs on the ingress of loopback and of pods' devices, on the CPU of whoever sent the packet. A
 * plain query for an answer that the daemon has published is rewritten into the reply, if its
 * sender is known to be allowed. Anything else passes. docs/kernel-cache.md shows the ways of a
 * packet. */
#include <linux/pkt_cls.h>

#include "kernel/packet.bpf.h"
#include "kernel/reply.bpf.h"
#include "wire/tags.h"

#define LOOPBACK_INDEX 1
#define RENEW_AGAIN_MS 250

/* A new firewall rule holds within 100 ms. */
#define POD_ADMITTED_MS 90

/* The helper that reads the kernel's own fields is only for programs that allow the GPL. */
char licence[] SEC("license") = "Dual MIT/GPL";

enum way {
    NO_WAY,
    FROM_HOST,
    BOUNCED, /* a pod's query that has passed the firewall, and that neardns-node has sent here */
    FROM_POD,
};

/* Whether the daemon has lately admitted the client, and need not see it yet. */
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

/* The pod's own device may answer it for a moment from now on. The packet names that device, if the
 * program has seen it there. */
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

static __always_inline bool admits_pod(struct __sk_buff *skb, const struct nd_kernel_shared *shared,
                                       struct nd_kernel_endpoints *ends, __u64 now_ms)
{
    skb->tc_index = ends->device = skb->ifindex;
    const __u64 *known = bpf_map_lookup_elem(&neardns_pods, ends);
    __u64 admitted_ms = known ? *known : 0;
    return admitted_ms > shared->revoked_ms && admitted_ms + POD_ADMITTED_MS > now_ms;
}

/* A mark may divert the packet, but not one that has come this far by a bounce. */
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

static __always_inline bool is_echo(struct __sk_buff *skb, __u32 at,
                                    const struct nd_kernel_shared *shared)
{
    __u64 bytes;
    return skb->len == at + sizeof(bytes) && !bpf_skb_load_bytes(skb, at, &bytes, sizeof(bytes)) &&
           bytes == shared->echo;
}

/* Lets other programs have their turn, unless it sends a reply back to a pod. */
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
