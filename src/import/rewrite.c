/* Translates the directive `rewrite`. Only two of its rules have an equivalent in neardns:
 * replacing one exact name by another, and replacing the type AAAA by A. */
#include "import/plan.h"

#include <string.h>

static bool is_word(const char *word, const char *expected)
{
    return word && strcasecmp(word, expected) == 0;
}

/* name [exact] FROM TO [answer auto] */
static bool carry_name(struct nd_plan_block *block, const char **words, unsigned line)
{
    words += is_word(words[0], "exact");
    if (!words[0] || !words[1] ||
        (words[2] && !(is_word(words[2], "answer") && is_word(words[3], "auto") && !words[4])))
        return false;

    struct nd_plan_alias alias = {
        .line = line,
        .name = nd_word_name(block->job, words[0]),
        .target = nd_word_name(block->job, words[1]),
        .ttl_s = ND_PLAN_MAX_TTL_S,
        .stays_in_block = true,
    };
    if (!alias.name || !alias.target)
        return false;
    nd_aliases_add(block, alias);
    nd_job_note(block->job, line,
                "rewrite name: the reply has a CNAME record, where CoreDNS hid the other name");
    return true;
}

/* type AAAA A */
static bool carry_type(struct nd_plan_block *block, const char **words, unsigned line)
{
    if (!is_word(words[0], "AAAA") || !is_word(words[1], "A") || words[2])
        return false;
    nd_plan_filter_aaaa(block, block->zones, line);
    nd_job_note(block->job, line,
                "rewrite type: an AAAA query gets no address, where CoreDNS answered it as A");
    return true;
}

void nd_carry_rewrite(struct nd_plan_block *block, const struct nd_statement *statement)
{
    const char **words = statement->words + 1;
    words += is_word(words[0], "stop") || is_word(words[0], "continue");

    bool carried = false;
    if (!statement->body && is_word(words[0], "name"))
        carried = carry_name(block, words + 1, statement->line);
    else if (!statement->body && is_word(words[0], "type"))
        carried = carry_type(block, words + 1, statement->line);
    if (!carried)
        nd_job_leftover(block->job, statement->line,
                        "rewrite: only \"name FROM TO\" and \"type AAAA A\" can be carried "
                        "over; " ND_MOVE_TO_CLUSTER_DNS);
}
