/* Parses the command line of neardnsctl into a request for the daemon, and prints the help. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* A bit for each argument that only some commands take. */
enum {
    ND_CTL_NAME = 1 << 0,
    ND_CTL_ZONE = 1 << 1,
    ND_CTL_ALL = 1 << 2,
    ND_CTL_CLIENT = 1 << 3,
    ND_CTL_SLOWER_THAN = 1 << 4,
    ND_CTL_COUNT = 1 << 5,
    ND_CTL_OWN = 1 << 6,
    ND_CTL_FILE = 1 << 7,
    ND_CTL_HELM = 1 << 8,
    ND_CTL_SINCE = 1 << 9,
    ND_CTL_FOR = 1 << 10,
    ND_CTL_POD = 1 << 11,
    ND_CTL_ADDRESS = 1 << 12,   /* --address */
    ND_CTL_ADDRESSES = 1 << 13, /* the operands after NAME */
    ND_CTL_RCODE = 1 << 14,
    ND_CTL_STEPS = 1 << 15,

    /* The arguments that select replies; see daemon/commands/filter.h. */
    ND_CTL_FILTER = ND_CTL_NAME | ND_CTL_CLIENT | ND_CTL_POD | ND_CTL_ADDRESS | ND_CTL_RCODE |
                    ND_CTL_SLOWER_THAN,
};

struct nd_ctl_arguments {
    const struct nd_ctl_command *command; /* NULL only with help or version */
    const char *path;
    unsigned timeout_s;
    bool json, help, version;

    unsigned given; /* the bits of the arguments that were given */
    const char *name, *file;
    unsigned long count; /* from --count, or 0 for no limit */

    json_t *request; /* for the daemon; NULL if an argument is not UTF-8 */
};

/* Exits with ND_CTL_EXIT_USAGE if the arguments are wrong. */
struct nd_ctl_arguments nd_ctl_parse_arguments(int argc, char **argv);

/* Prints the help for one command, or the list of commands if `command` is NULL. */
void nd_ctl_print_help(const struct nd_ctl_command *command);
