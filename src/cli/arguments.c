#include "cli/arguments.h"

#include <err.h>
#include <getopt.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>

#include "cli/commands.h"
#include "control/protocol.h"
#include "util/macro.h"

enum {
    DEFAULT_TIMEOUT_S = 5,
    MAX_TIMEOUT_S = 3600,
    MAX_TIME_DAYS = 3650,
    HELP_COLUMN = 21,
};

/* The arguments that choose what a command acts on. At most one of them may be given. */
#define SELECTORS (ND_CTL_NAME | ND_CTL_ZONE | ND_CTL_ALL | ND_CTL_FILE)

/* The type of a flag's value. */
enum kind {
    SWITCH,
    TEXT,
    MILLISECONDS,
    TIME
};

/* clang-format off */
static const struct flag {
    int id;
    unsigned bit; /* its ND_CTL_ bit, or 0 if every command takes the flag */
    enum kind kind;
    const char *key; /* its key in the request, or NULL if the flag is not sent */
    const char *name, *value, *help;
} flags[] = {
    { 'N', ND_CTL_NAME, TEXT, "name", "name", "NAME", "another way to give NAME" },
    { 'z', ND_CTL_ZONE, TEXT, "zone", "zone", "ZONE", "this name and all names below it" },
    { 'a', ND_CTL_ALL, SWITCH, "all", "all", NULL, "every cached answer" },
    { 'S', ND_CTL_SINCE, TIME, "since_seconds", "since", "TIME",
      "only this far back, such as 90s, 10m, 2h or 1d" },
    { 'F', ND_CTL_FOR, TIME, "for_seconds", "for", "TIME",
      "only for this long, such as 90s, 10m, 2h or 1d" },
    { 'f', ND_CTL_CLIENT, TEXT, "client", "client", "ADDRESS",
      "only replies to this address or CIDR range" },
    { 'p', ND_CTL_POD, TEXT, "pod", "pod", "POD",
      "only this [NAMESPACE/]NAME, Deployment or NAMESPACE/" },
    { 'A', ND_CTL_ADDRESS, TEXT, "address", "address", "ADDRESS",
      "only answers that hold this address or one in this range" },
    { 'r', ND_CTL_RCODE, TEXT, "rcode", "rcode", "RCODE",
      "only replies with this code, such as NXDOMAIN" },
    { 's', ND_CTL_SLOWER_THAN, MILLISECONDS, "slower_than_ms", "slower-than", "MS",
      "only replies that took at least this long" },
    { 'w', ND_CTL_STEPS, SWITCH, NULL, "steps", NULL, "show each step of a search walk by itself" },
    { 'n', ND_CTL_COUNT, TEXT, NULL, "count", "N",
      "stop after N frames of top, or N replies of trace" },
    { 'o', ND_CTL_OWN, SWITCH, NULL, "own", NULL,
      "fail unless the daemon is in this PID namespace" },
    { 'H', ND_CTL_HELM, SWITCH, NULL, "helm", NULL,
      "print only what the chart's extraConfig needs" },
    { 'c', 0, TEXT, NULL, "control", "PATH",
      "the daemon's socket (default " ND_CONTROL_DEFAULT_PATH ")" },
    { 'j', 0, SWITCH, NULL, "json", NULL, "print one JSON object a line, for scripts" },
    { 't', 0, TEXT, NULL, "timeout", "SECONDS", "how long to wait for the daemon (default 5)" },
    { 'h', 0, SWITCH, NULL, "help", NULL, "show this help, or a command's" },
    { 'V', 0, SWITCH, NULL, "version", NULL, "show the version" },
};
/* clang-format on */

void nd_ctl_print_help(const struct nd_ctl_command *command)
{
    unsigned takes = command ? command->takes : 0;
    if (command) {
        printf("Usage: neardnsctl [OPTION]... %s%s\n\n%s\n", command->name,
               command->operands ? command->operands : "", command->description);
    } else {
        puts("Usage: neardnsctl [OPTION]... COMMAND\n\n"
             "Inspect and control a running neardnsd. If DNS is slow, start with status.\n\n"
             "Commands:");
        for (command = nd_ctl_commands; command->name; command++)
            printf("  %-*s%s\n", HELP_COLUMN - 2, command->name, command->summary);
    }

    puts("\nOptions:");
    for (const struct flag *flag = flags; flag < flags + ND_LEN(flags); flag++) {
        if (flag->bit & ~takes)
            continue;
        int width = printf("  --%s %s", flag->name, flag->value ? flag->value : "");
        printf("%*s%s\n", HELP_COLUMN - width, "", flag->help);
    }
}

static _Noreturn ND_PRINTF(1) void usage_error(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vwarnx(format, args);
    va_end(args);
    errx(ND_CTL_EXIT_USAGE, "see neardnsctl --help");
}

static long parse_whole(const struct flag *flag, const char *text, long most)
{
    char *end;
    long number = strtol(text, &end, 10);
    if (*end || number < 1 || number > most)
        usage_error("--%s: \"%s\" is not a whole number from 1 to %ld", flag->name, text, most);
    return number;
}

static double parse_ms(const struct flag *flag, const char *text)
{
    char *end;
    double ms = strtod(text, &end);
    if (end == text || *end || !(ms >= 0 && ms <= INT_MAX))
        usage_error("--%s: \"%s\" is not a number of milliseconds", flag->name, text);
    return ms;
}

static long parse_time_s(const struct flag *flag, const char *text)
{
    static const struct {
        const char *name;
        long seconds;
    } units[] = { { "s", 1 }, { "m", 60 }, { "h", 3600 }, { "d", 86400 } };

    char *unit;
    long number = strtol(text, &unit, 10);
    for (size_t i = 0; i < ND_LEN(units); i++)
        if (strcmp(unit, units[i].name) == 0 && number > 0 &&
            number <= MAX_TIME_DAYS * 86400L / units[i].seconds)
            return number * units[i].seconds;
    usage_error("--%s: \"%s\" is not a time from 1s to %dd, such as 90s, 10m or 2h", flag->name,
                text, MAX_TIME_DAYS);
}

/* Returns NULL if the text is not UTF-8. */
static json_t *parse_value(const struct flag *flag, const char *text)
{
    switch (flag->kind) {
    case SWITCH:
        return json_true();
    case MILLISECONDS:
        return json_real(parse_ms(flag, text));
    case TIME:
        return json_integer(parse_time_s(flag, text));
    default:
        return json_string(text);
    }
}

static void discard_request(struct nd_ctl_arguments *args)
{
    json_decref(ND_MOVE(args->request));
}

/* Adds a key to the request, and takes ownership of the value. */
static void put(struct nd_ctl_arguments *args, const char *key, json_t *value)
{
    if (json_object_set_new(args->request, key, value) < 0)
        discard_request(args);
}

static void take_address(struct nd_ctl_arguments *args, const char *word)
{
    if (!(args->given & ND_CTL_ADDRESSES))
        put(args, "addresses", json_array());
    args->given |= ND_CTL_ADDRESSES;
    if (json_array_append_new(json_object_get(args->request, "addresses"), json_string(word)) < 0)
        discard_request(args);
}

static void take_flag(struct nd_ctl_arguments *args, int id, const char *value)
{
    const struct flag *flag = flags;
    while (flag->id != id)
        flag++;

    /* Repeats are refused, because a second --zone that silently replaced the first would flush
     * less than the user asked for. */
    if (args->given & flag->bit)
        usage_error("--%s may be given only once", flag->name);
    args->given |= flag->bit;

    if (flag->key)
        put(args, flag->key, parse_value(flag, value));

    switch (id) {
    case 'N':
        args->name = value;
        break;
    case 'n':
        args->count = parse_whole(flag, value, INT_MAX);
        break;
    case 'c':
        args->path = value;
        break;
    case 't':
        args->timeout_s = parse_whole(flag, value, MAX_TIMEOUT_S);
        break;
    default:
        args->json |= id == 'j';
        args->help |= id == 'h';
        args->version |= id == 'V';
    }
}

static void take_word(struct nd_ctl_arguments *args, const char *word)
{
    if (!args->command) {
        for (args->command = nd_ctl_commands; args->command->name; args->command++)
            if (strcmp(args->command->name, word) == 0)
                return;
        usage_error("unknown command \"%s\"", word);
    } else if (args->command->takes & ~args->given & ND_CTL_NAME) {
        take_flag(args, 'N', word);
    } else if (args->command->takes & ND_CTL_ADDRESSES) {
        take_address(args, word);
    } else if (args->command->takes & ~args->given & ND_CTL_FILE) {
        args->file = word;
        args->given |= ND_CTL_FILE;
    } else {
        usage_error("%s: unexpected argument \"%s\"", args->command->name, word);
    }
}

static void check_against_command(const struct nd_ctl_arguments *args)
{
    const struct nd_ctl_command *command = args->command;
    if (!command)
        usage_error("no command given");

    for (const struct flag *flag = flags; flag < flags + ND_LEN(flags); flag++)
        if (flag->bit & args->given & ~command->takes)
            usage_error("%s does not take --%s", command->name, flag->name);

    /* A command that has --all never acts on everything by default: the user must ask for it. */
    int selectors = __builtin_popcount(args->given & SELECTORS);
    if (selectors > 1 || (selectors == 0 && command->takes & ND_CTL_ALL) ||
        command->needs & ~args->given)
        usage_error("usage: neardnsctl %s%s", command->name, command->operands);
}

struct nd_ctl_arguments nd_ctl_parse_arguments(int argc, char **argv)
{
    struct option options[ND_LEN(flags) + 1] = { 0 };
    for (size_t i = 0; i < ND_LEN(flags); i++)
        options[i] = (struct option){ flags[i].name, flags[i].value != NULL, NULL, flags[i].id };

    struct nd_ctl_arguments args = {
        .path = ND_CONTROL_DEFAULT_PATH,
        .timeout_s = DEFAULT_TIMEOUT_S,
        .request = json_object(),
    };

    /* The "-" makes getopt_long return each operand in its place, as option 1, even if
     * POSIXLY_CORRECT is set. The ":" stops it from printing error messages of its own. */
    for (int at = optind, id; (id = getopt_long(argc, argv, "-:h", options, NULL)) != -1;
         at = optind) {
        if (id == 1)
            take_word(&args, optarg);
        else if (id == ':')
            usage_error("%s needs a value", argv[at]);
        else if (id == '?')
            usage_error("unknown option \"%s\"", argv[at]);
        else
            take_flag(&args, id, optarg);
    }
    for (int i = optind; i < argc; i++)
        take_word(&args, argv[i]);

    if (!args.help && !args.version) {
        check_against_command(&args);
        put(&args, ND_CONTROL_KEY_COMMAND, json_string(args.command->name));
    }
    return args;
}
