/* The `status` command. It prints the figures first and the verdict last, so that the verdict is
 * still on the screen when the output ends. */
#include "cli/commands.h"

#include <string.h>

#include "cli/format.h"
#include "cli/overrides.h"
#include "cli/period.h"
#include "control/protocol.h"

#define TEXT_COLUMNS 76

static void print_daemon(const json_t *status)
{
    const json_t *recent = json_object_get(status, "recent"), *listener;
    size_t i;

    nd_ctl_print(ND_CTL_BOLD, "neardnsd %s", nd_ctl_string(status, "version"));
    printf(", pid %.0f, up %s, %s\nListening on", nd_ctl_number(status, "pid"),
           nd_ctl_duration(nd_ctl_number(status, "uptime_seconds")).s,
           nd_ctl_entries(nd_ctl_number(recent, "entries")).s);
    json_array_foreach (json_object_get(status, "listeners"), i, listener)
        if (json_is_string(listener))
            printf("%s %s", i ? "," : "", json_string_value(listener));

    printf("\n\nIn the last %.0f s:\n", nd_ctl_number(recent, "seconds"));
    nd_ctl_print_period(recent);
}

static void print_upstream(const json_t *upstream)
{
    const char *state = nd_ctl_string(upstream, "state");
    enum nd_ctl_style style = strcmp(state, "up") == 0       ? ND_CTL_GOOD
                              : strcmp(state, "silent") == 0 ? ND_CTL_ODD
                                                             : ND_CTL_BAD;
    printf("  %-21s ", nd_ctl_string(upstream, "address"));
    nd_ctl_print(style, "%-7s", state);
    fputs(" rtt", stdout);
    nd_ctl_print_wait(upstream, "rtt_ms");
    if (json_is_string(json_object_get(upstream, "last_error")))
        printf("  %s ago: %s", nd_ctl_duration(nd_ctl_number(upstream, "last_error_seconds_ago")).s,
               nd_ctl_string(upstream, "last_error"));
    putchar('\n');
}

static void print_latency(const json_t *latency)
{
    double count = nd_ctl_number(latency, "count");
    if (count == 0)
        return;
    printf("  recent replies: %s; ~median %s, ~p99 %s\n", nd_ctl_count(count).s,
           nd_ctl_ms(latency, "p50").s, nd_ctl_ms(latency, "p99").s);
}

static void print_zone(const json_t *zone)
{
    double queued = nd_ctl_number(zone, "queued");
    nd_ctl_print(ND_CTL_BOLD, "Zone %s", nd_ctl_string(zone, "name"));
    if (nd_ctl_is_true(zone, "tcp"))
        fputs(nd_ctl_is_true(zone, "tls") ? " (TLS)" : " (TCP)", stdout);
    printf("  fetches: %s active, ", nd_ctl_count(nd_ctl_number(zone, "active")).s);
    nd_ctl_print(queued > 0 ? ND_CTL_BAD : ND_CTL_PLAIN, "%s queued", nd_ctl_count(queued).s);
    printf(", limit %s; queries waiting: %s\n", nd_ctl_count(nd_ctl_number(zone, "max_pending")).s,
           nd_ctl_count(nd_ctl_number(zone, "waiting")).s);
    print_latency(json_object_get(zone, "upstream_ms"));

    const json_t *upstream;
    size_t i;
    json_array_foreach (json_object_get(zone, "upstreams"), i, upstream)
        print_upstream(upstream);
}

/* Wraps the text between words. It never breaks inside quotes, so a quoted command can be
 * copied. */
static void print_paragraph(const char *lead, const char *text)
{
    int column = printf("%s", lead);
    while (*text) {
        const char *close = *text == '"' ? strchr(text + 1, '"') : NULL;
        const char *end = strchrnul(close ? close : text, ' ');
        int len = end - text;
        if (column + len > TEXT_COLUMNS && column > 1)
            column = printf("\n ") - 1;
        column += printf(" %.*s", len, text);
        text = end + (*end != '\0');
    }
    putchar('\n');
}

static void print_problem(const json_t *problem)
{
    nd_ctl_print(ND_CTL_BAD, "PROBLEM: %s\n", nd_ctl_string(problem, "cause"));
    print_paragraph(" ", nd_ctl_string(problem, "text"));
    print_paragraph("  Next:", nd_ctl_string(problem, "advice"));
}

static void print_status(const json_t *status)
{
    const json_t *each;
    size_t i;

    print_daemon(status);
    putchar('\n');
    json_array_foreach (json_object_get(status, "zones"), i, each)
        print_zone(each);
    nd_ctl_print_overrides_briefly(json_object_get(status, "overrides"));

    json_array_foreach (json_object_get(status, "problems"), i, each) {
        putchar('\n');
        print_problem(each);
    }
    if (nd_ctl_is_true(status, "healthy")) {
        nd_ctl_print(ND_CTL_GOOD, "\nHEALTHY:");
        puts(" nothing is queueing, and no upstream is down, slow or failing.");
    }
}

/* Reports a stalled event loop, which is the one problem that the daemon cannot report while it
 * lasts. */
static int report_silence(const struct nd_ctl_arguments *args)
{
    json_auto_t *problem = json_pack(
        "{ss so ss}", "cause", ND_CONTROL_LOOP_STALLED, "text",
        json_sprintf("The daemon has not answered for %u s: its event loop is stalled, and "
                     "queries are waiting too.",
                     args->timeout_s),
        "advice", ND_CONTROL_LOOP_STALLED_ADVICE);

    if (args->json) {
        json_auto_t *status = json_pack("{sb s[O]}", "healthy", false, "problems", problem);
        json_dumpf(status, stdout, ND_CONTROL_JSON);
        putchar('\n');
    } else {
        print_problem(problem);
    }
    return ND_CTL_EXIT_UNHEALTHY;
}

int nd_ctl_status(struct nd_ctl_connection *conn, const struct nd_ctl_arguments *args)
{
    json_auto_t *status = nd_ctl_ask(conn);
    if (!status)
        return conn->timed_out ? report_silence(args) : EXIT_FAILURE;

    if (!args->json)
        print_status(status);
    return nd_ctl_is_true(status, "healthy") ? EXIT_SUCCESS : ND_CTL_EXIT_UNHEALTHY;
}
