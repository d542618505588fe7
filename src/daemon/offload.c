#include "daemon/offload.h"

#include <errno.h>
#include <string.h>

#include "daemon/daemon.h"
#include "util/clock.h"
#include "util/log.h"

static void on_entry_hit(void *ctx, struct nd_entry *entry, uint32_t hits, bool leaving)
{
    struct nd_daemon *daemon = ctx;
    const struct nd_answer *answer = &entry->answer;
    if (leaving)
        nd_cache_touch(daemon->cache, entry, nd_now_ms());
    else
        nd_resolver_note_hits(daemon->resolver, entry, hits, nd_now_ms());

    enum nd_rcode rcode = nd_answer_rcode(answer);
    uint16_t type = nd_get16(answer->body + nd_name_len(answer->body));
    nd_stats_count_replies(&daemon->stats, type, rcode, ND_HEADER_SIZE + answer->len, hits);
    if (rcode != ND_NOERROR || !answer->counts[ND_SECTION_ANSWER])
        daemon->stats.negative_hits += hits;
    if (daemon->top)
        nd_top_count_name(daemon->top, answer->body, hits);
}

static void on_client_hit(void *ctx, const union nd_addr *client, uint32_t hits)
{
    struct nd_daemon *daemon = ctx;
    if (daemon->top)
        nd_top_count_client(daemon->top, client, hits);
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

static void give_up(struct nd_daemon *daemon, int error)
{
    nd_kernel_free(ND_MOVE(daemon->kernel));
    nd_log("serving without the kernel cache: %s", explain(error));
}

void nd_offload_load(struct nd_daemon *daemon)
{
    struct nd_kernel_events events = { daemon, on_entry_hit, on_client_hit };
    int ret = daemon->config->kernel_cache
                  ? nd_kernel_new(daemon->cache, &daemon->stats, &events, &daemon->kernel)
                  : 0;
    if (ret < 0)
        give_up(daemon, ret);
}

void nd_offload_attach(struct nd_daemon *daemon)
{
    int ret = nd_kernel_attach(daemon->kernel);
    if (ret < 0)
        give_up(daemon, ret);
    else if (daemon->kernel)
        nd_log("answering hot names in the kernel, on loopback");
}

/* During a purge, the program still holds entries that the daemon has already hidden. */
void nd_offload_review(struct nd_daemon *daemon)
{
    bool active = daemon->life.serving && daemon->config->kernel_cache &&
                  nd_list_empty(&daemon->traces) && !nd_resolver_is_purging(daemon->resolver);
    nd_kernel_lease(daemon->kernel, active, nd_now_ms());
    nd_kernel_count_clients(daemon->kernel, daemon->top);
}

void nd_offload_reply(struct nd_daemon *daemon, const struct nd_reply *reply)
{
    union nd_addr server;
    if (daemon->kernel && reply->entry && !reply->client->tcp &&
        nd_listen_address_asked(daemon->listener, reply->client, &server))
        nd_kernel_offer(daemon->kernel, reply->entry, &reply->client->addr, &server,
                        reply->client->received_us / 1000);
}
