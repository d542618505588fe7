/* Connects the resolver to the kernel cache. It publishes answers to the kernel, withdraws them,
 * renews the lease, and collects the kernel's hits. Without a kernel cache, these functions do
 * nothing. */
#pragma once

#include "kernel/kernel.h"
#include "listen/listen.h"
#include "resolver/resolver.h"

/* Fill in the first group of fields, and zero the rest. */
struct nd_publisher {
    struct nd_cache *cache;
    struct nd_resolver *resolver;
    struct nd_listen *listener;
    struct nd_stats *stats;

    /* These callbacks receive the kernel's hits for each client; see struct nd_kernel_events. */
    void (*on_hits)(void *ctx, const struct nd_kernel_hits *hits);
    void (*on_hits_lost)(void *ctx, uint32_t count);
    void *ctx;

    struct nd_kernel *kernel; /* or NULL */
    uint64_t lease_ms;        /* when the lease ends, or 0 */
};

/* Loading and attaching the kernel program are the two steps that need privileges. If either fails,
 * the daemon logs the reason and serves without the kernel cache. */
void nd_publisher_load(struct nd_publisher *publisher);
void nd_publisher_attach(struct nd_publisher *publisher);

void nd_publisher_deinit(struct nd_publisher *publisher);

/* Renews or ends the kernel's lease. Call it in every turn of the loop. */
void nd_publisher_review(struct nd_publisher *publisher, bool may_answer, uint64_t now_ms);

/* Reports that an entry has changed. It may now be served until `servable_until_ms`, or not at all
 * if that is 0. */
void nd_publisher_tell(struct nd_publisher *publisher, struct nd_entry *entry,
                       uint64_t servable_until_ms);

/* Publishes the reply's entry if the kernel cache can answer this client. An entry first reaches
 * the kernel this way, so the kernel holds only answers that such a client has asked for. */
void nd_publisher_note_reply(struct nd_publisher *publisher, const struct nd_reply *reply);

/* Lets the kernel cache answer pods at the address to which neardns-node sent its probe. `client`
 * is the sender of that probe. Repeated calls for the same address change nothing. */
void nd_publisher_serve_pods(struct nd_publisher *publisher, const struct nd_client *client,
                             const struct nd_cidr *allowed, size_t count);

/* Stops the kernel cache from answering any client until the daemon has admitted that client
 * again. */
void nd_publisher_forget_clients(struct nd_publisher *publisher);

/* These count the kernel's hits; see nd_kernel_collect and nd_kernel_collect_all. */
void nd_publisher_collect(struct nd_publisher *publisher);
void nd_publisher_collect_all(struct nd_publisher *publisher);

static inline bool nd_publisher_is_echo(const struct nd_publisher *publisher, const uint8_t *msg,
                                        size_t len)
{
    return publisher->kernel && nd_kernel_is_echo(publisher->kernel, msg, len);
}
