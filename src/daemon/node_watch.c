#include "daemon/node_watch.h"

#include "resolver/zone.h"
#include "util/macro.h"

/* Two instances of neardns-node overlap during a rollout. A report that pods are being served is
 * not replaced by a worse report until the serving instance's next probe is overdue. */
#define OVERDUE_MS 400
#define SILENT_MS 3000

/* A pod must not be able to forge the node's report, or to hide its queries from the counters. The
 * host is recognized because it sends to one of its own addresses from that same address. */
static bool is_from_this_host(const struct nd_client *client)
{
    union nd_addr source;
    return !client->remote || (nd_addr_source_for(&client->addr, &source) == 0 &&
                               nd_addr_same_host(&source, &client->addr));
}

bool nd_node_watch_note(struct nd_node_watch *watch, const struct nd_client *client,
                        const uint8_t *msg, size_t len)
{
    struct nd_node_report report;
    if (client->tcp || !nd_probe_read(msg, len, &report) || !is_from_this_host(client))
        return false;

    uint64_t now_ms = client->received_us / 1000;
    if (report.service == ND_NODE_SERVES || watch->report.service != ND_NODE_SERVES ||
        now_ms > watch->reported_ms + OVERDUE_MS)
        *watch = (struct nd_node_watch){ report, now_ms };
    return true;
}

struct nd_node_report nd_node_watch_report(const struct nd_node_watch *watch, uint64_t now_ms)
{
    bool is_silent = watch->reported_ms && now_ms > watch->reported_ms + SILENT_MS;
    return is_silent ? (struct nd_node_report){ .service = ND_NODE_SILENT } : watch->report;
}

/* The probe's name may be answered from the cache, so its own zone may not notice an outage. Every
 * zone with the same first server is therefore checked. */
static uint8_t upstream_flags(const struct nd_resolver *resolver, const struct nd_key *probed)
{
    uint32_t first_server_hash = nd_resolver_zone_for(resolver, probed)->first_server_hash;
    uint8_t flags = 0;
    for (size_t i = 0; i < nd_resolver_zone_count(resolver); i++) {
        const struct nd_zone *zone = nd_resolver_zone(resolver, i);
        if (!zone->options.name.wire[0] && !zone->options.server_count)
            flags |= ND_DAEMON_HAS_NO_UPSTREAM;
        else if (zone->first_server_hash == first_server_hash &&
                 nd_zone_health(zone) != ND_SERVER_UP)
            flags |= ND_DAEMON_HEARS_NO_UPSTREAM;
    }
    return flags;
}

void nd_node_watch_reply(const struct nd_resolver *resolver, bool has_kernel_cache,
                         const struct nd_reply *reply, uint8_t out[static ND_PROBE_REPLY_SIZE])
{
    uint8_t flags = upstream_flags(resolver, &reply->query->key);
    nd_probe_write_reply(reply->query->id, reply->rcode,
                         flags | (has_kernel_cache ? ND_DAEMON_HAS_KERNEL_CACHE : 0), out);
}
