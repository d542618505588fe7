/* The `status` command. It reports the state of each zone and server, and the problems that
 * verdict.c finds. */
#include "daemon/commands/commands.h"

#include "daemon/commands/json.h"
#include "daemon/commands/overrides.h"
#include "daemon/notices.h"
#include "resolver/zone.h"
#include "util/clock.h"

static json_t *describe_server(const struct nd_server *server)
{
    static const char *const states[] = {
        [ND_SERVER_UP] = "up",
        [ND_SERVER_SUSPECT] = "silent",
        [ND_SERVER_DOWN] = "down",
    };
    bool loops = server->health == ND_SERVER_UP && nd_server_loops(server, nd_now_ms());
    json_int_t error_age_s = (nd_now_ms() - server->last_error_ms) / 1000;

    /* clang-format off */
    return json_pack("{ss ss so ss? so}",
        "address", nd_addr_text(&server->addr).s,
        "state", loops ? "looping" : states[server->health],
        "rtt_ms", server->rtt_us ? nd_json_ms(server->rtt_us) : json_null(),
        "last_error", server->last_error ? nd_server_error_text(server->last_error).s : NULL,
        "last_error_seconds_ago", server->last_error ? json_integer(error_age_s) : json_null());
    /* clang-format on */
}

static json_t *describe_zone(const struct nd_zone *zone, const struct nd_zone_report *report,
                             const struct nd_report *then)
{
    struct nd_histogram upstream_us = nd_report_upstream_since(report, then);
    json_t *servers = json_array();
    for (size_t i = 0; i < zone->options.server_count; i++)
        json_array_append_new(servers, describe_server(&zone->servers[i]));

    /* clang-format off */
    return json_pack("{ss sb sb si si si si so so}",
        "name", report->name,
        "tcp", zone->options.tcp,
        "tls", zone->options.tls_names[0][0] != 0,
        "active", (int)report->stats.active_fetches,
        "queued", (int)report->stats.queued_fetches,
        "waiting", (int)report->stats.waiting_queries,
        "max_pending", (int)report->stats.max_pending,
        "upstream_ms", nd_json_latency(&upstream_us),
        "upstreams", servers);
    /* clang-format on */
}

static json_t *describe(struct nd_commands *commands, const struct nd_report *now,
                        const struct nd_monitor_sample *then)
{
    json_t *zones = json_array();
    for (size_t i = 0; i < now->zone_count; i++)
        json_array_append_new(zones, describe_zone(nd_resolver_zone(commands->resolver, i),
                                                   &now->zones[i], then->report));
    json_t *problems = nd_verdict(commands, now, then);

    /* clang-format off */
    return json_pack("{ss si sI so so so so sb so}",
        "version", ND_VERSION,
        "pid", getpid(),
        "uptime_seconds", (json_int_t)now->stats.uptime_seconds,
        "listeners", nd_listen_json(*commands->config),
        "recent", nd_json_period(&now->stats, &then->report->stats, nd_now_ms() - then->at_ms),
        "zones", zones,
        "overrides", nd_json_overrides(commands->resolver),
        "healthy", json_array_size(problems) == 0,
        "problems", problems);
    /* clang-format on */
}

void nd_command_status(void *ctx, struct nd_control_call *call, ND_UNUSED const json_t *request)
{
    struct nd_commands *commands = ctx;
    nd_monitor_check(commands->monitor);

    const struct nd_monitor_sample *then = &commands->monitor->samples[0];
    struct nd_report *now = then->report ? nd_monitor_report(commands->monitor) : NULL;
    nd_control_reply(call, now ? describe(commands, now, then) : NULL);
    nd_report_free(now);
}
