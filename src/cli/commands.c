#include "cli/commands.h"

#include <err.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/format.h"
#include "cli/overrides.h"
#include "util/macro.h"

static int run_flush(struct nd_ctl_connection *conn, const struct nd_ctl_arguments *args)
{
    json_auto_t *reply = nd_ctl_ask(conn);
    if (reply && !args->json)
        printf("flushed %s\n", nd_ctl_entries(nd_ctl_number(reply, "flushed")).s);
    if (reply && args->name && strspn(args->name, "*.") > 0)
        warnx("that is one name only; --zone takes all below a name, and --all everything");
    return reply ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run_reload(struct nd_ctl_connection *conn, const struct nd_ctl_arguments *args)
{
    json_auto_t *reply = nd_ctl_ask(conn);
    if (reply && !args->json)
        puts("reloaded");
    return reply ? EXIT_SUCCESS : EXIT_FAILURE;
}

static bool shares_our_pid_namespace(const json_t *reply)
{
    struct stat ours;
    if (stat("/proc/self/ns/pid", &ours) < 0)
        warn("cannot tell which PID namespace this is");
    else if ((ino_t)json_integer_value(json_object_get(reply, "pid_namespace")) != ours.st_ino)
        warnx("not ready: the daemon that answers is in another PID namespace");
    else
        return true;
    return false;
}

static int run_ready(struct nd_ctl_connection *conn, const struct nd_ctl_arguments *args)
{
    json_auto_t *reply = nd_ctl_ask(conn);
    if (!reply)
        return EXIT_FAILURE;
    if (!json_is_true(json_object_get(reply, "ready"))) {
        warnx("not ready: the daemon is stopping");
        return EXIT_FAILURE;
    }
    if (args->given & ND_CTL_OWN && !shares_our_pid_namespace(reply))
        return EXIT_FAILURE;

    if (!args->json)
        puts("ready");
    return EXIT_SUCCESS;
}

const struct nd_ctl_command nd_ctl_commands[] = {
    {
        .name = "status",
        .summary = "say what is wrong, if anything, and what to do next",
        .description = "Show where the time goes, each zone's queue and each upstream's health,\n"
                       "and then a verdict on the last 10 to 15 seconds. Exit 0 if all is well,\n"
                       "3 if there are problems, and 1 if there is no daemon to ask.",
        .run = nd_ctl_status,
    },
    {
        .name = "top",
        .operands = " [NAME]",
        .summary = "watch rates, latency, and the busiest names and clients",
        .description = "Show each second's rates, latencies, and busiest names and clients. The\n"
                       "steps of a search walk count under +STEPS, beside the name at which it\n"
                       "ended. Filters apply to the names and clients. On a terminal it fills the\n"
                       "screen until you press q. In a pipe, or with --count, one frame follows\n"
                       "another.",
        .takes = ND_CTL_FILTER | ND_CTL_STEPS | ND_CTL_COUNT,
        .run = nd_ctl_top,
    },
    {
        .name = "trace",
        .operands = " [NAME]",
        .summary = "watch queries as they are answered",
        .description =
            "Show a line for each reply, with its answer and where its time went. A\n"
            "search walk has one line. NAME selects that name and all below it. Queries\n"
            "never wait for a slow reader: it loses lines, and is told how many.",
        .takes = ND_CTL_FILTER | ND_CTL_STEPS | ND_CTL_COUNT | ND_CTL_FOR,
        .run = nd_ctl_trace,
    },
    {
        .name = "history",
        .operands = " [NAME]",
        .summary = "show who asked for what, and what they were told",
        .description = "Show the replies that the daemon remembers, oldest first, with repeats\n"
                       "folded into one line. NAME selects that name and all below it. The end\n"
                       "gives each client's share, and says if anything had to be dropped.",
        .takes = ND_CTL_FILTER | ND_CTL_SINCE,
        .run = nd_ctl_history,
    },
    {
        .name = "show",
        .operands = " [NAME | --zone ZONE]",
        .summary = "list cached answers",
        .description = "List the cached answers for one name, a zone, or everything, as zone-file\n"
                       "text with the TTL that is left. A comment gives the state of each.",
        .takes = ND_CTL_NAME | ND_CTL_ZONE,
        .run = nd_ctl_show,
    },
    {
        .name = "flush",
        .operands = " NAME | --zone ZONE | --all",
        .summary = "drop answers from the cache",
        .description = "Drop every type of one name, a whole zone, or everything. Stale answers\n"
                       "go too, so these names fail for as long as their upstream is down.",
        .takes = ND_CTL_NAME | ND_CTL_ZONE | ND_CTL_ALL,
        .run = run_flush,
    },
    {
        .name = "block",
        .operands = " NAME",
        .summary = "deny a name and all below it",
        .description = "Answer NXDOMAIN for NAME, for all names below it, and for aliases that\n"
                       "lead to them. It acts at once, and lasts over reloads and hand-overs.\n"
                       "With state-dir, it lasts over restarts too.",
        .takes = ND_CTL_NAME | ND_CTL_FOR,
        .run = nd_ctl_change_override,
    },
    {
        .name = "unblock",
        .operands = " NAME",
        .summary = "undo a block",
        .description = "Lift the block of NAME. A client may remember the denial for 5 s more.",
        .takes = ND_CTL_NAME,
        .run = nd_ctl_change_override,
    },
    {
        .name = "pin",
        .operands = " NAME ADDRESS...",
        .summary = "give a name these addresses and no others",
        .description = "Answer with these addresses for NAME, and for aliases that lead to it.\n"
                       "Given only IPv4 addresses, it has no IPv6 address, and the other way\n"
                       "round. A pin wins over a block, and lasts as a block does.",
        .takes = ND_CTL_NAME | ND_CTL_ADDRESSES | ND_CTL_FOR,
        .run = nd_ctl_change_override,
    },
    {
        .name = "unpin",
        .operands = " NAME",
        .summary = "undo a pin",
        .description = "Lift the pin of NAME. A client may remember its addresses for 5 s more.",
        .takes = ND_CTL_NAME,
        .run = nd_ctl_change_override,
    },
    {
        .name = "overrides",
        .summary = "list the blocked and pinned names",
        .description = "List each block and pin, with when it was set and how long it has left.",
        .run = nd_ctl_overrides,
    },
    {
        .name = "stats",
        .summary = "show the counters and the hit rate",
        .description = "Show what the daemon has done since it started, and what it holds now.\n"
                       "With --json, every counter is in one flat object, under a stable name.",
        .run = nd_ctl_stats,
    },
    {
        .name = "settings",
        .summary = "print the settings in force",
        .description = "Print every setting as a neardns.conf, with where each value is from: a\n"
                       "default, a flag, a file, resolv.conf or the kube-dns ConfigMap.",
        .run = nd_ctl_settings,
    },
    {
        .name = "reload",
        .summary = "read the configuration again",
        .description = "Make the daemon read its configuration again. If that has an error, the\n"
                       "daemon keeps its settings, and the error is printed here.",
        .run = run_reload,
    },
    {
        .name = "ready",
        .summary = "succeed only if the daemon is serving",
        .description = "Exit 0 if a daemon serves and is not stopping, and 1 if not. In a\n"
                       "container, --own tells its daemon from another that shares the socket.",
        .takes = ND_CTL_OWN,
        .run = run_ready,
    },
    {
        .name = "import",
        .operands = " FILE",
        .summary = "translate a Corefile into neardns.conf",
        .description = "Read a Corefile, or a manifest that holds one, and print a neardns.conf\n"
                       "for the DaemonSet. FILE may be - for standard input. No daemon is needed.\n"
                       "Name what cannot be carried over on standard error, and then exit 1.",
        .takes = ND_CTL_FILE | ND_CTL_HELM,
        .run = nd_ctl_import,
    },
    { 0 },
};
