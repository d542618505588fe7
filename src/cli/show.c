/* The `show` command, which prints cached answers as zone-file text. Every line that is not a
 * record is a comment, so the output is a valid zone file. */
#include "cli/commands.h"

#include <string.h>

#include "cli/format.h"
#include "cli/terminal.h"

static const char *if_set(const json_t *entry, const char *key, const char *text)
{
    return nd_ctl_is_true(entry, key) ? text : "";
}

static void print_state(const json_t *entry)
{
    bool fresh = nd_ctl_equals(entry, "state", "fresh");
    long long ttl_s = nd_ctl_number(entry, "ttl");

    nd_ctl_print(fresh ? ND_CTL_FAINT : ND_CTL_ODD,
                 fresh ? "; %s %s %s%s%s: %s, %s, %s left%s\n"
                       : "; %s %s %s%s%s: %s, %s, ran out %s ago%s\n",
                 nd_ctl_string(entry, "name"), nd_ctl_string(entry, "class"),
                 nd_ctl_string(entry, "type"), if_set(entry, "dnssec_ok", " +DO"),
                 if_set(entry, "checking_disabled", " +CD"), nd_ctl_string(entry, "rcode"),
                 nd_ctl_string(entry, "state"), nd_ctl_duration(llabs(ttl_s)).s,
                 if_set(entry, "in_use", ", in use"));
}

static void print_provenance(const json_t *entry)
{
    const char *server = json_string_value(json_object_get(entry, "upstream"));
    if (!server)
        server = "an unknown server";

    if (nd_ctl_is_true(entry, "derived"))
        nd_ctl_print(ND_CTL_FAINT,
                     "; made from another cached answer, by filter-aaaa or a local alias\n");
    else if (nd_ctl_has(entry, "fetched_at"))
        nd_ctl_print(ND_CTL_FAINT, "; fetched from %s at %s, %s ago\n", server,
                     nd_ctl_clock(nd_ctl_number(entry, "fetched_at")).s,
                     nd_ctl_duration(nd_ctl_number(entry, "fetched_seconds_ago")).s);
    else
        nd_ctl_print(ND_CTL_FAINT, "; fetched from %s at an unknown time\n", server);
}

static void print_remarks(const json_t *entry)
{
    if (nd_ctl_is_true(entry, "joined"))
        nd_ctl_print(ND_CTL_FAINT, "; that server gave an alias, whose target was looked up "
                                   "separately and may be older\n");
    if (nd_ctl_is_true(entry, "ttl_raised"))
        nd_ctl_print(ND_CTL_FAINT, "; min-ttl has made its TTL longer than the server's\n");
    if (nd_ctl_has(entry, "witness"))
        nd_ctl_print(ND_CTL_FAINT, "; stays fresh while its witness %s is denied\n",
                     nd_ctl_string(entry, "witness"));
    if (nd_ctl_has(entry, "failed_seconds_ago"))
        nd_ctl_print(ND_CTL_ODD, "; an attempt to fetch it again failed %s ago\n",
                     nd_ctl_duration(nd_ctl_number(entry, "failed_seconds_ago")).s);
}

/* Says whether clients get this answer, and why. It is printed when the user asks about one
 * name. */
static void print_effect(const json_t *entry)
{
    if (nd_ctl_equals(entry, "state", "expired"))
        puts("; it is too old to be given to clients");
    else if (nd_ctl_equals(entry, "state", "fresh"))
        puts(
            "; clients may get this until its TTL runs out, even if the server has a newer answer");
    else if (json_is_false(json_object_get(entry, "zone_replies")))
        nd_ctl_print(ND_CTL_ODD,
                     "; clients get this old answer because no server of the zone \"%s\" replies\n",
                     nd_ctl_string(entry, "zone"));
    else
        puts("; clients get this old answer only while fetching it again fails or is late");
}

static void print_entry(void *ctx, const json_t *entry)
{
    const bool *in_detail = ctx;
    print_state(entry);
    print_provenance(entry);
    print_remarks(entry);
    if (nd_ctl_has(entry, "override"))
        nd_ctl_print(ND_CTL_ODD, "; a %s changes what clients get; see neardnsctl overrides\n",
                     nd_ctl_string(entry, "override"));
    else if (*in_detail)
        print_effect(entry);

    const json_t *record;
    size_t i;
    json_array_foreach (json_object_get(entry, "records"), i, record)
        if (json_is_string(record))
            puts(json_string_value(record));
    printf("%s\n", if_set(entry, "cut", "; further records are left out\n"));
}

static void print_summary(const json_t *summary)
{
    printf("; %s\n", nd_ctl_entries(nd_ctl_number(summary, "shown")).s);

    const char *answered_by = nd_ctl_string(summary, "answered_by");
    if (strcmp(answered_by, "local") == 0)
        puts("; this name is answered locally, as from a record or a hosts file, and never cached");
    else if (nd_ctl_has(summary, "answered_by"))
        printf("; a %s answers for this name; see neardnsctl overrides\n", answered_by);

    const json_t *name;
    size_t i;
    if (nd_ctl_has(summary, "suggestions"))
        puts("; did you mean one of these cached names?");
    json_array_foreach (json_object_get(summary, "suggestions"), i, name)
        if (json_is_string(name))
            printf(";   %s\n", json_string_value(name));
    fputs(if_set(summary, "suggestions_cut", ";   and others\n"), stdout);
}

int nd_ctl_show(struct nd_ctl_connection *conn, const struct nd_ctl_arguments *args)
{
    bool in_detail = args->name != NULL;
    json_auto_t *summary = nd_ctl_ask_for_listing(conn, print_entry, &in_detail);
    if (summary && !args->json)
        print_summary(summary);
    return summary ? EXIT_SUCCESS : EXIT_FAILURE;
}
