#include "step.h"

#include <stdarg.h>
#include <string.h>

static const char *current_path;
static unsigned current_line;

void step_locate(const char *path, unsigned line)
{
    current_path = path;
    current_line = line;
}

void step_fail(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fprintf(stderr, "%s:%u: ", current_path, current_line);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
    _exit(1);
}

void step_split(struct step *step, const char *text)
{
    snprintf(step->text, sizeof(step->text), "%s", text);
    step->records = step->text;
    step->count = 0;

    char *rest = strsep(&step->records, "|");
    for (char *word; (word = strsep(&rest, " \n"));) {
        if (step->count == ND_LEN(step->words))
            step_fail("too many words");
        if (*word)
            step->words[step->count++] = word;
    }
}

static const char *take(struct step *step, size_t at)
{
    const char *word = step->words[at];
    memmove(&step->words[at], &step->words[at + 1], (--step->count - at) * sizeof(char *));
    return word;
}

const char *step_word(struct step *step)
{
    if (!step->count)
        step_fail("a word is missing");
    return take(step, 0);
}

unsigned step_choice(struct step *step, const char *const *choices, size_t count)
{
    const char *word = step_word(step);
    for (size_t i = 0; i < count; i++)
        if (strcmp(word, choices[i]) == 0)
            return i;
    step_fail("unknown word \"%s\"", word);
}

static uint64_t number_of(const char *text)
{
    char *end;
    uint64_t number = strtoull(text, &end, 10);
    if (end == text || *end)
        step_fail("\"%s\" is not a number", text);
    return number;
}

uint64_t step_number(struct step *step)
{
    return number_of(step_word(step));
}

uint64_t step_duration_ms(struct step *step)
{
    static const struct {
        const char *name;
        uint64_t ms;
    } units[] = { { "ms", 1 }, { "s", 1000 }, { "m", 60000 }, { "h", 3600000 } };

    char *unit;
    uint64_t number = strtoull(step_word(step), &unit, 10);
    for (size_t i = 0; i < ND_LEN(units); i++)
        if (strcmp(unit, units[i].name) == 0)
            return number * units[i].ms;
    step_fail("unknown unit \"%s\" (use ms, s, m or h)", unit);
}

bool step_flag(struct step *step, const char *name)
{
    for (size_t i = 0; i < step->count; i++)
        if (strcmp(step->words[i], name) == 0)
            return take(step, i) != NULL;
    return false;
}

long step_option(struct step *step, const char *name, long fallback)
{
    size_t len = strlen(name);
    for (size_t i = 0; i < step->count; i++)
        if (strncmp(step->words[i], name, len) == 0 && step->words[i][len] == '=')
            return number_of(take(step, i) + len + 1);
    return fallback;
}

void step_end(const struct step *step)
{
    if (step->count)
        step_fail("unknown word \"%s\"", step->words[0]);
    if (step->records)
        step_fail("this step takes no records");
}
