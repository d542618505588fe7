/* The `top` command. It shows a frame each second: on the whole screen of a terminal, or else one
 * frame after another. */
#include "cli/commands.h"

#include <limits.h>
#include <poll.h>
#include <time.h>

#include "cli/format.h"
#include "cli/period.h"

enum {
    FRAME_S = 1,
    SILENCE_S = 3,
    REDRAW_MS = 500,

    /* The lines that are not rows: the title, the period's figures, two headings with a blank line
     * before each, and the line that the cursor is on. */
    FIXED_LINES = 1 + ND_CTL_PERIOD_LINES + 4 + 1,
};

static void print_count(const json_t *row, const char *key, int width, enum nd_ctl_style style)
{
    double count = nd_ctl_number(row, key);
    nd_ctl_print(count > 0 ? style : ND_CTL_PLAIN, " %*s", width - 1, nd_ctl_count(count).s);
}

/* The name or the client comes last, as it may be long. */
static void print_ranking(const json_t *rows, const char *heading, int most, double all_queries)
{
    nd_ctl_print(ND_CTL_BOLD, "\n%8s%7s%7s%7s%9s%7s%10s  %s\n", "QUERIES", "+STEPS", "SHARE",
                 "MISSES", "NXDOMAIN", "ERRORS", "SLOWEST", heading);

    const json_t *row;
    for (int i = 0; i < most && (row = json_array_get(rows, i)); i++) {
        double replies = nd_ctl_number(row, "queries") + nd_ctl_number(row, "steps");
        print_count(row, "queries", 8, ND_CTL_PLAIN);
        print_count(row, "steps", 7, ND_CTL_PLAIN);
        printf("%6.1f%%", 100 * replies / ND_MAX(all_queries, 1));
        print_count(row, "misses", 7, ND_CTL_PLAIN);
        print_count(row, "nxdomain", 9, ND_CTL_ODD);
        print_count(row, "errors", 7, ND_CTL_BAD);
        nd_ctl_print_wait(row, "max_ms");
        printf("  %s\n",
               json_object_get(row, "name") ? nd_ctl_string(row, "name") : nd_ctl_client(row).s);
    }
}

/* Prints no newline, so that the caller can add to the line. */
static void print_title(const json_t *frame, time_t arrived_at)
{
    nd_ctl_print(ND_CTL_BOLD, "neardns top");
    printf("  %s  %s", nd_ctl_clock(arrived_at).s,
           nd_ctl_entries(nd_ctl_number(frame, "entries")).s);
}

static void print_body(const json_t *frame, const struct nd_ctl_arguments *args, int lines)
{
    const json_t *folded = json_object_get(frame, "folded");
    const json_t *rankings = folded && !(args->given & ND_CTL_STEPS) ? folded : frame;
    const json_t *names = json_object_get(rankings, "names");
    const json_t *clients = json_object_get(rankings, "clients");
    const json_t *replies = json_object_get(json_object_get(frame, "latency_ms"), "query");

    /* The clients get a third of the rows, or more if the names do not need the rest. */
    int room = ND_MAX(lines - FIXED_LINES, 2);
    int client_rows = ND_MAX((room + 2) / 3, room - (int)json_array_size(names));
    client_rows = ND_MIN(client_rows, (int)json_array_size(clients));

    nd_ctl_print_period(frame);
    print_ranking(names, "NAME", room - client_rows, nd_ctl_number(replies, "count"));
    print_ranking(clients, "CLIENT", client_rows, nd_ctl_number(replies, "count"));
}

static void draw(const json_t *frame, const struct nd_ctl_arguments *args, time_t arrived_at)
{
    int lines = nd_ctl_screen_clear();
    long silent_s = time(NULL) - arrived_at;

    print_title(frame, arrived_at);
    if (silent_s >= SILENCE_S)
        nd_ctl_print(ND_CTL_BAD, "  no data for %ld s: the daemon's loop is stalled\n", silent_s);
    else
        nd_ctl_print(ND_CTL_FAINT, "  (q quits)\n");
    print_body(frame, args, lines);
    fflush(stdout);
}

static int run_on_screen(struct nd_ctl_connection *conn)
{
    json_auto_t *frame = nd_ctl_ask(conn);
    if (!frame)
        return EXIT_FAILURE;

    struct pollfd daemon_and_keys[] = { { conn->fd, POLLIN, 0 }, { STDIN_FILENO, POLLIN, 0 } };
    struct pollfd *daemon = &daemon_and_keys[0], *keys = &daemon_and_keys[1];
    time_t arrived_at = time(NULL);
    conn->endless = true;
    nd_ctl_screen_enter();

    for (char key = 0; frame && key != 'q';) {
        draw(frame, conn->args, arrived_at);
        if (poll(daemon_and_keys, 2, nd_ctl_has_line(conn) ? 0 : REDRAW_MS) < 0)
            continue;

        if (keys->revents && read(keys->fd, &key, 1) <= 0)
            keys->fd = -1;
        if (daemon->revents || nd_ctl_has_line(conn)) {
            /* Leave the alternate screen first, or the message about the hang-up would vanish with
             * it. */
            if (daemon->revents & POLLHUP)
                nd_ctl_screen_leave();
            do {
                json_decref(frame);
                frame = nd_ctl_receive(conn);
            } while (frame && daemon->revents & POLLHUP);
            arrived_at = time(NULL);
        }
    }
    nd_ctl_screen_leave();
    return frame ? EXIT_SUCCESS : EXIT_FAILURE;
}

int nd_ctl_top(struct nd_ctl_connection *conn, const struct nd_ctl_arguments *args)
{
    conn->pace_s = FRAME_S;
    if (!args->json && !args->count && nd_ctl_is_terminal())
        return run_on_screen(conn);

    for (unsigned long shown = 0; !args->count || shown < args->count; shown++) {
        json_auto_t *frame = shown ? nd_ctl_receive(conn) : nd_ctl_ask(conn);
        if (!frame)
            return EXIT_FAILURE;
        if (args->json)
            continue;

        if (shown)
            putchar('\n');
        print_title(frame, time(NULL));
        putchar('\n');
        print_body(frame, args, INT_MAX);
    }
    return EXIT_SUCCESS;
}
