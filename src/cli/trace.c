/* The `trace` command, which prints a line for each reply as the daemon sends it. */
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

/* Prints where the time went. Most replies hardly wait, so the waits have no columns of their own,
 * and only those of 1 ms or more are printed. */
static void print_waits(const json_t *reply)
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

/* The column for the client widens to fit the longest pod name so far, and the heading is then
 * printed again. */
static void print_reply(const json_t *reply, int *client_width)
{
    long long time_ms = nd_ctl_number(reply, "time") * 1000;
    const char *outcome = nd_ctl_string(reply, "outcome");
    struct nd_ctl_client_text client = nd_ctl_client(reply);

    int width = ND_MIN(strlen(client.s), CLIENT_WIDTH_MAX);
    if (width > *client_width && nd_ctl_has(reply, "pod"))
        print_heading(*client_width = width);

    printf("%s.%03lld %-*s ", nd_ctl_clock(time_ms / 1000).s, time_ms % 1000, *client_width,
           client.s);
    nd_ctl_print(style_of(outcome), "%-9s %-8s", outcome, nd_ctl_string(reply, "rcode"));
    nd_ctl_print_wait(reply, "total_ms");
    printf("  %s %s%s", nd_ctl_string(reply, "name"), nd_ctl_string(reply, "type"),
           nd_ctl_is_true(reply, "tcp") ? " over TCP" : "");
    if (json_array_size(json_object_get(reply, "answer")) > 0)
        fputs(" -> ", stdout);
    nd_ctl_print_answer(reply, RECORDS_SHOWN);
    print_waits(reply);
}

int nd_ctl_trace(struct nd_ctl_connection *conn, const struct nd_ctl_arguments *args)
{
    if (!args->json && !(args->given & ND_CTL_STEPS))
        json_object_set_new(args->request, "fold", json_true());

    /* This process enforces --for itself. The daemon would refuse the key in a trace request. */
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
        alarm(for_s + args->timeout_s); /* ends us even if a write to stdout blocks */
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
            nd_ctl_print(ND_CTL_ODD, "... %s lost: replies came faster than this output was read\n",
                         nd_ctl_count(lost).s);
        else
            print_reply(line, &client_width);
    }
    return EXIT_SUCCESS;
}
