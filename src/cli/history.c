/* The `history` command. It prints a line for each row of the history, then each client's share of
 * the replies, and then a line for each set of replies that the history had to drop. */
#include "cli/commands.h"

#include <string.h>

#include "cli/format.h"
#include "cli/terminal.h"

#define CLIENTS_SHOWN 10

/* The sums of the rows that have been printed so far. Denials that may be steps of a search walk
 * are counted apart, or a busy pod with healthy lookups would look like the cause of an NXDOMAIN
 * storm. */
struct totals {
    json_t *by_client; /* an object with "replies" and "steps", for each pod or other address */
    double replies, steps;
    struct nd_ctl_text day; /* the date of the last row */
};

static void add_to_totals(struct totals *totals, const json_t *row)
{
    const char *client = nd_ctl_string(row, nd_ctl_has(row, "pod") ? "pod" : "client");
    if (!json_object_get(totals->by_client, client))
        json_object_set_new(totals->by_client, client, json_object());

    json_t *sums = json_object_get(totals->by_client, client);
    bool is_step = json_is_true(json_object_get(row, "may_be_step"));
    const char *key = is_step ? "steps" : "replies";
    double count = nd_ctl_number(row, "count");
    json_object_set_new(sums, key, json_real(nd_ctl_number(sums, key) + count));
    *(is_step ? &totals->steps : &totals->replies) += count;
}

static void print_outcome(const json_t *row)
{
    bool has_records = nd_ctl_print_answer(row, SIZE_MAX) > 0;
    if (!nd_ctl_equals(row, "rcode", "NOERROR"))
        nd_ctl_print(nd_ctl_equals(row, "rcode", "NXDOMAIN") ? ND_CTL_PLAIN : ND_CTL_BAD, "%s%s",
                     has_records ? ", " : "", nd_ctl_string(row, "rcode"));
    else if (!has_records)
        printf("no such record");
}

static void print_sources(const json_t *row)
{
    json_t *sources = json_object_get(row, "from"), *count;
    const char *source, *separator = "  (";
    json_object_foreach (sources, source, count) {
        printf("%s", separator);
        nd_ctl_print(strcmp(source, "stale") == 0 ? ND_CTL_ODD : ND_CTL_PLAIN, "%s", source);
        if (json_object_size(sources) > 1)
            printf(" %s", nd_ctl_count(json_number_value(count)).s);
        separator = ", ";
    }

    /* The kernel cache does not time its replies, so a row that has only those has no time. */
    if (nd_ctl_number(row, "max_ms") > 0)
        printf("; %s %s", nd_ctl_number(row, "count") > 1 ? "at most" : "took",
               nd_ctl_ms(row, "max_ms").s);
    puts(")");
}

static void print_row(void *ctx, const json_t *row)
{
    struct totals *totals = ctx;
    time_t first = nd_ctl_number(row, "first"), last = nd_ctl_number(row, "last");
    if (json_object_size(totals->by_client) == 0)
        nd_ctl_print(ND_CTL_BOLD, "%-8s  %-8s %9s  %s\n", "FIRST", "LAST", "REPLIES",
                     "CLIENT  QUESTION -> ANSWER  (FROM WHERE; HOW LONG)");
    struct nd_ctl_text day = nd_ctl_date(first);
    if (strcmp(day.s, totals->day.s) != 0)
        nd_ctl_print(ND_CTL_FAINT, "%s\n", day.s);
    totals->day = day;

    struct nd_ctl_client_text client = nd_ctl_client(row);
    double count = nd_ctl_number(row, "count");
    add_to_totals(totals, row);

    printf("%s  %s %9s  %s  %s %s -> ", nd_ctl_clock(first).s, nd_ctl_clock(last).s,
           nd_ctl_count(count).s, client.s, nd_ctl_string(row, "name"), nd_ctl_string(row, "type"));
    print_outcome(row);
    print_sources(row);
}

static double share_of(const json_t *sums, const char *key, double total)
{
    return nd_ctl_number(sums, key) / ND_MAX(total, 1);
}

/* A storm of full names in the cluster's domain looks like steps, so either share can rank a client
 * first. */
static const char *busiest_client(const struct totals *totals)
{
    const char *busiest = NULL, *client;
    double most = -1;
    json_t *sums;
    json_object_foreach (totals->by_client, client, sums) {
        double share = ND_MAX(share_of(sums, "replies", totals->replies),
                              share_of(sums, "steps", totals->steps));
        busiest = share > most ? client : busiest;
        most = ND_MAX(most, share);
    }
    return busiest;
}

/* Prints the busiest clients, and removes them from `totals` as it goes. */
static void print_clients(struct totals *totals)
{
    nd_ctl_print(ND_CTL_BOLD, "\n%9s%8s%10s  %s\n", "REPLIES", "SHARE", "+STEPS", "CLIENT");
    const char *client;
    for (int i = 0; i < CLIENTS_SHOWN && (client = busiest_client(totals)); i++) {
        const json_t *sums = json_object_get(totals->by_client, client);
        printf("%9s%7.1f%%%10s  %s\n", nd_ctl_count(nd_ctl_number(sums, "replies")).s,
               100 * share_of(sums, "replies", totals->replies),
               nd_ctl_count(nd_ctl_number(sums, "steps")).s, client);
        json_object_del(totals->by_client, client);
    }
    if (json_object_size(totals->by_client) > 0)
        printf("%29sand %s more\n", "", nd_ctl_count(json_object_size(totals->by_client)).s);
    if (totals->steps)
        puts("+STEPS are NXDOMAIN replies in the cluster's domain. Healthy lookups get those too.");
}

static void print_gap(const json_t *gap)
{
    time_t until = nd_ctl_number(gap, "until");
    nd_ctl_print(ND_CTL_ODD, "Missing up to %s %s: %s replies", nd_ctl_date(until).s,
                 nd_ctl_clock(until).s, nd_ctl_count(nd_ctl_number(gap, "replies")).s);

    if (nd_ctl_equals(gap, "cause", "kernel"))
        puts(" that the kernel gave faster than it could record them.");
    else if (nd_ctl_equals(gap, "cause", "crowding"))
        printf(" to %s, which used the most of history-size.\n",
               nd_ctl_has(gap, "client") ? nd_ctl_client(gap).s : "other clients");
    else
        puts(" that were the oldest when history-size was full.");
}

static void print_summary(const json_t *summary, struct totals *totals)
{
    time_t began = nd_ctl_number(summary, "began");
    bool has_rows = json_object_size(totals->by_client) > 0;
    if (json_object_size(totals->by_client) > 1)
        print_clients(totals);
    printf("%sRecording began at %s %s.\n", has_rows ? "\n" : "Nothing matches. ",
           nd_ctl_date(began).s, nd_ctl_clock(began).s);

    const json_t *gap;
    size_t i;
    json_array_foreach (json_object_get(summary, "gaps"), i, gap)
        print_gap(gap);
}

int nd_ctl_history(struct nd_ctl_connection *conn, const struct nd_ctl_arguments *args)
{
    json_auto_t *by_client = json_object();
    struct totals totals = { .by_client = by_client };

    json_auto_t *summary = nd_ctl_ask_for_listing(conn, print_row, &totals);
    if (summary && !args->json)
        print_summary(summary, &totals);
    return summary ? EXIT_SUCCESS : EXIT_FAILURE;
}
