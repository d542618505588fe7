#include "config/error.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include "util/scrub.h"

/* The thread that answers queries compares each load's warnings with the last load's, and logs
 * them, so their number must be small. */
#define WARNINGS_PER_KIND 10

static void describe(char *text, size_t size, struct nd_place at, const char *format, va_list args)
{
    char line[16] = "";
    if (at.line)
        snprintf(line, sizeof(line), ":%u", at.line);

    /* The file and the setting are cut short to leave room for the message. */
    size_t len = 0;
    if (at.file)
        len += snprintf(text, size, "%.256s%s: ", at.file, line);
    if (at.setting)
        len += snprintf(text + len, size - len, "%s%.64s: ", at.file ? "" : "--", at.setting);
    vsnprintf(text + len, size - len, format, args);
    nd_scrub(text);
}

int nd_config_fail(struct nd_config *config, struct nd_place at, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    describe(config->error.text, sizeof(config->error.text), at, format, args);
    va_end(args);

    config->error.usage = !at.file;
    return -EINVAL;
}

void nd_config_warn(struct nd_config *config, struct nd_place at, const char *format, ...)
{
    size_t alike = 0;
    for (size_t i = 0; i < config->warning_count; i++)
        alike += config->warning_kinds[i] == format;
    if (alike == WARNINGS_PER_KIND || config->warning_count == ND_CONFIG_MAX_WARNINGS)
        return;

    char text[ND_CONFIG_MESSAGE_BYTES];
    va_list args;
    va_start(args, format);
    describe(text, sizeof(text), at, format, args);
    va_end(args);

    const char *note = alike + 1 == WARNINGS_PER_KIND ? " (any more like this are not shown)" : "";
    if (asprintf(&config->warnings[config->warning_count], "%s%s", text, note) >= 0)
        config->warning_kinds[config->warning_count++] = format;
}

int nd_config_skip(struct nd_config *config, int result)
{
    if (result != -EINVAL)
        return result;
    nd_config_warn(config, (struct nd_place){ 0 }, "%s; skipping it", config->error.text);
    return 0;
}
