/* Finds the value of the key "Corefile" in a YAML or JSON manifest. This is not a full parser: it
 * knows only the forms that people and kubectl write. */
#include "import/corefile.h"

#include <string.h>

enum {
    NO_BREAK_SPACE = 0xa0
};

static const char *next_line(const char *at)
{
    at += strcspn(at, "\n");
    return at + (*at == '\n');
}

static unsigned line_of(const char *input, const char *at)
{
    unsigned line = 1;
    for (; input < at; input++)
        line += *input == '\n';
    return line;
}

/* If the text starts with the key "Corefile" or "Corefile.base", returns the start of its value.
 * Otherwise returns NULL. */
static const char *value_at(const char *at)
{
    at += strspn(at, " \t");
    at += *at == '"' || *at == '\'';
    if (strncasecmp(at, "Corefile", strlen("Corefile")) != 0)
        return NULL;
    at += strlen("Corefile");
    if (strncmp(at, ".base", strlen(".base")) == 0)
        at += strlen(".base");
    at += strspn(at, "\"' ");
    return *at == ':' ? at + 1 + strspn(at + 1, " \t") : NULL;
}

static const char *find_key_line(const char *line)
{
    while (*line && !value_at(line))
        line = next_line(line);
    return *line ? line : NULL;
}

/* Reads a YAML literal block, which lasts while its lines are indented more than its key. */
static const char *read_block(struct nd_job *job, const char *key_line)
{
    size_t key_indent = strspn(key_line, " \t");
    const char *start = next_line(key_line), *end = start;
    for (; *end; end = next_line(end)) {
        size_t indent = strspn(end, " \t");
        if (indent <= key_indent && !strchr("#\r\n", end[indent]) &&
            !nd_is_template_tag(end + indent))
            break;
    }
    return nd_job_copy(job, start, end - start);
}

/* Decodes the escape that follows a backslash into *out, and returns the text after it. */
static const char *unescape(const char *at, char **out)
{
    static const char letters[] = "ntr_", controls[] = "\n\t\r ";
    const char *letter = strchr(letters, *at);
    if (*at == '\r' || *at == '\n') {
        at = next_line(at);
        return at + strspn(at, " \t");
    }
    if (*at == 'u' && strspn(at + 1, "0123456789abcdefABCDEF") >= 4) {
        long code = strtol((char[]){ at[1], at[2], at[3], at[4], 0 }, NULL, 16);
        *(*out)++ = (char)(code == NO_BREAK_SPACE ? ' ' : code > 0 && code <= '~' ? code : '?');
        return at + 5;
    }
    *(*out)++ = *(letter ? &controls[letter - letters] : at);
    return at + 1;
}

/* Reads a string in double quotes. kubectl prints this form if any line of the Corefile ends in a
 * space, and folds the string over several lines. */
static const char *read_quoted(struct nd_job *job, const char *at, unsigned line)
{
    char *text = nd_job_alloc(job, strlen(at) + 1), *out = text;
    while (*at != '"') {
        if (!*at)
            nd_job_fail(job, line, "the quotes around the Corefile are never closed");
        if (*at == '\\' && at[1]) {
            at = unescape(at + 1, &out);
        } else if (*at == '\r' || *at == '\n') {
            at = next_line(at);
            at += strspn(at, " \t");
            *out++ = *at == '\r' || *at == '\n' ? '\n' : ' ';
        } else {
            *out++ = *at++;
        }
    }
    job->result->was_quoted = true;
    return text;
}

struct nd_corefile_text nd_manifest_unwrap(struct nd_job *job, const char *input)
{
    /* Prefer a key that starts a line. A key in the middle of a line may be an older copy of the
     * Corefile, in one of kubectl's annotations. */
    const char *key = find_key_line(input) ?: strstr(input, "\"Corefile\":");
    const char *value = key ? value_at(key) : NULL;
    if (!value) {
        if (strncmp(input, "apiVersion:", strlen("apiVersion:")) == 0 ||
            strstr(input, "\napiVersion:") || strstr(input, "\"apiVersion\":"))
            nd_job_fail(job, 0, "this manifest has no key named Corefile");
        return (struct nd_corefile_text){ input, 1 };
    }

    unsigned line = line_of(input, key);
    const char *other = find_key_line(next_line(key));
    if (other)
        nd_job_fail(job, line_of(input, other),
                    "a second Corefile (the first is on line %u); give only the one to import",
                    line);
    if (*value == '|')
        return (struct nd_corefile_text){ read_block(job, key), line + 1 };
    if (*value == '"')
        return (struct nd_corefile_text){ read_quoted(job, value + 1, line), 1 };
    nd_job_fail(job, line, "write the Corefile after \"Corefile: |\", or give it by itself");
}
