/* The `settings` command. It prints the settings in force as a neardns.conf, with a comment on each
 * line that says where the value came from. */
#include "cli/commands.h"

#include "cli/format.h"
#include "util/macro.h"

#define COMMENT_COLUMN 44

static void print_source(const json_t *line)
{
    const char *given_as = json_string_value(json_object_get(line, "given_as"));
    if (nd_ctl_equals(line, "source", "flag")) {
        printf("--%s", given_as ?: "");
    } else if (nd_ctl_equals(line, "source", "file")) {
        fputs(nd_ctl_string(line, "file"), stdout);
        if (nd_ctl_number(line, "line") > 0)
            printf(":%.0f", nd_ctl_number(line, "line"));
        if (given_as && !nd_ctl_equals(line, "setting", given_as))
            printf(", as %s", given_as);
    } else {
        fputs(nd_ctl_equals(line, "source", "default") ? "default" : "from the enclosing zone",
              stdout);
    }
}

static void print_value(const json_t *line, bool in_section)
{
    int column = printf("%s%s%s %s %s", in_section ? "    " : "",
                        nd_ctl_is_true(line, "implied") ? "#" : "", nd_ctl_string(line, "setting"),
                        nd_ctl_number(line, "index") > 0 ? "+=" : "=", nd_ctl_string(line, "text"));
    printf("%*s # ", ND_MAX(COMMENT_COLUMN - 1 - column, 0), "");
    print_source(line);
    putchar('\n');
}

/* Closes one zone's section and opens the next when the zone changes. Each zone is a JSON string,
 * or NULL for the top level. */
static void print_section_change(const json_t *from, const json_t *to)
{
    if (json_equal(from, to))
        return;
    if (from)
        puts("}");
    if (to)
        printf("\nzone %s {\n", json_string_value(to));
}

static json_t *zone_of(const json_t *line)
{
    json_t *zone = json_object_get(line, "zone_text");
    return json_is_string(zone) ? zone : NULL;
}

int nd_ctl_settings(struct nd_ctl_connection *conn, const struct nd_ctl_arguments *args)
{
    json_auto_t *line = nd_ctl_ask(conn), *previous = NULL;
    if (line && !args->json)
        puts("# The settings in force. A line that starts with # shows a value that is in force "
             "too,\n"
             "# but that the daemon derives, as from resolv.conf. Writing such a value in a file\n"
             "# would stop it from following its source, or from falling back.\n");

    for (; line; line = nd_ctl_receive(conn)) {
        if (!args->json)
            print_section_change(zone_of(previous), zone_of(line));
        if (json_object_get(line, "shown"))
            return EXIT_SUCCESS;
        if (!args->json)
            print_value(line, zone_of(line) != NULL);
        json_decref(previous);
        previous = ND_MOVE(line);
    }
    return EXIT_FAILURE;
}
