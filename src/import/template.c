/* Translates the directive `template`. Only two of its uses have an equivalent in neardns: an empty
 * answer for AAAA, and a CNAME to a fixed name. */
#include "import/plan.h"

#include <string.h>

/* The options that can be translated. A template with any other option is left over, except for
 * `upstream` and `authority`, which are ignored. */
struct options {
    const char *match, *answer, *rcode; /* or NULL */
    bool falls_through;
};

static bool read_once(const struct nd_statement *option, const char **value)
{
    if (*value || option->count != 2)
        return false;
    *value = option->words[1];
    return true;
}

static bool read_option(const struct nd_statement *option, struct options *options)
{
    if (nd_statement_is(option, "match"))
        return read_once(option, &options->match);
    if (nd_statement_is(option, "answer"))
        return read_once(option, &options->answer);
    if (nd_statement_is(option, "rcode"))
        return read_once(option, &options->rcode);
    options->falls_through |= nd_statement_is(option, "fallthrough") && option->count == 1;
    return nd_statement_is(option, "fallthrough") || nd_statement_is(option, "upstream") ||
           nd_statement_is(option, "authority");
}

static bool has_rcode(const struct options *options, const char *rcode)
{
    return strcasecmp(options->rcode ?: "NOERROR", rcode) == 0;
}

static bool matches_all(const struct options *options)
{
    return !options->match || strcmp(options->match, ".*") == 0 ||
           strcmp(options->match, "^.*$") == 0;
}

static bool carry_empty_aaaa(struct nd_plan_block *block, const struct nd_statement *statement,
                             const struct options *options)
{
    if (strcasecmp(statement->words[2], "AAAA") != 0 || !matches_all(options) ||
        !(has_rcode(options, "NOERROR") || has_rcode(options, "NXDOMAIN")))
        return false;

    nd_plan_filter_aaaa(block, nd_directive_zones(block, statement, 3), statement->line);
    nd_job_note(block->job, statement->line,
                "template: an AAAA query gets NOERROR if its name exists and NXDOMAIN if not, "
                "where CoreDNS always gave %s",
                has_rcode(options, "NOERROR") ? "NOERROR" : "NXDOMAIN");
    return true;
}

/* If the pattern matches exactly one name, as ^db\.example\.$ and ^db[.]example[.]$ do, returns
 * that name. Otherwise returns NULL. */
static const char *name_in_pattern(struct nd_job *job, const char *pattern)
{
    if (*pattern++ != '^')
        return NULL;
    char *name = nd_job_alloc(job, strlen(pattern) + 1);
    for (size_t len = 0; *pattern && strcmp(pattern, "$") != 0; len++) {
        const char *rest = nd_word_after(pattern, "\\.") ?: nd_word_after(pattern, "[.]");
        if (!rest && (*pattern == '.' || (*pattern >= 'A' && *pattern <= 'Z')))
            return NULL;
        name[len] = rest ? '.' : *pattern;
        pattern = rest ?: pattern + 1;
    }
    return *pattern && pattern[-1] != '^' && name[strlen(name) - 1] == '.' ? nd_word_name(job, name)
                                                                           : NULL;
}

/* Reads "{{ .Name }} TTL IN CNAME TARGET". If `name` is not NULL, the answer may start with that
 * name in place of the tag. */
static bool read_answer(struct nd_job *job, const char *answer, const char *name,
                        struct nd_plan_alias *alias)
{
    const char *rest = nd_word_after(answer, "{{ .Name }}") ?: nd_word_after(answer, "{{.Name}}");
    if (!rest && name)
        rest = nd_word_after(answer, nd_job_format(job, "%s. ", name));

    char ttl[16], class[4], type[8], target[256], extra;
    if (!rest || sscanf(rest, "%15s %3s %7s %255s %c", ttl, class, type, target, &extra) != 4 ||
        strcasecmp(class, "IN") != 0 || strcasecmp(type, "CNAME") != 0)
        return false;
    alias->ttl_s = ND_MIN(nd_word_number(ttl), ND_PLAN_MAX_TTL_S);
    alias->target = nd_word_name(job, target);
    return alias->ttl_s >= 0 && alias->target;
}

static bool carry_alias(struct nd_plan_block *block, const struct nd_statement *statement,
                        const struct options *options)
{
    struct nd_plan_alias alias = { .line = statement->line, .with_subtree = matches_all(options) };
    alias.name = alias.with_subtree ? NULL : name_in_pattern(block->job, options->match);
    const char *type = statement->words[2];
    bool for_all_types = strcasecmp(type, "ANY") == 0;
    if (!(for_all_types || strcasecmp(type, "A") == 0) || !(alias.with_subtree || alias.name) ||
        !has_rcode(options, "NOERROR") ||
        !read_answer(block->job, options->answer, alias.name, &alias))
        return false;

    const struct nd_word *zones = nd_directive_zones(block, statement, 3);
    if (!alias.with_subtree && !nd_words_cover(zones, alias.name))
        return false;
    if (!alias.with_subtree)
        nd_aliases_add(block, alias);
    for (; zones && alias.with_subtree; zones = zones->next) {
        alias.name = zones->text;
        nd_aliases_add(block, alias);
    }

    nd_job_note(block->job, statement->line,
                for_all_types
                    ? "template: its CNAME is followed for every type, not only A and AAAA"
                    : "template: its CNAME applies to every type, not only A");
    if (!alias.with_subtree && !options->falls_through)
        nd_job_leftover(
            block->job, statement->line,
            "template: without a plain fallthrough CoreDNS fails its zones' other names, "
            "but neardns forwards them; to deny them, add their zone to local-zone");
    return true;
}

/* template CLASS TYPE [ZONE...] */
void nd_carry_template(struct nd_plan_block *block, const struct nd_statement *statement)
{
    struct options options = { 0 };
    bool is_known = statement->count >= 3 && (strcasecmp(statement->words[1], "IN") == 0 ||
                                              strcasecmp(statement->words[1], "ANY") == 0);
    for (const struct nd_statement *option = statement->body; option; option = option->next)
        is_known &= read_option(option, &options);

    if (!is_known || !(options.answer ? carry_alias : carry_empty_aaaa)(block, statement, &options))
        nd_job_leftover(block->job, statement->line,
                        "template: only an empty AAAA answer and a CNAME to a fixed name can be "
                        "carried over; use record or local-zone, or " ND_MOVE_TO_CLUSTER_DNS);
}
