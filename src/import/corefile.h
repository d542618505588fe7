/* Parses a Corefile into a tree of statements. plan.h gives the statements their meaning. */
#pragma once

#include <strings.h>

#include "import/job.h"

/* A server block, a directive or an option: the words of a line, and what is in its braces. */
struct nd_statement {
    struct nd_statement *next, *body;
    const char **words; /* at least one word, and then NULL */
    size_t count;
    unsigned line;
    bool has_braces;
};

struct nd_corefile_text {
    const char *text;
    unsigned first_line;
};

/* Finds the Corefile in a YAML or JSON manifest. Input that is not a manifest is returned whole, as
 * a bare Corefile. */
struct nd_corefile_text nd_manifest_unwrap(struct nd_job *job, const char *input);

/* Returns the server blocks. Each `import` of a snippet is replaced by the snippet's statements. */
struct nd_statement *nd_corefile_parse(struct nd_job *job, struct nd_corefile_text source);

static inline bool nd_statement_is(const struct nd_statement *statement, const char *name)
{
    return strcasecmp(statement->words[0], name) == 0;
}

/* Whether the text starts with a tag of Helm's or Ansible's templates. */
static inline bool nd_is_template_tag(const char *text)
{
    return text[0] == '{' && (text[1] == '{' || text[1] == '%');
}
