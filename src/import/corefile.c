/* A Corefile's words are split at white space, so a brace counts only if it stands alone. A #
 * starts a comment even within a word, but not within double quotes. */
#include "import/corefile.h"

#include <string.h>

enum {
    MAX_DEPTH = 16,
    MAX_WORDS = 1024, /* in a statement */
    MAX_WORD_BYTES = 4096,
    MAX_EXPANDED = 1 << 16, /* words in all, after snippets have been expanded */
};

enum token {
    END,
    WORD,
    OPEN,
    CLOSE
};

struct parser {
    struct nd_job *job;
    const char *at;
    unsigned line;

    enum token token;
    const char *word;
    unsigned token_line;
    bool starts_line;

    struct nd_statement *snippets;
    size_t expanded;
};

static void skip_space(struct parser *p)
{
    for (p->starts_line = false;; p->at++) {
        if (*p->at == '#')
            p->at += strcspn(p->at, "\n");
        if (!*p->at || !strchr(" \t\r\n\v\f", *p->at))
            return;
        p->starts_line |= *p->at == '\n';
        p->line += *p->at == '\n';
    }
}

static const char *read_quoted(struct parser *p)
{
    const char *start = ++p->at;
    for (; *p->at != '"'; p->at++) {
        if (!*p->at)
            nd_job_fail(p->job, p->token_line, "this quote is never closed");
        p->at += *p->at == '\\' && p->at[1];
        p->line += *p->at == '\n';
    }
    return nd_job_copy(p->job, start, p->at++ - start);
}

/* A template's tag, such as {{ dns_domain }}, stays in one word. */
static const char *read_bare(struct parser *p)
{
    const char *start = p->at;
    while (*p->at && !strchr(" \t\r\n\v\f#", *p->at))
        p->at += nd_is_template_tag(p->at) ? strcspn(p->at, "}\n") : 1;
    return nd_job_copy(p->job, start, p->at - start);
}

static void advance(struct parser *p)
{
    skip_space(p);
    p->token_line = p->line;
    if (!*p->at) {
        p->token = END;
        return;
    }
    p->word = *p->at == '"' ? read_quoted(p) : read_bare(p);
    if (strlen(p->word) > MAX_WORD_BYTES)
        nd_job_fail(p->job, p->token_line, "a word has over %d bytes", MAX_WORD_BYTES);
    p->token = strcmp(p->word, "{") == 0 ? OPEN : strcmp(p->word, "}") == 0 ? CLOSE : WORD;
}

/* Reads the words of one statement. The keys of a server block may continue on the next line after
 * a comma. */
static struct nd_statement *read_words(struct parser *p, bool are_keys)
{
    const char *words[MAX_WORDS];
    struct nd_statement *statement = nd_job_alloc(p->job, sizeof(*statement));
    statement->line = p->token_line;

    bool goes_on;
    do {
        if (statement->count == MAX_WORDS)
            nd_job_fail(p->job, statement->line, "this line has over %d words", MAX_WORDS);
        size_t len = strlen(p->word);
        goes_on = are_keys && len > 0 && p->word[len - 1] == ',';
        words[statement->count++] = goes_on ? nd_job_copy(p->job, p->word, len - 1) : p->word;
        advance(p);
    } while (p->token == WORD && (goes_on || !p->starts_line));

    size_t size = statement->count * sizeof(*words);
    statement->words = nd_job_alloc(p->job, size + sizeof(*words));
    memcpy(statement->words, words, size);
    return statement;
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is bounded. */
static struct nd_statement *read_statements(struct parser *p, unsigned depth)
{
    struct nd_statement *first = NULL;
    for (struct nd_statement **last = &first; p->token == WORD; last = &(*last)->next) {
        struct nd_statement *statement = *last = read_words(p, depth == 0);
        if (p->token != OPEN)
            continue;
        if (depth == MAX_DEPTH)
            nd_job_fail(p->job, p->token_line, "braces are nested over %d deep", MAX_DEPTH);
        advance(p);
        statement->has_braces = true;
        statement->body = read_statements(p, depth + 1);
        if (p->token != CLOSE)
            nd_job_fail(p->job, statement->line, "this { is never closed");
        advance(p);
    }
    if (p->token == OPEN)
        nd_job_fail(p->job, p->token_line, "this { follows no zone or directive");
    return first;
}

static void take_snippets(struct parser *p, struct nd_statement **link)
{
    while (*link) {
        struct nd_statement *statement = *link;
        const char *key = statement->words[0];
        if (statement->count == 1 && key[0] == '(' && key[strlen(key) - 1] == ')') {
            statement->words[0] = nd_job_copy(p->job, key + 1, strlen(key) - 2);
            *link = statement->next;
            statement->next = p->snippets;
            p->snippets = statement;
        } else {
            link = &statement->next;
        }
    }
}

static const struct nd_statement *find_snippet(struct parser *p, const struct nd_statement *import)
{
    for (const struct nd_statement *each = p->snippets; each; each = each->next, p->expanded++)
        if (import->count == 2 && strcmp(each->words[0], import->words[1]) == 0)
            return each;
    nd_job_leftover(
        p->job, import->line,
        "import %.64s: other files are not read; paste their text in place of this line",
        import->words[1] ?: "");
    return NULL;
}

/* Appends a copy of the list at *last, and returns the new end.
 * NOLINTNEXTLINE(misc-no-recursion): the depth is bounded. */
static struct nd_statement **expand(struct parser *p, const struct nd_statement *from,
                                    struct nd_statement **last, unsigned depth)
{
    for (; from; from = from->next) {
        p->expanded += from->count;
        if (depth > 2 * MAX_DEPTH)
            nd_job_fail(p->job, from->line, "snippets import each other without end");
        if (p->expanded > MAX_EXPANDED)
            nd_job_fail(p->job, from->line, "the Corefile has over %d words", MAX_EXPANDED);

        if (nd_statement_is(from, "import") && !from->has_braces) {
            const struct nd_statement *snippet = find_snippet(p, from);
            last = expand(p, snippet ? snippet->body : NULL, last, depth + 1);
            continue;
        }
        struct nd_statement *copy = *last = nd_job_alloc(p->job, sizeof(*copy));
        *copy = *from;
        copy->next = copy->body = NULL;
        expand(p, from->body, &copy->body, depth + 1);
        last = &copy->next;
    }
    return last;
}

struct nd_statement *nd_corefile_parse(struct nd_job *job, struct nd_corefile_text source)
{
    struct parser p = { .job = job, .at = source.text, .line = source.first_line };
    advance(&p);
    struct nd_statement *written = read_statements(&p, 0), *blocks = NULL;
    if (p.token == CLOSE)
        nd_job_fail(job, p.token_line, "this } closes nothing; a { needs a space before it");

    take_snippets(&p, &written);
    expand(&p, written, &blocks, 0);

    /* A Corefile with one server block may leave out its braces. */
    if (blocks && !blocks->has_braces && !nd_is_template_tag(blocks->words[0])) {
        blocks->has_braces = true;
        blocks->body = ND_MOVE(blocks->next);
    }
    return blocks;
}
