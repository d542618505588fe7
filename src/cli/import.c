/* The `import` command. It reads the file and prints the result; src/import does the
 * translation. */
#include <err.h>
#include <errno.h>
#include <string.h>

#include "cli/commands.h"
#include "import/import.h"

static void print_json(const struct nd_import *import)
{
    json_t *leftovers = json_array();
    for (const struct nd_import_message *each = import->leftovers; each; each = each->next)
        json_array_append_new(leftovers,
                              json_pack("{si,ss}", "line", (int)each->line, "text", each->text));
    json_auto_t *reply = json_pack("{ss,so}", "conf", import->conf, "leftovers", leftovers);
    if (!reply)
        errx(EXIT_FAILURE, "out of memory");
    json_dumpf(reply, stdout, JSON_COMPACT);
    putchar('\n');
}

static void print_leftovers(const struct nd_import *import, const char *name)
{
    for (const struct nd_import_message *each = import->leftovers; each; each = each->next) {
        if (each->line == 0)
            warnx("%s: %s", name, each->text);
        else if (import->was_quoted)
            warnx("%s: line %u of its Corefile: %s", name, each->line, each->text);
        else
            warnx("%s:%u: %s", name, each->line, each->text);
    }
}

int nd_ctl_import(struct nd_ctl_connection *conn ND_UNUSED, const struct nd_ctl_arguments *args)
{
    static char input[ND_IMPORT_MAX_BYTES + 1]; /* the extra byte detects input that is too long */
    bool is_stdin = strcmp(args->file, "-") == 0;
    const char *name = is_stdin ? "standard input" : args->file;

    ND_AUTO(nd_fclosep) FILE *file = is_stdin ? stdin : fopen(args->file, "re");
    size_t len = file ? fread(input, 1, sizeof(input), file) : 0;
    if (!file || ferror(file))
        err(EXIT_FAILURE, "cannot read %s", name);

    ND_AUTO(nd_import_deinit) struct nd_import import = { 0 };
    enum nd_import_form form = args->given & ND_CTL_HELM ? ND_IMPORT_FOR_HELM : ND_IMPORT_WHOLE;
    if (nd_import_corefile(input, len, form, &import) == -ENOMEM)
        errx(EXIT_FAILURE, "out of memory");

    if (import.conf && args->json)
        print_json(&import);
    else if (import.conf)
        fputs(import.conf, stdout);
    fflush(stdout); /* so that a terminal shows the warnings after the settings */
    print_leftovers(&import, name);
    return import.leftovers ? EXIT_FAILURE : EXIT_SUCCESS;
}
