/* The BPF program's maps. shared.h has their types. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "kernel/shared.h"

/* The first ND_KERNEL_HEAD_SIZE bytes of each answer, by question. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, ND_KERNEL_ANSWERS);
    __uint(key_size, sizeof(struct nd_kernel_key));
    __uint(value_size, ND_KERNEL_HEAD_SIZE);
} neardns_answers SEC(".maps");

/* The remaining bytes of the answers that are longer than a head, by ticket. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, ND_KERNEL_LONG_ANSWERS);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, ND_KERNEL_TAIL_SIZE);
} neardns_tails SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct nd_kernel_shared);
} neardns_shared SEC(".maps");

/* Working memory for one run of the program, since BPF has only 512 bytes of stack. */
struct scratch {
    struct nd_kernel_key key;
    struct nd_kernel_answer answer;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct scratch);
} neardns_scratch SEC(".maps");

/* The daemon's `allow` ranges. */
struct {
    __uint(type, BPF_MAP_TYPE_LPM_TRIE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, ND_KERNEL_RANGES);
    __type(key, struct nd_kernel_range);
    __type(value, __u8);
} neardns_allowed SEC(".maps");

/* For each pod, the time at which one of its queries last passed the firewall. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, ND_KERNEL_PODS);
    __type(key, struct nd_kernel_endpoints);
    __type(value, __u64);
} neardns_pods SEC(".maps");

/* Hits by client and answer. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, ND_KERNEL_TALLIES);
    __type(key, struct nd_kernel_tally_key);
    __type(value, struct nd_kernel_tally);
} neardns_tallies SEC(".maps");
