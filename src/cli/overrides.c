#include "cli/overrides.h"

#include <err.h>

#include "cli/commands.h"
#include "cli/format.h"
#include "cli/terminal.h"
#include "util/macro.h"

#define BRIEF_ROWS 5

static bool is_block(const json_t *override)
{
    return nd_ctl_equals(override, "kind", "block");
}

/* Prints "blocked a.example. and all below it", or "pinned a.example. to 192.0.2.1". */
static void print_effect(const json_t *override)
{
    printf(is_block(override) ? "blocked %s and all below it" : "pinned %s",
           nd_ctl_string(override, "name"));

    const json_t *address;
    size_t i;
    json_array_foreach (json_object_get(override, "addresses"), i, address)
        printf("%s %s", i ? "," : " to", json_string_value(address) ?: "-");
}

static bool has_end(const json_t *override)
{
    return json_is_number(json_object_get(override, "seconds_left"));
}

static struct nd_ctl_text time_left(const json_t *override)
{
    return nd_ctl_duration(nd_ctl_number(override, "seconds_left"));
}

static void print_row(const json_t *override)
{
    double age_s = time(NULL) - nd_ctl_number(override, "set_at");
    print_effect(override);
    printf(" (set %s ago, ", nd_ctl_duration(ND_MAX(age_s, 0)).s);
    if (has_end(override))
        printf("%s left)\n", time_left(override).s);
    else
        puts("no end)");
}

static void print_set(const json_t *override)
{
    print_effect(override);
    if (has_end(override))
        printf(", for %s\n", time_left(override).s);
    else
        printf(", until you run \"neardnsctl un%s\"\n", nd_ctl_string(override, "kind"));
}

int nd_ctl_change_override(struct nd_ctl_connection *conn, const struct nd_ctl_arguments *args)
{
    json_auto_t *reply = nd_ctl_ask(conn);
    if (!reply || args->json)
        return reply ? EXIT_SUCCESS : EXIT_FAILURE;

    const json_t *set = json_object_get(reply, "set"), *lifted = json_object_get(reply, "lifted");
    if (set)
        print_set(set);
    else
        printf("%s %s\n", is_block(lifted) ? "unblocked" : "unpinned",
               nd_ctl_string(lifted, "name"));
    fflush(stdout);

    const json_t *note;
    size_t i;
    json_array_foreach (json_object_get(reply, "notes"), i, note)
        warnx("%s", json_string_value(note) ?: "-");
    if (set && !nd_ctl_is_true(reply, "saved"))
        warnx("a restart will undo this, because the daemon has no state-dir to save it in");
    return EXIT_SUCCESS;
}

int nd_ctl_overrides(struct nd_ctl_connection *conn, const struct nd_ctl_arguments *args)
{
    json_auto_t *reply = nd_ctl_ask(conn);
    if (!reply || args->json)
        return reply ? EXIT_SUCCESS : EXIT_FAILURE;

    const json_t *list = json_object_get(reply, "overrides"), *override;
    size_t i;
    json_array_foreach (list, i, override)
        print_row(override);
    fflush(stdout);

    if (json_array_size(list) == 0)
        puts("no name is blocked or pinned");
    else if (!nd_ctl_is_true(reply, "saved"))
        warnx(
            "a restart will undo these, because the daemon has no state-dir or cannot write to it");
    return EXIT_SUCCESS;
}

void nd_ctl_print_overrides_briefly(const json_t *list)
{
    size_t count = json_array_size(list);
    if (count)
        nd_ctl_print(ND_CTL_ODD, "\nOverrides in force:\n");
    for (size_t i = 0; i < ND_MIN(count, BRIEF_ROWS); i++) {
        fputs("  ", stdout);
        print_row(json_array_get(list, i));
    }
    if (count > BRIEF_ROWS)
        printf("  and %zu more; \"neardnsctl overrides\" lists them all\n", count - BRIEF_ROWS);
}
