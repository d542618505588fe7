/* The kernel cache: hot answers that a BPF program gives on the daemon's behalf. It is
 * told which answers it may give, to whom and for how long, and steps aside for all else. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "cache/cache.h"
#include "stats/stats.h"
#include "util/addr.h"

struct nd_kernel;

/* Hits that gave one client the same answer. */
struct nd_kernel_hits {
    union nd_addr client;           /* without a port */
    const struct nd_answer *answer; /* borrowed */
    uint32_t count;
    uint64_t first_ms, last_ms;
};

/* Told of the hits that the program has answered, once by entry and once by client. */
struct nd_kernel_events {
    void *ctx;
    /* If the entry is leaving, the cache is in the middle of a change. */
    void (*entry_hit)(void *ctx, struct nd_entry *entry, uint32_t hits, bool leaving);

    /* These too may be called in the middle of a change, so they must not touch the cache. */
    void (*client_hits)(void *ctx, const struct nd_kernel_hits *hits);
    void (*hits_lost)(void *ctx, uint32_t count); /* these cannot be told by client */
};

/* Loads the program. Returns 0, -ENOPKG if this build has none, or another negative errno. */
int nd_kernel_new(struct nd_stats *stats, const struct nd_kernel_events *events,
                  struct nd_kernel **out);

/* The last step that needs privileges. Returns 0 or a negative errno. */
int nd_kernel_attach(struct nd_kernel *kernel);

/* Accepts NULL. */
void nd_kernel_free(struct nd_kernel *kernel);

/* The program answers nobody after this time, so it stops by itself if the daemon does. */
void nd_kernel_lease(struct nd_kernel *kernel, uint64_t until_ms);

/* Does nothing if the entry is published already, or does not fit. Withdraw an entry before it is
 * changed, moved or freed. */
void nd_kernel_publish(struct nd_kernel *kernel, struct nd_entry *entry, uint64_t until_ms);
void nd_kernel_withdraw(struct nd_kernel *kernel, struct nd_entry *entry);

/* The daemon has answered this client over UDP. Returns whether the program may do so too. */
bool nd_kernel_admit(struct nd_kernel *kernel, const union nd_addr *client,
                     const union nd_addr *server, uint64_t now_ms);
bool nd_kernel_has_clients(const struct nd_kernel *kernel, uint64_t now_ms);
void nd_kernel_forget_clients(struct nd_kernel *kernel);

/* neardns-node intercepts this address of ours. Pods in those ranges may be answered there, until
 * nd_kernel_forget_clients. */
void nd_kernel_serve_pods(struct nd_kernel *kernel, const union nd_addr *server,
                          const struct nd_cidr *allowed, size_t count);

/* Whether a datagram is our own test of the way back to a client, which the program let pass. */
bool nd_kernel_is_echo(const struct nd_kernel *kernel, const uint8_t *msg, size_t len);

/* Reports the hits since the last call, and makes room if there is little. Call it often. Under a
 * heavy load, the reports by client are spread over several calls. */
void nd_kernel_collect(struct nd_kernel *kernel, uint64_t now_ms);

/* The same, but leaves no earlier hit unreported. That can take some milliseconds. */
void nd_kernel_collect_all(struct nd_kernel *kernel, uint64_t now_ms);
