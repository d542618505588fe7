#include "cli/commands.h"

#include <err.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/format.h"
#include "util/macro.h"

static int run_flush(struct nd_ctl_connection *conn, const struct nd_ctl_arguments *args)
{
    json_auto_t *reply = nd_ctl_ask(conn);
    if (reply && !args->json)
        printf("flushed %s\n", nd_ctl_entries(nd_ctl_number(reply, "flushed")).s);
    if (reply && args->name && strspn(args->name, "*.") > 0)
        warnx("only that exact name was flushed; use --zone for a name and all names below it, or "
              "--all");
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
    if (!nd_ctl_is_true(reply, "ready")) {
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
        .description = "Show where queries spend their time, each zone's queue and each\n"
                       "upstream's health. End with the problems of the last 10 to 15 seconds,\n"
                       "and what to do about each. Exit 0 if all is well, 3 if there are\n"
                       "problems, and 1 if there is no daemon to ask.",
        .run = nd_ctl_status,
    },
    {
        .name = "top",
        .operands = " [NAME]",
        .summary = "watch rates, latency, and the busiest names and clients",
        .description = "Show each second's rates, latencies, and busiest names and clients.\n"
                       "When a client tries a name with each suffix of its search list, the\n"
                       "denied tries count under +STEPS, beside the name at which that search\n"
                       "walk ended. NAME and the filters apply only to the lists of names and\n"
                       "clients. On a terminal, top fills the screen until you press q. In a\n"
                       "pipe, or with --count, it prints one frame after another.",
        .takes = ND_CTL_FILTER | ND_CTL_STEPS | ND_CTL_COUNT,
        .run = nd_ctl_top,
    },
    {
        .name = "trace",
        .operands = " [NAME]",
        .summary = "watch queries as they are answered",
        .description = "Show a line for each reply, with its answer and where its time went.\n"
                       "NAME selects that name and all names below it. A lookup that tries\n"
                       "several search suffixes gets one line, unless you give --steps or\n"
                       "--json. If the output is read too slowly, the daemon drops lines and\n"
                       "says how many, so queries never wait for it.",
        .takes = ND_CTL_FILTER | ND_CTL_STEPS | ND_CTL_COUNT | ND_CTL_FOR,
        .run = nd_ctl_trace,
    },
    {
        .name = "history",
        .operands = " [NAME]",
        .summary = "show who asked for what, and what they were told",
        .description = "Show the replies that the daemon remembers, oldest first, with repeats\n"
                       "folded into one line. NAME selects that name and all names below it.\n"
                       "The output ends with each client's share of the replies, and says\n"
                       "whether the history had to drop any.",
        .takes = ND_CTL_FILTER | ND_CTL_SINCE,
        .run = nd_ctl_history,
    },
    {
        .name = "show",
        .operands = " [NAME | --zone ZONE]",
        .summary = "list cached answers",
        .description = "List the cached answers for one name, for a zone, or for every name, as\n"
                       "zone-file text with the TTL that is left. Comments say whether each\n"
                       "answer is fresh, and when and from which server it was fetched.",
        .takes = ND_CTL_NAME | ND_CTL_ZONE,
        .run = nd_ctl_show,
    },
    {
        .name = "flush",
        .operands = " NAME | --zone ZONE | --all",
        .summary = "drop answers from the cache",
        .description = "Drop the cached answers of every type for one name, for a whole zone,\n"
                       "or for every name. Stale answers are dropped too, so these names will\n"
                       "fail if their upstream is down.",
        .takes = ND_CTL_NAME | ND_CTL_ZONE | ND_CTL_ALL,
        .run = run_flush,
    },
    {
        .name = "block",
        .operands = " NAME",
        .summary = "answer NXDOMAIN for a name and all names below it",
        .description = "Answer NXDOMAIN for NAME, for all names below it, and for aliases that\n"
                       "lead to them. The block acts at once, and survives reloads and\n"
                       "hand-overs. If the daemon has a state-dir, it survives restarts too.",
        .takes = ND_CTL_NAME | ND_CTL_FOR,
        .needs = ND_CTL_NAME,
        .run = nd_ctl_change_override,
    },
    {
        .name = "unblock",
        .operands = " NAME",
        .summary = "undo a block",
        .description = "Lift the block of NAME. A client may remember the NXDOMAIN for 5 s\n"
                       "more.",
        .takes = ND_CTL_NAME,
        .needs = ND_CTL_NAME,
        .run = nd_ctl_change_override,
    },
    {
        .name = "pin",
        .operands = " NAME ADDRESS...",
        .summary = "give a name these addresses and no others",
        .description = "Answer with these addresses for NAME, and for aliases that lead to it.\n"
                       "If you give only IPv4 addresses, the name has no IPv6 address, and the\n"
                       "other way round. A pin wins over a block. It survives reloads and\n"
                       "hand-overs, and restarts too if the daemon has a state-dir.",
        .takes = ND_CTL_NAME | ND_CTL_ADDRESSES | ND_CTL_FOR,
        .needs = ND_CTL_NAME | ND_CTL_ADDRESSES,
        .run = nd_ctl_change_override,
    },
    {
        .name = "unpin",
        .operands = " NAME",
        .summary = "undo a pin",
        .description = "Lift the pin of NAME. A client may remember its addresses for 5 s more.",
        .takes = ND_CTL_NAME,
        .needs = ND_CTL_NAME,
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
        .description = "Print every setting in force as a neardns.conf. A comment says where\n"
                       "each value came from: a default, a flag, a file, resolv.conf or the\n"
                       "kube-dns ConfigMap.",
        .run = nd_ctl_settings,
    },
    {
        .name = "reload",
        .summary = "read the configuration again",
        .description = "Make the daemon read its configuration again. If the configuration has\n"
                       "an error, the daemon keeps its old settings, and the error is printed\n"
                       "here.",
        .run = run_reload,
    },
    {
        .name = "ready",
        .summary = "succeed only if the daemon is serving",
        .description = "Exit 0 if a daemon is serving and is not stopping, and 1 otherwise. Two\n"
                       "containers may share the control socket during a rollout. With --own,\n"
                       "only the daemon in this container counts.",
        .takes = ND_CTL_OWN,
        .run = run_ready,
    },
    {
        .name = "import",
        .operands = " FILE",
        .summary = "translate a Corefile into neardns.conf",
        .description = "Read a Corefile, or a manifest that holds one, and print a neardns.conf\n"
                       "for the DaemonSet. FILE may be - for standard input. No daemon is\n"
                       "needed. If something cannot be carried over, name it on standard error\n"
                       "and exit 1.",
        .takes = ND_CTL_FILE | ND_CTL_HELM,
        .needs = ND_CTL_FILE,
        .run = nd_ctl_import,
    },
    { 0 },
};
