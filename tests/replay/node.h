/* The resolver on a Kubernetes node in simulated time. Pods walk their search lists, and one server
 * stands for the cluster's DNS and another for the outside, both 20 ms away and with TTL 30. */
#pragma once

#include "core.h"
#include "util/timers.h"

#define NODE_TRIP_MS 20
#define NODE_TEXT_MAX 128

enum node_side {
    NODE_CLUSTER,
    NODE_OUTSIDE,
    NODE_SIDES,
};

/* What exists. Service `sN` is in namespace `nM`, where M is N modulo the number of namespaces.
 * Outside, each name that starts with `h` exists. */
struct node_shape {
    unsigned namespaces, services;
    bool counts_down; /* both servers are caches, which other nodes keep filled */
    unsigned loss_percent;
};

/* Counts of queries and waits. A test may reset them at any time. */
struct node_tally {
    uint64_t queries[NODE_SIDES];
    uint64_t plain_queries[NODE_SIDES]; /* what a plain cache with the same TTL caps would send */
    uint64_t repeats, repeats_waited;
    uint64_t new_hosts, new_hosts_ms;
};

struct node {
    struct core core;
    struct node_shape shape;
    struct node_tally tally;
    uint64_t now_ms, seed;

    struct nd_timers events;
    struct walk *walks[1 << 15]; /* indexed by the query's ID divided by 2 */
    uint16_t next_walk;
    void *seen, *plain_cache; /* search trees */
};

struct node *node_new(struct node_shape shape);
void node_end(struct node *node);

/* Starts a pod's lookup of a name that exists. The process aborts if it does not resolve. */
void node_look_up(struct node *node, unsigned namespace, const char *name, bool is_new_host);

void node_run(struct node *node, uint64_t duration_ms);

/* Replaces the resolver with a new resolver, which starts from a snapshot of the cache. */
void node_hand_over(struct node *node);
