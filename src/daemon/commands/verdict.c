/* Finds the problems that `status` reports, and says in plain words what to do about each. One
 * fault shows in many figures, so a problem is reported only if no other problem explains it. */
#include "daemon/commands/commands.h"

#include <inttypes.h>
#include <string.h>

#include "daemon/notices.h"
#include "resolver/policy.h"
#include "resolver/zone.h"
#include "util/clock.h"

#define NOTABLE_SHARE 20 /* a share is notable if it is more than one in this many */
#define FEW_FAILURES 3
#define SOCKET_SLOW_BUCKET 11 /* the first histogram bucket for waits over 16 ms */
#define FEW_SOCKET_WAITS 20
#define FAILING_CLIENTS_NAMED 3

/* Appends a problem, and takes ownership of `text`. Returns the problem, so that the caller can add
 * keys to it. */
static json_t *add(json_t *problems, const char *cause, const char *advice, json_t *text)
{
    json_t *problem = json_pack("{ss so ss}", "cause", cause, "text", text, "advice", advice);
    return json_array_append_new(problems, problem) == 0 ? problem : NULL;
}

static void set(json_t *problem, const char *key, const char *value)
{
    json_object_set_new(problem, key, json_string(value));
}

struct client_text {
    char s[sizeof(struct nd_addr_text) + ND_POD_NAME_MAX + sizeof(" (pod )")];
};

static struct client_text client_text(const struct nd_commands *commands,
                                      const union nd_addr *client)
{
    const char *pod = nd_pod_names_find(&commands->pods, client);
    struct client_text text;
    snprintf(text.s, sizeof(text.s), pod ? "%s (pod %s)" : "%s", nd_addr_host_text(client).s, pod);
    return text;
}

static void set_client(json_t *problem, const struct nd_commands *commands,
                       const union nd_addr *client)
{
    set(problem, "client", nd_addr_host_text(client).s);
    set(problem, "pod", nd_pod_names_find(&commands->pods, client));
}

static void judge_process(json_t *problems, const struct nd_commands *commands,
                          const struct nd_stats *now, const struct nd_monitor_sample *then)
{
    const struct nd_stats *before = &then->report->stats;

    struct nd_histogram waits =
        nd_histogram_since(&now->latency_us.socket_wait, &before->latency_us.socket_wait);
    uint64_t drops = now->socket_drops - before->socket_drops, slow = 0;
    for (size_t i = SOCKET_SLOW_BUCKET; i < ND_HISTOGRAM_BUCKETS; i++)
        slow += waits.counts[i];

    if (then->stall.length_ms)
        add(problems, ND_CONTROL_LOOP_STALLED, ND_CONTROL_LOOP_STALLED_ADVICE,
            json_sprintf("The event loop stood still for %" PRIu64 " ms, %" PRIu64
                         " s ago, and every query waited.",
                         then->stall.length_ms, (nd_now_ms() - then->stall.ended_ms) / 1000));
    else if (drops ||
             (slow >= FEW_SOCKET_WAITS && slow * NOTABLE_SHARE > nd_histogram_count(&waits)))
        add(problems, "socket_queue",
            "Find the busiest client with \"neardnsctl top\", or give the daemon more CPU.",
            json_sprintf("Queries arrive faster than they are read: %" PRIu64 " waited over 16 ms "
                         "in the socket, and the kernel dropped %" PRIu64 ".",
                         slow, drops));

    if (now->settings_refused)
        add(problems, "bad_settings", "Correct the file, and check it with \"neardnsd --check\".",
            json_sprintf("Some settings are not in effect: %s", commands->reload->refusal));
}

static void judge_interception(json_t *problems, const struct nd_node_report *report)
{
    static const char *const logs = "Read the log of neardns-node.";
    static const struct {
        const char *why, *advice;
    } causes[ND_NODE_SERVICES] = {
        [ND_NODE_PAUSED] = { "neardns-node is paused", "Run \"neardns-node resume\"." },
        [ND_NODE_NOT_INTERCEPTING] = { "neardns-node is not intercepting", logs },
        [ND_NODE_SILENT] = { "neardns-node has stopped probing the daemon", logs },
        [ND_NODE_SEES_NO_PODS] = { "neardns-node intercepts, but no pod's query has arrived lately",
                                   "If pods here do resolve names, the network plugin translates "
                                   "the DNS address first, as Cilium does; see "
                                   "kubernetes-platforms.md." },
    };
    if (causes[report->service].why)
        add(problems, "no_pods_served", causes[report->service].advice,
            json_sprintf("No pod is being served: %s.", causes[report->service].why));
}

static void judge_pods(json_t *problems, const struct nd_commands *commands,
                       const struct nd_node_report *report)
{
    char sources[ND_PROBE_SOURCES * (sizeof(struct client_text) + 2)], *at = sources;
    for (size_t i = 0; i < ND_MIN(report->left_count, ND_PROBE_SOURCES); i++)
        at = stpcpy(stpcpy(at, i ? ", " : ""), client_text(commands, &report->left[i]).s);

    if (report->left_count)
        set_client(
            add(problems, "pods_left_to_service",
                "Allow port 53 of the DNS address in their NetworkPolicy, or in the firewall, and "
                "then run \"neardns-node resume\".",
                json_sprintf("Packets between neardns and some pods are dropped, so the cluster's "
                             "DNS answers them instead: %s%s.",
                             sources, report->left_count > ND_PROBE_SOURCES ? " and more" : "")),
            commands, report->left);
}

static const char *server_advice(const struct nd_server *server)
{
    int error = -server->last_error;
    if (error == ND_ETLS_UNTRUSTED || error == ND_ETLS_NAME || error == ND_ETLS_DATE)
        return "Check its certificate against the name after #, tls-ca-file and this host's clock.";
    return "Check that server, and the network and firewall on the way to it.";
}

/* Returns whether an outage or a forwarding loop has held up fetches in this period. A server that
 * was down for the whole period, while another server answered, has not held up any. */
static bool judge_servers(json_t *problems, const struct nd_zone *zone, const char *name,
                          uint64_t since_ms)
{
    bool held_up = nd_zone_health(zone) != ND_SERVER_UP;
    const char *effect =
        held_up ? "Only cached names resolve in that zone." : "Another server is answering.";

    for (size_t i = 0; i < zone->options.server_count; i++) {
        const struct nd_server *server = &zone->servers[i];
        struct nd_addr_text address = nd_addr_text(&server->addr);
        json_t *problem = NULL;

        if (server->health != ND_SERVER_UP) {
            problem =
                add(problems, "upstream_down", server_advice(server),
                    json_sprintf("Upstream %s of zone \"%s\" has been %s for %" PRIu64 " s: %s. %s",
                                 address.s, name, nd_server_is_down(server) ? "down" : "silent",
                                 (nd_now_ms() - server->silent_since_ms) / 1000,
                                 nd_server_error_text(server->last_error).s, effect));
            held_up |= server->silent_since_ms + ND_DOWN_MS >= since_ms;
        } else if (nd_server_loops(server, nd_now_ms())) {
            problem = add(
                problems, "forwarding_loop", "Point that server, or neardns, at a real upstream.",
                json_sprintf("Upstream %s of zone \"%s\" forwards our queries back to us, so it "
                             "resolves only the names that it knows itself.",
                             address.s, name));
            held_up = true;
        }
        set(problem, "upstream", address.s);
    }

    if (!zone->options.server_count)
        add(problems, "no_upstream", "Set an upstream, or add a nameserver to resolv.conf.",
            json_sprintf("Zone \"%s\" has no upstream. %s", name, effect));
    return held_up;
}

/* Reports a full zone, or a client that is over its share. A single client cannot fill a zone, so
 * no client is blamed for a full zone. Returns whether a client is to blame. */
static bool judge_load(json_t *problems, const struct nd_commands *commands,
                       const struct nd_zone *zone, const char *name,
                       const struct nd_zone_stats *before)
{
    const struct nd_zone_stats *now = &zone->stats;
    uint64_t delayed = now->delayed_fetches - before->delayed_fetches;
    uint64_t refused = now->overload_refusals - before->overload_refusals;
    uint64_t throttled = now->client_refusals - before->client_refusals;

    if (delayed || refused) {
        add(problems, "zone_full",
            "Find the clients with the most misses in \"neardnsctl top\". If their load is "
            "legitimate, raise max-pending.",
            json_sprintf("Zone \"%s\" is full: %" PRIu64 " fetches waited for a slot, and %" PRIu64
                         " queries were turned away.",
                         name, delayed, refused + throttled));
        return false;
    }

    if (throttled) {
        const union nd_addr *client = &zone->noisy_client;
        char advice[128];
        snprintf(advice, sizeof(advice), "See what it asks with \"neardnsctl trace --client %s\".",
                 nd_addr_host_text(client).s);
        set_client(
            add(problems, "noisy_client", advice,
                json_sprintf("Client %s has too many misses pending in zone \"%s\", and %" PRIu64
                             " of its queries were turned away. Other clients are served.",
                             client_text(commands, client).s, name, throttled)),
            commands, client);
    }
    return throttled;
}

static void judge_speed(json_t *problems, const struct nd_zone *zone, const char *name,
                        const struct nd_zone_stats *before)
{
    uint64_t fetches = zone->stats.fetches - before->fetches;
    uint64_t slow = zone->stats.slow_fetches - before->slow_fetches;

    if (slow * NOTABLE_SHARE > fetches) {
        struct nd_name_text example = nd_name_text(zone->slow_name.wire);
        set(add(problems, "upstream_slow",
                "Find the slow names with \"neardnsctl trace --slower-than 250\", and check the "
                "upstream server.",
                json_sprintf("Upstream is slow in zone \"%s\": %" PRIu64 " of %" PRIu64
                             " fetches took over 250 ms, the latest for %s",
                             name, slow, ND_MAX(fetches, slow), example.s)),
            "name", example.s);
    }
}

static void judge_errors(json_t *problems, const struct nd_zone *zone, const char *name,
                         const struct nd_zone_stats *before)
{
    uint64_t fetches = zone->stats.fetches - before->fetches;
    uint64_t failed = zone->stats.failed_fetches - before->failed_fetches;

    if (failed >= FEW_FAILURES && failed * NOTABLE_SHARE > fetches) {
        struct nd_name_text example = nd_name_text(zone->failed_name.wire);
        set(add(problems, "upstream_failing", "Ask the upstream for that name with dig.",
                json_sprintf("Upstream gives errors in zone \"%s\": %" PRIu64 " of %" PRIu64
                             " fetches failed, the latest for %s",
                             name, failed, ND_MAX(fetches, failed), example.s)),
            "name", example.s);
    }
}

static void judge_refreshes(json_t *problems, const struct nd_zone *zone, const char *name,
                            const struct nd_zone_stats *before)
{
    uint64_t fetches = zone->stats.fetches - before->fetches;
    uint64_t missed = zone->stats.missed_refreshes - before->missed_refreshes;

    if (missed >= FEW_FAILURES && missed * NOTABLE_SHARE > fetches)
        add(problems, "refreshes_behind",
            "Raise refresh-rate, unless the upstream is losing or delaying queries.",
            json_sprintf("Refreshes cannot keep up in zone \"%s\": %" PRIu64
                         " answers in use expired "
                         "first, so their next queries wait for the upstream.",
                         name, missed));
}

static bool is_named(const json_t *problems, const union nd_addr *client)
{
    json_auto_t *text = json_string(nd_addr_host_text(client).s);
    for (size_t i = 0; i < json_array_size(problems); i++)
        if (json_equal(json_object_get(json_array_get(problems, i), "client"), text))
            return true;
    return false;
}

static void add_failing_client(json_t *problems, const struct nd_commands *commands,
                               const struct nd_failing_client *failing)
{
    struct nd_name_text example = nd_name_text(failing->example);
    char advice[192];
    snprintf(
        advice, sizeof(advice),
        "List the names with \"neardnsctl top --client %s\", and check whether they should exist.",
        nd_addr_host_text(&failing->addr).s);

    const struct nd_failing_counts *counts = &failing->counts;
    const char *kind = !counts->errors     ? "NXDOMAIN (no such name)"
                       : !counts->nxdomain ? "errors"
                                           : "NXDOMAIN or errors";
    json_t *problem =
        add(problems, "failing_client", advice,
            json_sprintf("Most lookups of client %s fail: %" PRIu64 " of its %" PRIu64
                         " replies were %s, for names such as %s",
                         client_text(commands, &failing->addr).s, counts->nxdomain + counts->errors,
                         counts->replies, kind, example.s));
    set_client(problem, commands, &failing->addr);
    set(problem, "name", example.s);
}

/* While a zone has a problem, its errors are not the fault of the clients that get them. */
static void judge_clients(json_t *problems, const struct nd_commands *commands, bool zones_are_well)
{
    struct nd_failing_client worst[FAILING_CLIENTS_NAMED];
    size_t count =
        nd_failing_worst(&commands->failing, nd_now_ms(), zones_are_well, worst, ND_LEN(worst));
    for (size_t i = 0; i < count; i++)
        if (!is_named(problems, &worst[i].addr))
            add_failing_client(problems, commands, &worst[i]);
}

/* Returns the zone's counters in an earlier report, or zeroes if the zone has been added since. */
static struct nd_zone_stats stats_before(const struct nd_report *report, const struct nd_zone *zone)
{
    for (size_t i = 0; i < report->zone_count; i++)
        if (report->zones[i].id == zone->first_id)
            return report->zones[i].stats;
    return (struct nd_zone_stats){ 0 };
}

json_t *nd_verdict(const struct nd_commands *commands, const struct nd_report *now,
                   const struct nd_monitor_sample *then)
{
    nd_publisher_collect_all(commands->monitor->publisher);

    json_t *problems = json_array();
    judge_process(problems, commands, &now->stats, then);
    struct nd_node_report node = nd_node_watch_report(&commands->node, nd_now_ms());
    judge_interception(problems, &node);
    judge_pods(problems, commands, &node);

    size_t before_zones = json_array_size(problems);
    for (size_t i = 0; i < now->zone_count; i++) {
        const struct nd_zone *zone = nd_resolver_zone(commands->resolver, i);
        const char *name = now->zones[i].name;
        struct nd_zone_stats before = stats_before(then->report, zone);
        size_t first = json_array_size(problems);

        /* A stall, a dead server or one client's flood also makes fetches look slow. If one of
         * those has been found, the upstream is not blamed as well. */
        bool explained = judge_servers(problems, zone, name, then->at_ms);
        explained |= judge_load(problems, commands, zone, name, &before);
        if (!explained && !then->stall.length_ms)
            judge_speed(problems, zone, name, &before);
        if (!explained) {
            judge_errors(problems, zone, name, &before);
            judge_refreshes(problems, zone, name, &before);
        }

        for (; first < json_array_size(problems); first++)
            set(json_array_get(problems, first), "zone", name);
    }
    judge_clients(problems, commands, json_array_size(problems) == before_zones);
    return problems;
}
