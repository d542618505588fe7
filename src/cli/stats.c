/* The `stats` command, which prints the daemon's counters in groups. */
#include "cli/commands.h"

#include "cli/format.h"
#include "cli/terminal.h"

static const struct row {
    const char *heading; /* if set, this row is only a heading */
    const char *label, *name;
    struct nd_ctl_text (*format)(uint64_t value); /* nd_ctl_count if NULL */
    const char *whole, *share; /* the counter that this is a part of, and a label for the % */
    bool rare;                 /* the row is left out while its value is 0 */
} rows[] = {
    { .heading = "Queries" },
    { .label = "received", .name = "queries" },
    { .label = "hits", .name = "hits", .whole = "queries", .share = "hit rate" },
    { .label = "in the kernel",
      .name = "kernel_hits",
      .whole = "hits",
      .share = "of hits",
      .rare = true },
    { .label = "negative", .name = "negative_hits", .whole = "hits", .share = "of hits" },
    { .label = "misses", .name = "misses" },
    { .label = "local answers", .name = "local_answers" },
    { .label = "blocked", .name = "blocked_answers", .rare = true },
    { .label = "pinned", .name = "pinned_answers", .rare = true },
    { .label = "over TCP", .name = "tcp_queries" },
    { .label = "malformed", .name = "bad_queries", .rare = true },
    { .label = "source not allowed", .name = "access_refusals", .rare = true },
    { .label = "dropped by the kernel", .name = "socket_drops", .rare = true },
    { .label = "unread now", .name = "socket_queue_bytes", .format = nd_ctl_bytes, .rare = true },
    { .label = "replies not sent", .name = "unsent_replies", .rare = true },

    { .heading = "Misses" },
    { .label = "waiting now", .name = "waiting_queries" },
    { .label = "shared a fetch", .name = "shared_fetches" },
    { .label = "answered stale", .name = "stale_answers" },
    { .label = "failed", .name = "failed_answers" },
    { .label = "zone was full", .name = "overload_refusals", .rare = true },
    { .label = "client over its share", .name = "client_refusals", .rare = true },

    { .heading = "Cache" },
    { .label = "entries", .name = "entries" },
    { .label = "in the kernel", .name = "kernel_entries", .rare = true },
    { .label = "memory",
      .name = "cache_bytes",
      .format = nd_ctl_bytes,
      .whole = "cache_max_bytes",
      .share = "full" },
    { .label = "memory limit", .name = "cache_max_bytes", .format = nd_ctl_bytes },
    { .label = "evictions", .name = "evictions" },
    { .label = "refreshes", .name = "refreshes" },
    { .label = "refreshes put off", .name = "refreshes_deferred", .rare = true },

    { .heading = "Upstream" },
    { .label = "queries sent", .name = "upstream_queries" },
    { .label = "re-sends", .name = "upstream_resends" },
    { .label = "probes", .name = "upstream_probes", .rare = true },
    { .label = "errors", .name = "upstream_errors" },
    { .label = "fetches pending", .name = "pending_fetches" },

    { .heading = "Daemon" },
    { .label = "uptime", .name = "uptime_seconds", .format = nd_ctl_duration },
    { .label = "TCP clients", .name = "tcp_clients" },
    { .label = "TCP clients evicted", .name = "tcp_evictions", .rare = true },
    { .label = "blocks and pins", .name = "overrides", .rare = true },
    { .label = "reloads", .name = "reloads", .rare = true },
    { .label = "reloads refused", .name = "failed_reloads", .rare = true },
    { .label = "log lines lost", .name = "log_drops", .rare = true },
    { .label = "query log lines lost", .name = "query_log_drops", .rare = true },
};

static void print_row(const struct row *row, const json_t *stats)
{
    const json_t *number = json_object_get(stats, row->name);
    uint64_t value = json_integer_value(number);
    if (!json_is_integer(number) || (row->rare && value == 0))
        return;

    printf("  %-22s%13s", row->label, (row->format ? row->format : nd_ctl_count)(value).s);

    uint64_t whole = row->whole ? json_integer_value(json_object_get(stats, row->whole)) : 0;
    if (whole > 0)
        printf("  %.1f%% %s", 100.0 * (double)value / (double)whole, row->share);
    putchar('\n');
}

int nd_ctl_stats(struct nd_ctl_connection *conn, const struct nd_ctl_arguments *args)
{
    json_auto_t *stats = nd_ctl_ask(conn);
    for (size_t i = 0; stats && !args->json && i < ND_LEN(rows); i++) {
        if (rows[i].heading)
            nd_ctl_print(ND_CTL_BOLD, "%s%s\n", i > 0 ? "\n" : "", rows[i].heading);
        else
            print_row(&rows[i], stats);
    }
    return stats ? EXIT_SUCCESS : EXIT_FAILURE;
}
