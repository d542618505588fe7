/* `history`: a line for each row, then the clients by their share, and what was dropped. */
#include "cli/commands.h"

#include <string.h>

#include "cli/format.h"
#include "cli/terminal.h"

#define CLIENTS_SHOWN 10

struct moment_text {
    char s[40];
};

/* What the lines so far have added up to. */
struct totals {
    json_t *by_client; /* replies, under the client's text */
    double replies;
    struct moment_text day; /* of the last line */
};

static struct moment_text moment(const json_t *object, const char *key, const char *format)
{
    struct moment_text text = { "-" };
    struct tm local;
    time_t when = nd_ctl_number(object, key);
    if (localtime_r(&when, &local))
        strftime(text.s, sizeof(text.s), format, &local);
    return text;
}

/* The caller frees it. */
static json_t *client_text(const json_t *object)
{
    const char *client = nd_ctl_string(object, "client");
    const char *pod = json_string_value(json_object_get(object, "pod"));
    return pod ? json_sprintf("%s %s", client, pod) : json_string(client);
}

static void print_answer(const json_t *row)
{
    const json_t *answer = json_object_get(row, "answer"), *record;
    const char *rcode = nd_ctl_string(row, "rcode");
    bool is_error = strcmp(rcode, "NOERROR") != 0;

    size_t i;
    json_array_foreach (answer, i, record)
        printf("%s%s", i ? ", " : "", json_string_value(record) ?: "-");
    if (json_is_true(json_object_get(row, "cut")))
        printf(", ...");
    if (is_error)
        nd_ctl_print(strcmp(rcode, "NXDOMAIN") == 0 ? ND_CTL_PLAIN : ND_CTL_BAD, "%s%s",
                     i ? ", " : "", rcode);
    else if (i == 0)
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

    /* The kernel answers without a wait, and does not time itself. */
    if (nd_ctl_number(row, "max_ms") > 0)
        printf("; %s %s", nd_ctl_number(row, "count") > 1 ? "at most" : "took",
               nd_ctl_ms(row, "max_ms").s);
    puts(")");
}

static void print_row(const json_t *row, struct totals *totals)
{
    if (totals->replies == 0)
        nd_ctl_print(ND_CTL_BOLD, "%-8s  %-8s %9s  %s\n", "FIRST", "LAST", "REPLIES",
                     "CLIENT  QUESTION -> ANSWER  (FROM WHERE; HOW LONG)");
    struct moment_text day = moment(row, "first", "%F");
    if (strcmp(day.s, totals->day.s) != 0)
        nd_ctl_print(ND_CTL_FAINT, "%s\n", day.s);
    totals->day = day;

    json_auto_t *client_json = client_text(row);
    const char *client = json_string_value(client_json) ?: "-";
    double count = nd_ctl_number(row, "count");
    totals->replies += count;
    json_object_set_new(totals->by_client, client,
                        json_real(nd_ctl_number(totals->by_client, client) + count));

    printf("%s  %s %9s  %s  %s %s -> ", moment(row, "first", "%T").s, moment(row, "last", "%T").s,
           nd_ctl_count(count).s, client, nd_ctl_string(row, "name"), nd_ctl_string(row, "type"));
    print_answer(row);
    print_sources(row);
}

static const char *busiest_client(json_t *by_client)
{
    const char *busiest = NULL, *client;
    json_t *count;
    json_object_foreach (by_client, client, count)
        if (!busiest || json_number_value(count) > nd_ctl_number(by_client, busiest))
            busiest = client;
    return busiest;
}

/* Uses up the totals. */
static void print_clients(struct totals *totals)
{
    nd_ctl_print(ND_CTL_BOLD, "\n%9s%8s  %s\n", "REPLIES", "SHARE", "CLIENT");
    const char *client;
    for (int i = 0; i < CLIENTS_SHOWN && (client = busiest_client(totals->by_client)); i++) {
        double replies = nd_ctl_number(totals->by_client, client);
        printf("%9s%7.1f%%  %s\n", nd_ctl_count(replies).s, 100 * replies / totals->replies,
               client);
        json_object_del(totals->by_client, client);
    }
    if (json_object_size(totals->by_client) > 0)
        printf("%19sand %s more\n", "", nd_ctl_count(json_object_size(totals->by_client)).s);
}

static void print_gap(const json_t *gap)
{
    const char *cause = nd_ctl_string(gap, "cause");
    nd_ctl_print(ND_CTL_ODD, "Missing up to %s: %s replies", moment(gap, "until", "%F %T").s,
                 nd_ctl_count(nd_ctl_number(gap, "replies")).s);

    if (strcmp(cause, "kernel") == 0) {
        puts(" that the kernel gave faster than it could record them.");
    } else if (strcmp(cause, "crowding") == 0) {
        json_auto_t *client = client_text(gap);
        bool is_named = json_is_string(json_object_get(gap, "client"));
        printf(" to %s, which used the most of history-size.\n",
               is_named && client ? json_string_value(client) : "other clients");
    } else {
        puts(" that were the oldest when history-size was full.");
    }
}

static void print_end(const json_t *end, struct totals *totals)
{
    if (json_object_size(totals->by_client) > 1)
        print_clients(totals);
    printf("%sRecording began at %s.\n", totals->replies ? "\n" : "Nothing matches. ",
           moment(end, "began", "%F %T").s);

    const json_t *gap;
    size_t i;
    json_array_foreach (json_object_get(end, "gaps"), i, gap)
        print_gap(gap);
}

int nd_ctl_history(struct nd_ctl_connection *conn, const struct nd_ctl_arguments *args)
{
    json_auto_t *by_client = json_object();
    struct totals totals = { .by_client = by_client };

    json_auto_t *line = nd_ctl_ask(conn);
    while (line && !json_object_get(line, "shown")) {
        if (!args->json)
            print_row(line, &totals);
        json_decref(line);
        line = nd_ctl_receive(conn);
    }

    if (line && !args->json)
        print_end(line, &totals);
    return line ? EXIT_SUCCESS : EXIT_FAILURE;
}
