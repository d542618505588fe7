/* The daemon's interface to the kernel cache, a BPF program that answers frequent queries without
 * waking the daemon. The daemon tells the program which answers it may give, to which clients and
 * for how long. The program passes every other query on to the daemon. */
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

/* Callbacks for the hits that the program has answered. Each hit is reported twice: once under its
 * cache entry, and once under its client. */
struct nd_kernel_events {
    void *ctx;
    /* `leaving` means that the entry is being withdrawn. The cache is then in the middle of a
     * change. */
    void (*entry_hit)(void *ctx, struct nd_entry *entry, uint32_t hits, bool leaving);

    /* These two may also be called while the cache is changing, so they must not touch it. */
    void (*client_hits)(void *ctx, const struct nd_kernel_hits *hits);
    void (*hits_lost)(void *ctx, uint32_t count); /* hits whose client or answer is not known */
};

/* Loads the program. Returns 0, -ENOPKG in a build without the kernel cache, or another negative
 * errno. */
int nd_kernel_new(struct nd_stats *stats, const struct nd_kernel_events *events,
                  struct nd_kernel **out);

/* Attaches the program to loopback. No later call needs privileges. Returns 0 or a negative
 * errno. */
int nd_kernel_attach(struct nd_kernel *kernel);

/* Accepts NULL. */
void nd_kernel_free(struct nd_kernel *kernel);

/* Sets the lease: the time after which the program answers nobody. So the program stops by itself
 * if the daemon stalls or dies. A time of 0 stops it at once. */
void nd_kernel_lease(struct nd_kernel *kernel, uint64_t until_ms);

/* Publishing lets the program give an entry's answer until the given time. It does nothing if the
 * entry is already published or does not fit. A published entry must be withdrawn before it is
 * changed, moved or freed. */
void nd_kernel_publish(struct nd_kernel *kernel, struct nd_entry *entry, uint64_t until_ms);
void nd_kernel_withdraw(struct nd_kernel *kernel, struct nd_entry *entry);

/* Call this when the daemon has answered a client over UDP. Returns whether the program may answer
 * that client too. */
bool nd_kernel_admit(struct nd_kernel *kernel, const union nd_addr *client,
                     const union nd_addr *server, uint64_t now_ms);
bool nd_kernel_has_clients(const struct nd_kernel *kernel, uint64_t now_ms);
void nd_kernel_forget_clients(struct nd_kernel *kernel);

/* Call this when neardns-node intercepts one of the daemon's addresses. The program may then answer
 * pods in the `allowed` ranges at that address, until nd_kernel_forget_clients. */
void nd_kernel_serve_pods(struct nd_kernel *kernel, const union nd_addr *server,
                          const struct nd_cidr *allowed, size_t count);

/* Whether a datagram is the daemon's own test of the path back to a client (flows.c). Such a test
 * reaches the daemon's socket if the program did not return it. */
bool nd_kernel_is_echo(const struct nd_kernel *kernel, const uint8_t *msg, size_t len);

/* Reports the hits since the last call, and withdraws idle answers if few slots are free. Call it
 * often. Under heavy load, the reports by client are spread over several calls. */
void nd_kernel_collect(struct nd_kernel *kernel, uint64_t now_ms);

/* Reports every hit so far, by entry and by client. This can take some milliseconds. */
void nd_kernel_collect_all(struct nd_kernel *kernel, uint64_t now_ms);
