/* neardnsctl: reads its arguments, and runs one command on the daemon. */
#include <err.h>

#include "cli/commands.h"
#include "util/macro.h"

int main(int argc, char **argv)
{
    struct nd_ctl_arguments args = nd_ctl_parse_arguments(argc, argv);
    struct nd_ctl_connection conn = { .args = &args };
    int status = EXIT_SUCCESS;

    if (args.help)
        nd_ctl_print_help(args.command);
    else if (args.version)
        puts("neardnsctl " ND_VERSION);
    else
        status = args.command->run(&conn, &args);

    if (fflush(stdout) != 0 || ferror(stdout))
        err(EXIT_FAILURE, "cannot write the output");
    nd_ctl_close(&conn);
    return status;
}
