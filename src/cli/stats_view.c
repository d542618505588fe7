#include "cli/stats_view.h"

#include <inttypes.h>
#include <stdbool.h>

#include "util/macro.h"

struct text {
    char s[32];
};

/* 1,234,567 */
static struct text as_count(uint64_t value)
{
    char digits[24];
    int len = snprintf(digits, sizeof(digits), "%" PRIu64, value);

    struct text text = { 0 };
    char *at = text.s;
    for (int i = 0; i < len; i++) {
        if (i > 0 && (len - i) % 3 == 0)
            *at++ = ',';
        *at++ = digits[i];
    }
    return text;
}

/* 512 B, 1.5 MiB */
static struct text as_bytes(uint64_t bytes)
{
    static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB" };

    double amount = bytes;
    size_t unit = 0;
    for (; amount >= 1024 && unit + 1 < ND_LEN(units); unit++)
        amount /= 1024;

    struct text text;
    snprintf(text.s, sizeof(text.s), "%.*f %s", unit > 0, amount, units[unit]);
    return text;
}

/* The two largest units: 42s, 3m 5s, 2d 7h. */
static struct text as_duration(uint64_t seconds)
{
    uint64_t minutes = seconds / 60, hours = minutes / 60, days = hours / 24;

    struct text text;
    if (days > 0)
        snprintf(text.s, sizeof(text.s), "%" PRIu64 "d %" PRIu64 "h", days, hours % 24);
    else if (hours > 0)
        snprintf(text.s, sizeof(text.s), "%" PRIu64 "h %" PRIu64 "m", hours, minutes % 60);
    else if (minutes > 0)
        snprintf(text.s, sizeof(text.s), "%" PRIu64 "m %" PRIu64 "s", minutes, seconds % 60);
    else
        snprintf(text.s, sizeof(text.s), "%" PRIu64 "s", seconds);
    return text;
}

static const struct row {
    const char *heading; /* on a row of its own */
    const char *label, *name;
    struct text (*format)(uint64_t value); /* as_count if NULL */
    const char *whole, *share;             /* the name that this is a part of, and words for that */
    bool rare;                             /* shown only once it has happened */
} rows[] = {
    { .heading = "Queries" },
    { .label = "received", .name = "queries" },
    { .label = "hits", .name = "hits", .whole = "queries", .share = "hit rate" },
    { .label = "misses", .name = "misses" },
    { .label = "local answers", .name = "local_answers" },
    { .label = "over TCP", .name = "tcp_queries" },
    { .label = "malformed", .name = "bad_queries", .rare = true },
    { .label = "source not allowed", .name = "access_refusals", .rare = true },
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
    { .label = "memory",
      .name = "cache_bytes",
      .format = as_bytes,
      .whole = "cache_max_bytes",
      .share = "full" },
    { .label = "memory limit", .name = "cache_max_bytes", .format = as_bytes },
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
    { .label = "uptime", .name = "uptime_seconds", .format = as_duration },
    { .label = "TCP clients", .name = "tcp_clients" },
    { .label = "TCP clients evicted", .name = "tcp_evictions", .rare = true },
    { .label = "reloads", .name = "reloads", .rare = true },
    { .label = "reloads refused", .name = "failed_reloads", .rare = true },
};

static void print_row(const struct row *row, const json_t *stats)
{
    const json_t *number = json_object_get(stats, row->name);
    uint64_t value = json_integer_value(number);
    if (!json_is_integer(number) || (row->rare && value == 0))
        return;

    printf("  %-22s%13s", row->label, (row->format ? row->format : as_count)(value).s);

    uint64_t whole = row->whole ? json_integer_value(json_object_get(stats, row->whole)) : 0;
    if (whole > 0)
        printf("  %.1f%% %s", 100.0 * (double)value / (double)whole, row->share);
    putchar('\n');
}

void nd_ctl_print_stats(const json_t *stats)
{
    for (size_t i = 0; i < ND_LEN(rows); i++) {
        if (rows[i].heading)
            printf("%s%s\n", i > 0 ? "\n" : "", rows[i].heading);
        else
            print_row(&rows[i], stats);
    }
}
