#include "cli/period.h"

#include "cli/format.h"

static const struct {
    const char *label, *key;
} parts[] = {
    { "whole query", "query" },
    { "  in the socket", "socket_wait" },
    { "  in a zone's queue", "slot_wait" },
    { "  upstream", "upstream" },
    { "event loop lag", "loop_lag" },
};

_Static_assert(ND_CTL_PERIOD_LINES == 4 + ND_LEN(parts), "top leaves room for these");

void nd_ctl_print_wait(const json_t *object, const char *key)
{
    double ms = nd_ctl_number(object, key);
    enum nd_ctl_style style = ms >= 250 ? ND_CTL_BAD : ms >= 50 ? ND_CTL_ODD : ND_CTL_PLAIN;
    nd_ctl_print(style, "%10s", nd_ctl_ms(object, key).s);
}

/* A low rate keeps two significant digits, so that a rare event is not rounded down to 0. */
static void print_rate(enum nd_ctl_style style_if_any, double rate, const char *what)
{
    enum nd_ctl_style style = rate > 0 ? style_if_any : ND_CTL_PLAIN;
    if (rate > 0 && rate < 10)
        nd_ctl_print(style, "  %.2g %s", rate, what);
    else
        nd_ctl_print(style, "  %s %s", nd_ctl_count(rate).s, what);
}

static void print_hit_shares(const json_t *rates, double queries)
{
    double kernel_hits = nd_ctl_number(rates, "kernel_hits");
    printf(" (%.1f%% hits", 100 * nd_ctl_number(rates, "hits") / queries);
    if (kernel_hits > 0)
        printf(", %.0f%% in kernel", 100 * kernel_hits / queries);
    putchar(')');
}

static void print_rates(const json_t *rates)
{
    double queries = nd_ctl_number(rates, "queries");
    double turned_away = nd_ctl_number(rates, "overload_refusals") +
                         nd_ctl_number(rates, "client_refusals") +
                         nd_ctl_number(rates, "access_refusals");

    fputs("Load/s:   ", stdout);
    print_rate(ND_CTL_BOLD, queries, "queries");
    if (queries > 0)
        print_hit_shares(rates, queries);
    print_rate(ND_CTL_PLAIN, nd_ctl_number(rates, "misses"), "misses");
    print_rate(ND_CTL_PLAIN, nd_ctl_number(rates, "refreshes"), "refreshes");

    fputs("\nTrouble/s:", stdout);
    print_rate(ND_CTL_BAD, nd_ctl_number(rates, "failed_answers"), "failed");
    print_rate(ND_CTL_ODD, nd_ctl_number(rates, "stale_answers"), "stale");
    print_rate(ND_CTL_BAD, turned_away, "turned away");
    print_rate(ND_CTL_BAD, nd_ctl_number(rates, "socket_drops"), "dropped");
    print_rate(ND_CTL_ODD, nd_ctl_number(rates, "upstream_resends"), "re-sent");
    putchar('\n');
}

void nd_ctl_print_period(const json_t *period)
{
    print_rates(json_object_get(period, "per_second"));

    nd_ctl_print(ND_CTL_BOLD, "\n%-20s%10s%10s%10s\n", "WHERE THE TIME GOES", "COUNT", "~MEDIAN",
                 "~P99");
    for (size_t i = 0; i < ND_LEN(parts); i++) {
        const json_t *part = json_object_get(json_object_get(period, "latency_ms"), parts[i].key);
        printf("%-20s%10s", parts[i].label, nd_ctl_count(nd_ctl_number(part, "count")).s);
        nd_ctl_print_wait(part, "p50");
        nd_ctl_print_wait(part, "p99");
        putchar('\n');
    }
}
