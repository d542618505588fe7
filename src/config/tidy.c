#include "config/tidy.h"

#include <string.h>

#include "config/lines.h"

#define SPACE " \t\n"
#define ENDS_WORD SPACE "#\"'={}()+,*"

struct scanner {
    const char *text, *file;
    char *at;
    struct nd_config *config;
};

static int fail(const struct scanner *s, const char *where, const char *message)
{
    struct nd_place place = { .file = s->file, .line = 1 };
    for (const char *c = s->text; c < where; c++)
        place.line += *c == '\n';
    return nd_config_fail(s->config, place, "%s", message);
}

static bool looking_at(const struct scanner *s, const char *prefix)
{
    return strncmp(s->at, prefix, strlen(prefix)) == 0;
}

static void blank_until(struct scanner *s, const char *end)
{
    for (; s->at < end; s->at++)
        if (*s->at != '\n')
            *s->at = ' ';
}

static int blank_space(struct scanner *s)
{
    for (;;) {
        s->at += strspn(s->at, SPACE);
        if (looking_at(s, "#") || looking_at(s, "//")) {
            blank_until(s, strchrnul(s->at, '\n'));
        } else if (looking_at(s, ND_NBSP)) {
            blank_until(s, s->at + strlen(ND_NBSP));
        } else if (looking_at(s, "/*")) {
            const char *end = strstr(s->at + 2, "*/");
            if (!end)
                return fail(s, s->at, "this comment is never closed (add */)");
            blank_until(s, end + 2);
        } else {
            return 0;
        }
    }
}

static int skip_variable(struct scanner *s)
{
    char *name = s->at + 2, *end = name + strcspn(name, "}\"\n");
    if (*end != '}')
        return fail(s, s->at, "this ${ is never closed (add })");
    if (end == name)
        return fail(s, s->at, "${} names no variable");

    *end = '\0';
    bool known = strstr(name, ":-") || getenv(name);
    *end = '}';
    if (!known)
        name[-2] = name[-1] = *end = *ND_UNSET_MARK;
    s->at = end + 1;
    return 0;
}

static int skip_string(struct scanner *s)
{
    char quote = *s->at++;
    while (*s->at != quote) {
        if (!*s->at || *s->at == '\n')
            return fail(s, s->at, "a quote is not closed on this line");

        if (quote == '"' && looking_at(s, "${")) {
            int ret = skip_variable(s);
            if (ret < 0)
                return ret;
        } else {
            s->at += s->at[0] == '\\' && s->at[1] && s->at[1] != '\n' ? 2 : 1;
        }
    }
    s->at++;
    return 0;
}

static int skip_word(struct scanner *s)
{
    if (looking_at(s, "tls://"))
        return fail(s, s->at, "a TLS server needs quotes (write \"tls://ADDR[:PORT]#NAME\")");

    while (!strchr(ENDS_WORD, *s->at) && !looking_at(s, "/*") && !looking_at(s, ND_NBSP))
        s->at++;

    /* dnsmasq writes a port as ADDR#PORT. Reading that as a comment would silently use port 53. */
    if (s->at[0] == '#' && s->at[1] >= '0' && s->at[1] <= '9')
        return fail(s, s->at, "# starts a comment (write a port as :PORT, or put a space first)");
    return 0;
}

static int skip_token(struct scanner *s)
{
    if (looking_at(s, "${"))
        return skip_variable(s);
    if (*s->at == '"' || *s->at == '\'')
        return skip_string(s);
    if (*s->at == '*')
        return fail(s, s->at, "unexpected * (all addresses are 0.0.0.0 and ::; a zone needs none)");
    if (*s->at == '+' && s->at[1] != '=')
        return fail(s, s->at, "unexpected + (write += to add to a list, or quote the value)");
    if (!strchr(ENDS_WORD, *s->at))
        return skip_word(s);
    s->at++;
    return 0;
}

static void mend_line_ends(char *text)
{
    for (char *cr = strchr(text, '\r'); cr; cr = strchr(cr, '\r'))
        *cr = cr[1] == '\n' ? ' ' : '\n';
}

int nd_config_tidy(char *text, size_t len, const char *file, struct nd_config *config)
{
    struct scanner s = { .text = text, .file = file, .at = text, .config = config };
    mend_line_ends(text);
    if (strlen(text) != len)
        return fail(&s, text + strlen(text), "the file has a zero byte (save it as UTF-8 text)");
    blank_until(&s, nd_span_of_file(text, len).at);

    const char *unclosed = NULL;
    char *previous = NULL, *list = NULL;
    unsigned depth = 0;
    int ret;

    while ((ret = blank_space(&s)) == 0 && *s.at) {
        char *token = s.at;
        ret = skip_token(&s);
        if (ret < 0)
            return ret;

        if (*token == '{') {
            list = previous && *previous == '=' ? token : NULL;
            if (depth++ == 0)
                unclosed = token;
        } else if (*token == '}' && depth > 0) {
            depth--;
            if (previous == list) {
                /* Replace the braces of an empty list with "". The space between them moves right,
                 * so that its newlines are kept. */
                memmove(list + 2, list + 1, token - list - 1);
                list[0] = list[1] = '"';
            }
        }
        previous = token;
    }
    if (ret == 0 && depth > 0)
        return fail(&s, unclosed, "this { is never closed (add })");
    return ret;
}
