/* Translates the directive `log`. CoreDNS has a log for each block, but neardns has one query log,
 * so its filter matches whatever any block logs. */
#include "import/plan.h"

#include <string.h>

enum {
    MAX_NAMES = 29, /* a filter has 32 terms, and the classes may need three */
};

const char *const nd_plan_log_classes[ND_PLAN_LOG_CLASSES] = { "success", "denial", "error" };

static unsigned classes_named(const char *word)
{
    for (size_t i = 0; i < ND_PLAN_LOG_CLASSES; i++)
        if (strcasecmp(word, nd_plan_log_classes[i]) == 0)
            return 1U << i;
    return strcasecmp(word, "all") == 0 ? ND_PLAN_LOG_ALL : 0;
}

static unsigned read_classes(struct nd_job *job, const struct nd_statement *option)
{
    unsigned classes = 0;
    for (; option; option = option->next) {
        bool is_known = nd_statement_is(option, "class") && option->count > 1;
        for (size_t i = 1; is_known && i < option->count; i++) {
            is_known = classes_named(option->words[i]) != 0;
            classes |= classes_named(option->words[i]);
        }
        if (!is_known)
            nd_job_leftover(job, option->line,
                            "%.64s: write class with success, denial, error or all",
                            option->words[0]);
    }
    return classes ?: ND_PLAN_LOG_ALL;
}

static void add_name(struct nd_plan_block *block, const char *name)
{
    struct nd_plan_log *log = &block->plan->log;
    if (nd_words_cover(log->names, name))
        return;
    if (++log->name_count > MAX_NAMES)
        name = ".";
    nd_words_push(block->job, &log->names, name);
}

/* Adds to the filter the parts of a zone that CoreDNS sends to this block. Returns whether there
 * are any. */
static bool add_zone(struct nd_plan_block *block, const char *zone)
{
    bool added = nd_plan_block_for(block->plan, zone) == block;
    if (added)
        add_name(block, zone);
    for (const struct nd_word *own = block->zones; own; own = own->next) {
        if (nd_word_within(own->text, zone)) {
            add_name(block, own->text);
            added = true;
        }
    }
    return added;
}

/* log [NAMES...] [FORMAT] */
void nd_carry_log(struct nd_plan_block *block, const struct nd_statement *statement)
{
    struct nd_statement names = *statement;
    names.count -= names.count > 1 && strchr(names.words[names.count - 1], '{');

    struct nd_plan_log *log = &block->plan->log;
    unsigned classes = read_classes(block->job, statement->body);
    bool logs = false;
    for (struct nd_word *zone = nd_directive_zones(block, &names, 1); zone; zone = zone->next)
        logs |= add_zone(block, zone->text);
    if (!logs)
        return;

    if (log->classes && log->classes != classes)
        nd_job_note(block->job, statement->line,
                    "log: there is one filter for all zones, so each zone logs the classes of "
                    "every log directive");
    if (log->name_count > MAX_NAMES)
        nd_job_note(block->job, statement->line,
                    "log: a filter cannot hold so many names, so every name is logged");
    log->classes |= classes;
    block->logs = true;
    nd_job_note(
        block->job, statement->line,
        "log: lines are always JSON; neardnsctl history shows recent lookups without a log");
}

void nd_plan_check_log(const struct nd_plan *plan)
{
    for (const struct nd_plan_block *block = plan->blocks; block; block = block->next)
        for (const struct nd_word *zone = block->zones; zone && !block->logs; zone = zone->next)
            if (nd_words_cover(plan->log.names, zone->text))
                nd_job_note(plan->job, block->statement->line,
                            "log: blocks without this directive are logged too if they lie within "
                            "a logged zone, because a filter cannot leave a zone out");
}
