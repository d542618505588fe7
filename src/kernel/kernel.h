/* The kernel cache: hot answers that a BPF program on loopback gives on the daemon's behalf. It
 * only ever gives the answer that the daemon would, or steps aside. Functions other than
 * nd_kernel_new accept a NULL kernel, and then do nothing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "cache/cache.h"
#include "stats/stats.h"
#include "util/addr.h"

struct nd_kernel;

/* Told of the hits that the program has answered, once by entry and once by client. */
struct nd_kernel_events {
    void *ctx;
    /* If the entry is leaving, the cache is in the middle of a change. */
    void (*entry_hit)(void *ctx, struct nd_entry *entry, uint32_t hits, bool leaving);
    void (*client_hit)(void *ctx, const union nd_addr *client, uint32_t hits);
};

/* Loads the program, and observes the cache. Returns 0, -ENOPKG if this build has no program, or
 * another negative errno. */
int nd_kernel_new(struct nd_cache *cache, struct nd_stats *stats,
                  const struct nd_kernel_events *events, struct nd_kernel **out);

/* The last step that needs privileges. Returns 0 or a negative errno. */
int nd_kernel_attach(struct nd_kernel *kernel);

void nd_kernel_free(struct nd_kernel *kernel);

/* The program answers for a second after each call with `active`, and stops at once without. */
void nd_kernel_lease(struct nd_kernel *kernel, bool active, uint64_t now_ms);

/* Hits are reported by client only while this is on. */
void nd_kernel_count_clients(struct nd_kernel *kernel, bool on);

/* The daemon has answered a hit over UDP, which the program may be able to give next time. */
void nd_kernel_offer(struct nd_kernel *kernel, struct nd_entry *entry, const union nd_addr *client,
                     const union nd_addr *server, uint64_t now_ms);

/* Whether a datagram is our own test of the way back to a client, which the program let pass. */
bool nd_kernel_is_echo(const struct nd_kernel *kernel, const uint8_t *msg, size_t len);

/* An entry is new or has a new expiry. */
void nd_kernel_update(struct nd_kernel *kernel, struct nd_entry *entry, uint64_t now_ms);

/* No client is answered until the daemon has admitted it again. */
void nd_kernel_forget_clients(struct nd_kernel *kernel);

/* Reports the hits since the last call, and makes room if there is little. Call it often. */
void nd_kernel_collect(struct nd_kernel *kernel, uint64_t now_ms);
