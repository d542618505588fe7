/* The part of the BPF program that reads a UDP datagram's headers, and rewrites them so that the
 * datagram goes back to its sender. That rewriting is called turning the packet round. */
#pragma once

#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <linux/ipv6.h>
#include <linux/netfilter/nf_conntrack_common.h>
#include <linux/udp.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#include <stdbool.h>

#include "kernel/shared.h"

#define IP_FRAGMENT_MASK 0x3fff
#define CHECKSUM_PARTIAL 3
#define REPLY_HOPS 64

/* The fields that the program reads from the kernel's own structs. libbpf finds their offsets in
 * the running kernel. */
struct sk_buff {
    unsigned long _nfct;
    __u8 ip_summed : 2;
} __attribute__((preserve_access_index));

struct nf_conn {
    unsigned long status;
} __attribute__((preserve_access_index));

struct datagram {
    union {
        struct iphdr v4;
        struct ipv6hdr v6;
    } ip;
    struct udphdr udp;
    __u32 udp_at;
};

static __always_inline bool is_ipv6(const struct datagram *packet)
{
    return packet->udp_at == ETH_HLEN + sizeof(struct ipv6hdr);
}

/* Reads the headers, and returns false unless the packet is one whole UDP datagram with no IP
 * options. This runs for every packet on the device, so it calls no BPF helper. That works because
 * a packet from a socket has its headers in the part that can be read directly. */
static __always_inline bool read_datagram(struct __sk_buff *skb, struct datagram *packet)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the verifier turns these into pointers. */
    const void *start = (void *)(long)skb->data, *end = (void *)(long)skb->data_end;
    const struct iphdr *v4 = start + ETH_HLEN;
    const struct ipv6hdr *v6 = start + ETH_HLEN;
    __u32 ip_len;

    if (skb->protocol == bpf_htons(ETH_P_IP)) {
        const struct udphdr *udp = (const void *)(v4 + 1);
        if ((const void *)(udp + 1) > end || v4->protocol != IPPROTO_UDP ||
            v4->ihl != sizeof(*v4) / 4 || v4->frag_off & bpf_htons(IP_FRAGMENT_MASK))
            return false;
        packet->ip.v4 = *v4;
        packet->udp = *udp;
        packet->udp_at = ETH_HLEN + sizeof(*v4);
        ip_len = bpf_ntohs(v4->tot_len);
    } else if (skb->protocol == bpf_htons(ETH_P_IPV6)) {
        const struct udphdr *udp = (const void *)(v6 + 1);
        if ((const void *)(udp + 1) > end || v6->nexthdr != IPPROTO_UDP)
            return false;
        packet->ip.v6 = *v6;
        packet->udp = *udp;
        packet->udp_at = ETH_HLEN + sizeof(*v6);
        ip_len = sizeof(*v6) + bpf_ntohs(v6->payload_len);
    } else {
        return false;
    }

    return skb->len == ETH_HLEN + ip_len &&
           skb->len == packet->udp_at + bpf_ntohs(packet->udp.len) && !skb->gso_size;
}

/* Returns the context as the kernel's own struct sk_buff. The verifier forbids adding an offset to
 * the context pointer, so the asm hides from clang that the two pointers are the same. */
static __always_inline const struct sk_buff *kernel_view(struct __sk_buff *skb)
{
    const struct sk_buff *view;
    asm("%0 = %1" : "=r"(view) : "r"(skb));
    return view;
}

/* Whether the packet's checksum is still unfinished, so that the reply needs none either. A UDP
 * socket leaves the checksum to the device, and loopback and veth neither fill it in nor check it.
 * Any other packet was built by hand, and is left for the kernel to verify. */
static __always_inline bool needs_no_checksum(const struct sk_buff *skb)
{
    return BPF_CORE_READ_BITFIELD_PROBED(skb, ip_summed) == CHECKSUM_PARTIAL;
}

/* Whether NAT has changed the packet's addresses. A turned packet keeps the query's conntrack entry
 * and direction, so NAT would not translate the reply back. The entry is read from the packet,
 * because a conntrack lookup would need its module to be loaded before this program. */
static __always_inline bool was_translated(const struct sk_buff *skb)
{
    if (!bpf_core_field_exists(skb->_nfct))
        return false;

    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel keeps flags in the low bits. */
    struct nf_conn *conn = (struct nf_conn *)(BPF_CORE_READ(skb, _nfct) & ~7UL);
    return conn && BPF_CORE_READ(conn, status) & IPS_NAT_MASK;
}

static __always_inline void read_endpoints(const struct datagram *packet,
                                           struct nd_kernel_endpoints *ends)
{
    if (is_ipv6(packet)) {
        __builtin_memcpy(&ends->client, &packet->ip.v6.saddr, sizeof(ends->client));
        __builtin_memcpy(&ends->server, &packet->ip.v6.daddr, sizeof(ends->server));
    } else {
        ends->client.words[2] = ends->server.words[2] = bpf_htonl(0xffff);
        ends->client.words[3] = packet->ip.v4.saddr;
        ends->server.words[3] = packet->ip.v4.daddr;
    }
}

/* Swaps the addresses and ports, and sets the new lengths. The packet keeps its local route. The
 * UDP checksum keeps its old value, because IPv6 rejects a checksum of zero even where it does not
 * verify it. */
static __always_inline void turn_round(struct __sk_buff *skb, struct datagram *packet)
{
    struct udphdr udp = { .source = packet->udp.dest,
                          .dest = packet->udp.source,
                          .len = bpf_htons(skb->len - packet->udp_at),
                          .check = packet->udp.check };

    if (is_ipv6(packet)) {
        struct ipv6hdr *ip = &packet->ip.v6;
        struct in6_addr client = ip->saddr;
        ip->saddr = ip->daddr;
        ip->daddr = client;
        ip->payload_len = udp.len;
        bpf_skb_store_bytes(skb, ETH_HLEN, ip, sizeof(*ip), 0);
    } else {
        struct iphdr *ip = &packet->ip.v4;
        __be32 client = ip->saddr;
        __be16 old_len = ip->tot_len;
        ip->saddr = ip->daddr;
        ip->daddr = client;
        ip->tot_len = bpf_htons(skb->len - ETH_HLEN);
        bpf_skb_store_bytes(skb, ETH_HLEN, ip, sizeof(*ip), 0);
        bpf_l3_csum_replace(skb, ETH_HLEN + offsetof(struct iphdr, check), old_len, ip->tot_len, 2);
    }
    bpf_skb_store_bytes(skb, packet->udp_at, &udp, sizeof(udp), 0);
}

/* Turns round a packet whose reply goes to a pod. Such a reply needs a full hop count. A device on
 * the way may also finish the checksum from the sum of the pseudo-header, so that sum is updated
 * for the new length. */
static __always_inline void turn_outwards(struct __sk_buff *skb, struct datagram *packet)
{
    __be16 *hops_and_protocol = (__be16 *)&packet->ip.v4.ttl, before = *hops_and_protocol;
    if (is_ipv6(packet))
        packet->ip.v6.hop_limit = REPLY_HOPS;
    else
        packet->ip.v4.ttl = REPLY_HOPS;

    turn_round(skb, packet);
    if (!is_ipv6(packet))
        bpf_l3_csum_replace(skb, ETH_HLEN + offsetof(struct iphdr, check), before,
                            *hops_and_protocol, 2);
    bpf_l4_csum_replace(skb, packet->udp_at + offsetof(struct udphdr, check), packet->udp.len,
                        bpf_htons(skb->len - packet->udp_at), BPF_F_PSEUDO_HDR | 2);
    skb->mark = 0;
    skb->tc_index = 0;
}

/* Sends a reply straight to the pod's own end of the veth, and returns the program's verdict. This
 * skips the host's end, where a policy engine that has not seen the query would drop the reply as
 * unsolicited. */
static __always_inline int send_back(struct __sk_buff *skb)
{
    __u8 addresses[3 * ETH_ALEN];
    bpf_skb_load_bytes(skb, 0, addresses, 2 * ETH_ALEN);
    __builtin_memcpy(addresses + 2 * ETH_ALEN, addresses, ETH_ALEN);
    bpf_skb_store_bytes(skb, 0, addresses + ETH_ALEN, 2 * ETH_ALEN, 0);
    bpf_skb_change_type(skb, PACKET_HOST); /* on a bridge, the query was for another address */
    return bpf_redirect_peer(skb->ifindex, 0);
}
