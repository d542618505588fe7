/* All that passes between the resolver and the kernel cache. Without a kernel cache, nothing here
 * does anything. */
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

    /* Told of the kernel's hits by client, as in struct nd_kernel_events. */
    void (*on_hits)(void *ctx, const struct nd_kernel_hits *hits);
    void (*on_hits_lost)(void *ctx, uint32_t count);
    void *ctx;

    struct nd_kernel *kernel; /* or NULL */
    uint64_t lease_ms;        /* when the lease ends, or 0 */
};

/* The two steps that need privileges. If either fails, the daemon says so and serves alone. */
void nd_publisher_load(struct nd_publisher *publisher);
void nd_publisher_attach(struct nd_publisher *publisher);

void nd_publisher_deinit(struct nd_publisher *publisher);

/* Renews or ends the kernel's lease. Call it in every turn of the loop. */
void nd_publisher_review(struct nd_publisher *publisher, bool may_answer, uint64_t now_ms);

/* The entry has changed, and is now servable until that time, or withdrawn for 0. */
void nd_publisher_tell(struct nd_publisher *publisher, struct nd_entry *entry,
                       uint64_t servable_until_ms);

/* The kernel gets an entry only once the daemon has given it to a client that the kernel can see.
 */
void nd_publisher_note_reply(struct nd_publisher *publisher, const struct nd_reply *reply);

/* neardns-node has probed the address that this client asked. Does nothing more once that is known.
 */
void nd_publisher_serve_pods(struct nd_publisher *publisher, const struct nd_client *client,
                             const struct nd_cidr *allowed, size_t count);

/* No client is answered until the daemon has admitted it again. */
void nd_publisher_forget_clients(struct nd_publisher *publisher);

/* Count the kernel's hits, as nd_kernel_collect and nd_kernel_collect_all do. */
void nd_publisher_collect(struct nd_publisher *publisher);
void nd_publisher_collect_all(struct nd_publisher *publisher);

static inline bool nd_publisher_is_echo(const struct nd_publisher *publisher, const uint8_t *msg,
                                        size_t len)
{
    return publisher->kernel && nd_kernel_is_echo(publisher->kernel, msg, len);
}
