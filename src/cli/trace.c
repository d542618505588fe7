/* `trace`: a line for each reply. */
#include "cli/commands.h"

#include <string.h>

#include "cli/format.h"
#include "cli/period.h"
#include "util/clock.h"

#define RECORDS_SHOWN 4
#define CLIENT_WIDTH 21
#define CLIENT_WIDTH_MAX 60

static enum nd_ctl_style style_of(const char *outcome)
{
    if (strcmp(outcome, "failed") == 0 || strcmp(outcome, "bad_query") == 0)
        return ND_CTL_BAD;
    return strcmp(outcome, "stale") == 0 ? ND_CTL_ODD : ND_CTL_PLAIN;
}

static void print_heading(int client_width)
{
    nd_ctl_print(ND_CTL_BOLD, "%-12s %-*s %-9s %-8s%10s  %s\n", "TIME", client_width, "CLIENT",
                 "OUTCOME", "RCODE", "TOOK", "QUESTION -> ANSWER");
}

/* Most replies have no wait worth a column, so only the parts that count are named. */
static void print_parts(const json_t *reply)
{
    static const struct {
        const char *label, *key;
    } parts[] = {
        { "socket", "socket_ms" },
        { "zone queue", "slot_ms" },
        { "upstream", "upstream_ms" },
    };

    double steps = nd_ctl_number(reply, "steps");
    bool any = steps > 0;
    if (any)
        printf("  (after %.0f search step%s in %s", steps, steps == 1 ? "" : "s",
               nd_ctl_ms(reply, "steps_ms").s);

    for (size_t i = 0; i < ND_LEN(parts); i++) {
        if (nd_ctl_number(reply, parts[i].key) < 1)
            continue;
        printf("%s%s %s", any ? ", " : "  (", parts[i].label, nd_ctl_ms(reply, parts[i].key).s);
        any = true;
    }
    puts(any ? ")" : "");
}

static void print_answer(const json_t *records)
{
    size_t count = json_array_size(records);
    for (size_t i = 0; i < ND_MIN(count, RECORDS_SHOWN); i++)
        printf("%s%s", i ? ", " : " -> ", json_string_value(json_array_get(records, i)) ?: "-");
    if (count > RECORDS_SHOWN)
        fputs(", ...", stdout);
}

/* The client's column grows to fit the pods that have been seen. */
static void print_reply(const json_t *reply, int *client_width)
{
    long long time_ms = nd_ctl_number(reply, "time") * 1000;
    const char *outcome = nd_ctl_string(reply, "outcome");
    struct nd_ctl_client_text client = nd_ctl_client(reply);

    int width = ND_MIN(strlen(client.s), CLIENT_WIDTH_MAX);
    if (width > *client_width && json_is_string(json_object_get(reply, "pod")))
        print_heading(*client_width = width);

    printf("%s.%03lld %-*s ", nd_ctl_clock(time_ms / 1000).s, time_ms % 1000, *client_width,
           client.s);
    nd_ctl_print(style_of(outcome), "%-9s %-8s", outcome, nd_ctl_string(reply, "rcode"));
    nd_ctl_print_wait(reply, "total_ms");
    printf("  %s %s%s", nd_ctl_string(reply, "name"), nd_ctl_string(reply, "type"),
           json_is_true(json_object_get(reply, "tcp")) ? " over TCP" : "");
    print_answer(json_object_get(reply, "answer"));
    print_parts(reply);
}

int nd_ctl_trace(struct nd_ctl_connection *conn, const struct nd_ctl_arguments *args)
{
    if (!args->json && !(args->given & ND_CTL_STEPS))
        json_object_set_new(args->request, "fold", json_true());

    /* The daemon is not told of --for. */
    unsigned for_s = nd_ctl_number(args->request, "for_seconds");
    json_object_del(args->request, "for_seconds");

    json_auto_t *started = nd_ctl_ask(conn);
    if (!started)
        return EXIT_FAILURE;
    int client_width = CLIENT_WIDTH;
    if (!args->json)
        print_heading(client_width);

    conn->endless = true;
    if (for_s) {
        conn->stop_ms = nd_now_ms() + for_s * UINT64_C(1000);
        alarm(for_s + args->timeout_s); /* in case we are stuck in a write that nobody reads */
    }
    for (unsigned long shown = 0; !args->count || shown < args->count;) {
        json_auto_t *line = nd_ctl_receive(conn);
        if (!line)
            return nd_ctl_is_time_to_stop(conn) ? EXIT_SUCCESS : EXIT_FAILURE;

        double lost = nd_ctl_number(line, "lost");
        shown += lost == 0;
        if (args->json)
            continue;
        if (lost > 0)
            nd_ctl_print(ND_CTL_ODD, "... %s lost: they came faster than they were read\n",
                         nd_ctl_count(lost).s);
        else
            print_reply(line, &client_width);
    }
    return EXIT_SUCCESS;
}
