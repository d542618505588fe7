/* neardnsctl: reads its arguments, and runs one command on the daemon. */
#include <err.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdbool.h>

#include "cli/commands.h"
#include "cli/connection.h"
#include "control/protocol.h"
#include "util/macro.h"

enum {
    EXIT_USAGE = 2,
    DEFAULT_TIMEOUT_S = 5,
    MAX_TIMEOUT_S = 3600,
};

struct arguments {
    const struct nd_ctl_command *command; /* NULL if none was given */
    const char *path;
    unsigned timeout_s;
    bool json, help, version;
};

static _Noreturn ND_PRINTF(1) void usage_error(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vwarnx(format, args);
    va_end(args);
    errx(EXIT_USAGE, "see neardnsctl --help");
}

static void print_help(const struct nd_ctl_command *command)
{
    printf("Usage: neardnsctl [OPTION]... %s\n\n", command ? command->name : "COMMAND");

    if (command) {
        puts(command->description);
    } else {
        puts("Inspect and control a running neardnsd.\n\nCommands:");
        for (command = nd_ctl_commands; command->name; command++)
            printf("  %-19s%s\n", command->name, command->summary);
    }

    printf("\nOptions:\n"
           "  --control PATH     the daemon's socket (default %s)\n"
           "  --json             print the reply as JSON, for scripts\n"
           "  --timeout SECONDS  how long to wait for the daemon (default %d)\n"
           "  -h, --help         show this help, or a command's\n"
           "  --version          show the version\n",
           ND_CONTROL_DEFAULT_PATH, DEFAULT_TIMEOUT_S);
}

static unsigned parse_timeout(const char *text)
{
    char *end;
    long seconds = strtol(text, &end, 10);
    if (*end || seconds < 1 || seconds > MAX_TIMEOUT_S)
        usage_error("--timeout: \"%s\" is not a whole number from 1 to %d", text, MAX_TIMEOUT_S);
    return seconds;
}

static void take_word(struct arguments *args, const char *word)
{
    if (args->command)
        usage_error("%s: unexpected argument \"%s\"", args->command->name, word);

    args->command = nd_ctl_find_command(word);
    if (!args->command)
        usage_error("unknown command \"%s\"", word);
}

static struct arguments parse_arguments(int argc, char **argv)
{
    static const struct option options[] = {
        { "control", required_argument, NULL, 'c' }, { "json", no_argument, NULL, 'j' },
        { "timeout", required_argument, NULL, 't' }, { "help", no_argument, NULL, 'h' },
        { "version", no_argument, NULL, 'V' },       { 0 },
    };
    struct arguments args = { .path = ND_CONTROL_DEFAULT_PATH, .timeout_s = DEFAULT_TIMEOUT_S };

    /* "-" gives words in their place, as option 1, whatever POSIXLY_CORRECT says. ":" leaves the
     * messages to us. */
    for (int at = optind, option; (option = getopt_long(argc, argv, "-:h", options, NULL)) != -1;
         at = optind) {
        switch (option) {
        case 1:
            take_word(&args, optarg);
            break;
        case 'c':
            args.path = optarg;
            break;
        case 'j':
            args.json = true;
            break;
        case 't':
            args.timeout_s = parse_timeout(optarg);
            break;
        case 'h':
            args.help = true;
            break;
        case 'V':
            args.version = true;
            break;
        case ':':
            usage_error("%s needs a value", argv[at]);
        default:
            usage_error("unknown option \"%s\"", argv[at]);
        }
    }

    for (int i = optind; i < argc; i++)
        take_word(&args, argv[i]);
    return args;
}

static int run(const struct arguments *args)
{
    ND_AUTO(nd_ctl_close)
    struct nd_ctl_connection conn = {
        .path = args->path,
        .command = args->command->name,
        .timeout_s = args->timeout_s,
    };
    if (nd_ctl_send(&conn) < 0)
        return EXIT_FAILURE;

    json_auto_t *reply = nd_ctl_receive(&conn);
    if (!reply)
        return EXIT_FAILURE;

    if (args->json) {
        json_dumpf(reply, stdout, JSON_COMPACT);
        putchar('\n');
    } else {
        args->command->print(reply);
    }
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    struct arguments args = parse_arguments(argc, argv);
    int status = EXIT_SUCCESS;

    if (args.help)
        print_help(args.command);
    else if (args.version)
        puts("neardnsctl " ND_VERSION);
    else if (args.command)
        status = run(&args);
    else
        usage_error("no command given");

    if (fflush(stdout) != 0 || ferror(stdout))
        err(EXIT_FAILURE, "cannot write the output");
    return status;
}
