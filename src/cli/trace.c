/* `trace`: a line for each reply. */
#include "cli/commands.h"

#include <string.h>

#include "cli/format.h"
#include "cli/period.h"

static enum nd_ctl_style style_of(const char *outcome)
{
    if (strcmp(outcome, "failed") == 0 || strcmp(outcome, "bad_query") == 0)
        return ND_CTL_BAD;
    return strcmp(outcome, "stale") == 0 ? ND_CTL_ODD : ND_CTL_PLAIN;
}

static void print_heading(void)
{
    nd_ctl_print(ND_CTL_BOLD, "%-12s %-21s %-9s %-8s%10s  %s\n", "TIME", "CLIENT", "OUTCOME",
                 "RCODE", "TOOK", "QUESTION");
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

    bool any = false;
    for (size_t i = 0; i < ND_LEN(parts); i++) {
        if (nd_ctl_number(reply, parts[i].key) < 1)
            continue;
        printf("%s%s %s", any ? ", " : "  (", parts[i].label, nd_ctl_ms(reply, parts[i].key).s);
        any = true;
    }
    puts(any ? ")" : "");
}

static void print_reply(const json_t *reply)
{
    long long time_ms = nd_ctl_number(reply, "time") * 1000;
    const char *outcome = nd_ctl_string(reply, "outcome");

    printf("%s.%03lld %-21s ", nd_ctl_clock(time_ms / 1000).s, time_ms % 1000,
           nd_ctl_string(reply, "client"));
    nd_ctl_print(style_of(outcome), "%-9s %-8s", outcome, nd_ctl_string(reply, "rcode"));
    nd_ctl_print_wait(reply, "total_ms");
    printf("  %s %s%s", nd_ctl_string(reply, "name"), nd_ctl_string(reply, "type"),
           json_is_true(json_object_get(reply, "tcp")) ? " over TCP" : "");
    print_parts(reply);
}

int nd_ctl_trace(struct nd_ctl_connection *conn, const struct nd_ctl_arguments *args)
{
    json_auto_t *started = nd_ctl_ask(conn);
    if (!started)
        return EXIT_FAILURE;
    if (!args->json)
        print_heading();

    conn->endless = true;
    for (unsigned long shown = 0; !args->count || shown < args->count;) {
        json_auto_t *line = nd_ctl_receive(conn);
        if (!line)
            return EXIT_FAILURE;

        double lost = nd_ctl_number(line, "lost");
        shown += lost == 0;
        if (args->json)
            continue;
        if (lost > 0)
            nd_ctl_print(ND_CTL_ODD, "... %s lost: they came faster than they were read\n",
                         nd_ctl_count(lost).s);
        else
            print_reply(line);
    }
    return EXIT_SUCCESS;
}
