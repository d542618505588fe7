/* Parses the command line, and prints --help. getopt_long is not used, because its state is global
 * and because it accepts abbreviations, which a new setting could make ambiguous. */
#include "config/sources.h"

#include <string.h>

#define HELP_COLUMN 32
#define HELP_WIDTH 80

static const char *const placeholders[] = {
    [ND_KIND_ADDRESS] = " ADDR[:PORT]",
    [ND_KIND_ENDPOINT] = " ADDR:PORT",
    [ND_KIND_SERVER] = " ADDR[:PORT]",
    [ND_KIND_ZONE] = " ZONE",
    [ND_KIND_RECORD] = " RECORD",
    [ND_KIND_TERM] = " TERM",
    [ND_KIND_CIDR] = " CIDR",
    [ND_KIND_FORWARD] = " ZONE=ADDR[:PORT]",
    [ND_KIND_PATH] = " PATH",
    [ND_KIND_USER] = " NAME",
    [ND_KIND_SWITCH] = "[=true|false]",
    [ND_KIND_AUTO] = " auto|off",
    [ND_KIND_NUMBER] = " N",
    [ND_KIND_DURATION] = " TIME",
    [ND_KIND_SIZE] = " SIZE",
};

static void print_default(FILE *stream, const char *words)
{
    int column = fprintf(stream, "%*sdefault:", HELP_COLUMN, "");
    while (*words) {
        int len = strcspn(words, " ");
        if (column + 1 + len > HELP_WIDTH)
            column = fprintf(stream, "\n%*s", HELP_COLUMN + 1, "") - 1;
        column += fprintf(stream, " %.*s", len, words);
        words += len + strspn(words + len, " ");
    }
    fputc('\n', stream);
}

static void print_settings(FILE *stream, int first, int end)
{
    for (const struct nd_setting *s = nd_settings + first; s < nd_settings + end; s++) {
        int column =
            fprintf(stream, "  --%s%s%s", s->name, placeholders[s->kind], s->list_max ? " *" : "");
        fprintf(stream, "%*s %s\n", ND_MAX(HELP_COLUMN - 1 - column, 0), "", s->help);
        if (s->default_text)
            print_default(stream, s->default_text);
    }
}

void nd_config_help(FILE *stream)
{
    fputs("Usage: neardnsd [FLAG]...\n"
          "A caching DNS forwarder. It stays in the foreground and logs to stderr.\n"
          "\n"
          "  --config FILE                 read settings from this file\n",
          stream);
    print_default(stream, ND_CONFIG_DEFAULT_FILE " (if present)");
    fputs("  --check                       check the settings and exit\n"
          "  --help                        show this text and exit\n"
          "  --version                     show the version and exit\n"
          "\n"
          "Settings; a flag overrides the file's setting of the same name:\n",
          stream);
    print_settings(stream, 0, ND_SET_FIRST_PER_ZONE);
    fputs("\nSettings that a zone section in the file can change for its zone:\n", stream);
    print_settings(stream, ND_SET_FIRST_PER_ZONE, ND_SETTING_COUNT);
    fputs("\n* may be repeated. TIME takes s, m, h or d, and SIZE takes K, M or G.\n"
          "See neardnsd(8) and neardns.conf(5).\n",
          stream);
}

static bool is_any(const char *arg, const char *one, const char *other)
{
    return strcmp(arg, one) == 0 || strcmp(arg, other) == 0;
}

/* Reads --name=value or --name value. `next` is the following argument, or NULL. Returns the number
 * of arguments used, or a negative errno. */
static int parse_flag(const char *arg, const char *next, const char **path,
                      struct nd_config *config)
{
    struct nd_place at = { 0 };
    if (strncmp(arg, "--", 2) != 0)
        return nd_config_fail(config, at, "unexpected argument \"%.64s\" (see --help)", arg);

    char name[64];
    const char *equals = strchrnul(arg, '=');
    snprintf(name, sizeof(name), "%.*s", (int)(equals - arg - 2), arg + 2);

    int id = nd_setting_find(name);
    if (id < 0 && strcmp(name, "config") != 0)
        return nd_config_fail(config, at, "unknown flag \"%.64s\" (see --help)", arg);
    at.setting = id < 0 ? "config" : nd_settings[id].name;

    bool takes_next = !*equals && next && strncmp(next, "--", 2) != 0;
    const char *text = takes_next ? next : *equals ? equals + 1 : NULL;
    if (!text && id >= 0 && nd_settings[id].kind == ND_KIND_SWITCH)
        text = "true";
    if (!text || !*text)
        return nd_config_fail(config, at, "needs a value (write --%s%s)", at.setting,
                              id < 0 ? " FILE" : placeholders[nd_settings[id].kind]);

    int ret = 0;
    if (id >= 0)
        ret = nd_scope_add(&config->settings->flags, id, text, at, config);
    else if (*path)
        ret = nd_config_fail(config, at, "given twice (only one file is read)");
    else
        *path = text;
    return ret < 0 ? ret : 1 + takes_next;
}

int nd_flags_parse(int argc, char *const argv[], struct nd_config *config, const char **path)
{
    for (int i = 1, taken; i < argc; i += taken) {
        if (is_any(argv[i], "--help", "-h")) {
            config->action = ND_CONFIG_HELP;
            return 0;
        }
        if (is_any(argv[i], "--version", "-V")) {
            config->action = ND_CONFIG_VERSION;
            return 0;
        }
        if (strcmp(argv[i], "--check") == 0) {
            config->action = ND_CONFIG_CHECK;
            taken = 1;
            continue;
        }
        taken = parse_flag(argv[i], i + 1 < argc ? argv[i + 1] : NULL, path, config);
        if (taken < 0)
            return taken;
    }
    return 0;
}
