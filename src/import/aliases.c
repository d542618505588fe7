/* Turns the aliases from the directives rewrite and template into CNAME records. This is done last,
 * because whether an alias would behave the same in neardns depends on every block. */
#include "import/plan.h"

#include <string.h>

enum {
    MAX_ALIASES = 500,
};

void nd_aliases_add(struct nd_plan_block *block, struct nd_plan_alias alias)
{
    struct nd_plan_alias **end = &block->plan->aliases;
    for (size_t count = 1; *end; end = &(*end)->next)
        if (++count > MAX_ALIASES)
            nd_job_fail(block->job, alias.line, "over %d aliases; write them in record",
                        MAX_ALIASES);
    *end = nd_job_alloc(block->job, sizeof(alias));
    **end = alias;
    (*end)->block = block;
}

static bool covers(const struct nd_plan_alias *alias, const char *name)
{
    return alias->with_subtree ? nd_word_within(name, alias->name) : strcmp(name, alias->name) == 0;
}

static bool has_record(const struct nd_plan *plan, const char *name)
{
    for (const struct nd_word *record = plan->records; record; record = record->next)
        if (nd_word_after(nd_word_after(record->text, name) ?: "", ". "))
            return true;
    return false;
}

static bool leads_to_alias(const struct nd_plan *plan, const struct nd_plan_alias *alias)
{
    for (const struct nd_plan_alias *other = plan->aliases; other; other = other->next)
        if (covers(other, alias->target))
            return true;
    return false;
}

/* Whether a zone below the alias gets a section. A wildcard record does not cover such a zone. */
static bool has_zone_below(const struct nd_plan *plan, const struct nd_plan_alias *alias)
{
    for (size_t i = 0; i < plan->zone_count; i++) {
        const char *zone = plan->zones[i].name;
        if (covers(alias, zone) && strcmp(zone, alias->name) != 0 &&
            nd_plan_block_for(plan, zone) == alias->block)
            return true;
    }
    return false;
}

static bool have_same_servers(const struct nd_plan_forward *a, const struct nd_plan_forward *b)
{
    if (!a || !b || a->uses_resolv_conf != b->uses_resolv_conf ||
        a->server_count != b->server_count)
        return false;
    for (size_t i = 0; i < a->server_count; i++)
        if (strcmp(a->servers[i], b->servers[i]) != 0)
            return false;
    return true;
}

static bool target_keeps_its_servers(const struct nd_plan *plan, const struct nd_plan_alias *alias)
{
    const struct nd_plan_block *home = nd_plan_block_for(plan, alias->target);
    return !alias->stays_in_block || home == alias->block ||
           have_same_servers(nd_plan_forward_in(alias->block, alias->target),
                             nd_plan_forward_in(home, alias->target));
}

/* Returns the reason why a CNAME record would behave differently from the Corefile, or NULL. */
static const char *find_obstacle(const struct nd_plan *plan, const struct nd_plan_alias *alias)
{
    if (!nd_word_is_host_name(alias->name) || !nd_word_is_host_name(alias->target) ||
        strlen(alias->name) > ND_PLAN_MAX_WILDCARD_BYTES)
        return "it is not from one host's name to another";
    if (nd_plan_block_for(plan, alias->name) != alias->block)
        return "CoreDNS never looks for it in this block";
    if (has_record(plan, alias->name))
        return "the name has another record";
    if (leads_to_alias(plan, alias))
        return "it leads to another alias";
    if (has_zone_below(plan, alias))
        return "a zone below it has settings of its own";
    if (!target_keeps_its_servers(plan, alias))
        return "CoreDNS asks this block's servers for its target, but neardns would ask those of "
               "the target's zone";
    return NULL;
}

void nd_aliases_make_records(struct nd_plan *plan)
{
    for (const struct nd_plan_alias *alias = plan->aliases; alias; alias = alias->next) {
        const char *obstacle = find_obstacle(plan, alias);
        if (obstacle) {
            nd_job_leftover(plan->job, alias->line,
                            "%.64s: left out, because %s; if you want it, write a CNAME in record",
                            alias->name, obstacle);
            continue;
        }

        const char *data = nd_job_format(plan->job, "CNAME %s.", alias->target);
        nd_plan_add_record(alias->block, alias->line, alias->name, alias->ttl_s, data);
        if (alias->with_subtree)
            nd_plan_add_record(alias->block, alias->line,
                               nd_job_format(plan->job, "*.%s", alias->name), alias->ttl_s, data);
    }
}
