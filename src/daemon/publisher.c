#include "daemon/publisher.h"

#include <errno.h>
#include <string.h>

#include "util/clock.h"
#include "util/log.h"

#define LEASE_MS 1000
#define RENEW_MS 50

static void on_entry_hit(void *ctx, struct nd_entry *entry, uint32_t hits, bool leaving)
{
    struct nd_publisher *publisher = ctx;
    const struct nd_answer *answer = &entry->answer;
    if (leaving)
        nd_cache_touch(publisher->cache, entry, nd_now_ms());
    else
        nd_resolver_note_hits(publisher->resolver, entry, hits, nd_now_ms());

    enum nd_rcode rcode = nd_answer_rcode(answer);
    uint16_t type = nd_get16(answer->body + nd_name_len(answer->body));
    nd_stats_count_replies(publisher->stats, type, rcode, ND_HEADER_SIZE + answer->len, hits);
    if (rcode != ND_NOERROR || !answer->counts[ND_SECTION_ANSWER])
        publisher->stats->negative_hits += hits;
}

static void on_client_hits(void *ctx, const struct nd_kernel_hits *hits)
{
    struct nd_publisher *publisher = ctx;
    publisher->on_hits(publisher->ctx, hits);
}

static void on_hits_lost(void *ctx, uint32_t count)
{
    struct nd_publisher *publisher = ctx;
    publisher->on_hits_lost(publisher->ctx, count);
}

static void on_leaving(void *publisher, struct nd_entry *entry)
{
    nd_publisher_tell(publisher, entry, 0);
}

static const char *explain(int error)
{
    switch (-error) {
    case ENOPKG:
        return "this build has none";
    case EPERM:
        return "it needs CAP_BPF, CAP_PERFMON and CAP_NET_ADMIN";
    case ESRCH:
        return "it needs a kernel with BTF";
    case EINVAL:
    case EACCES:
        return "the kernel refused the program; it needs Linux 6.1 or later";
    default:
        return strerror(-error);
    }
}

static void give_up(struct nd_publisher *publisher, int error)
{
    nd_publisher_deinit(publisher);
    nd_log("serving without the kernel cache: %s", explain(error));
}

void nd_publisher_load(struct nd_publisher *publisher)
{
    struct nd_kernel_events events = {
        .ctx = publisher,
        .entry_hit = on_entry_hit,
        .client_hits = on_client_hits,
        .hits_lost = on_hits_lost,
    };
    int ret = nd_kernel_new(publisher->stats, &events, &publisher->kernel);
    if (ret < 0)
        give_up(publisher, ret);
    else
        nd_cache_observe(publisher->cache, on_leaving, publisher);
}

void nd_publisher_attach(struct nd_publisher *publisher)
{
    int ret = publisher->kernel ? nd_kernel_attach(publisher->kernel) : 0;
    if (ret < 0)
        give_up(publisher, ret);
    else if (publisher->kernel)
        nd_log("answering hot names in the kernel, on loopback");
}

void nd_publisher_deinit(struct nd_publisher *publisher)
{
    nd_kernel_free(ND_MOVE(publisher->kernel));
    publisher->lease_ms = 0;
}

/* The lease ends during a purge, because the kernel still holds entries that the resolver no longer
 * serves. */
void nd_publisher_review(struct nd_publisher *publisher, bool may_answer, uint64_t now_ms)
{
    if (!publisher->kernel)
        return;

    uint64_t lease_ms =
        may_answer && !nd_resolver_is_purging(publisher->resolver) ? now_ms + LEASE_MS : 0;
    if (lease_ms < publisher->lease_ms || lease_ms >= publisher->lease_ms + RENEW_MS) {
        publisher->lease_ms = lease_ms;
        nd_kernel_lease(publisher->kernel, lease_ms);
    }
}

/* An entry that is being kept fresh is published again at once. If it waited for its next hit, a
 * query would reach the daemon once in every TTL. */
void nd_publisher_tell(struct nd_publisher *publisher, struct nd_entry *entry,
                       uint64_t servable_until_ms)
{
    if (!publisher->kernel)
        return;
    nd_kernel_withdraw(publisher->kernel, entry);
    if (!servable_until_ms || !nd_timer_is_set(&entry->refresh))
        return;

    uint64_t now_ms = nd_now_ms();
    if (now_ms < servable_until_ms && nd_kernel_has_clients(publisher->kernel, now_ms))
        nd_kernel_publish(publisher->kernel, entry, servable_until_ms);
}

/* Admitting a client involves a test of the route back to it, so the lease must have enough time
 * left for that test. */
void nd_publisher_note_reply(struct nd_publisher *publisher, const struct nd_reply *reply)
{
    const struct nd_client *client = reply->client;
    uint64_t now_ms = client->received_us / 1000;
    union nd_addr server;

    if (now_ms + LEASE_MS / 10 < publisher->lease_ms && now_ms < reply->servable_until_ms &&
        !client->tcp && nd_listen_address_asked(publisher->listener, client, &server) &&
        nd_kernel_admit(publisher->kernel, &client->addr, &server, now_ms))
        nd_kernel_publish(publisher->kernel, reply->entry, reply->servable_until_ms);
}

void nd_publisher_serve_pods(struct nd_publisher *publisher, const struct nd_client *client,
                             const struct nd_cidr *allowed, size_t count)
{
    union nd_addr server;
    if (publisher->kernel && nd_listen_address_asked(publisher->listener, client, &server))
        nd_kernel_serve_pods(publisher->kernel, &server, allowed, count);
}

void nd_publisher_forget_clients(struct nd_publisher *publisher)
{
    if (publisher->kernel)
        nd_kernel_forget_clients(publisher->kernel);
}

void nd_publisher_collect(struct nd_publisher *publisher)
{
    if (publisher->kernel)
        nd_kernel_collect(publisher->kernel, nd_now_ms());
}

void nd_publisher_collect_all(struct nd_publisher *publisher)
{
    if (publisher->kernel)
        nd_kernel_collect_all(publisher->kernel, nd_now_ms());
}
