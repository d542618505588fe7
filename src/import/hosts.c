/* Translates the directive `hosts`. Its entries become values of the setting `record`, so other
 * types for the same names are not forwarded. */
#include "import/plan.h"

#include <string.h>

#include "util/addr.h"

enum {
    MAX_RECORDS = 10000
};

static bool parse_address(const char *word, union nd_addr *out)
{
    return !strpbrk(word, "%[") && nd_addr_parse(word, 1, out) == 0 &&
           (out->sa.sa_family == AF_INET6 || !strchr(word, ':'));
}

static void carry_fallthrough(struct nd_plan_block *block, const struct nd_statement *option)
{
    block->hosts.falls_through = option->count == 1;
}

static void carry_no_reverse(struct nd_plan_block *block,
                             const struct nd_statement *option ND_UNUSED)
{
    block->hosts.no_reverse = true;
}

static void carry_ttl(struct nd_plan_block *block, const struct nd_statement *option)
{
    long ttl_s = nd_word_number(option->words[1]);
    if (ttl_s >= 1 && ttl_s <= ND_PLAN_MAX_TTL_S)
        block->hosts.ttl_s = ttl_s;
    else
        nd_job_leftover(block->job, option->line, "ttl: give a number of seconds from 1 to %d",
                        ND_PLAN_MAX_TTL_S);
}

static void check_entry(struct nd_plan_block *block, const struct nd_statement *entry)
{
    union nd_addr addr;
    if (entry->count < 2 || !parse_address(entry->words[0], &addr))
        nd_job_leftover(block->job, entry->line, "%.64s: write an IP address, and then its names",
                        entry->words[0]);
}

static const struct nd_directive options[] = {
    { "fallthrough", .carry = carry_fallthrough },
    { "no_reverse", .carry = carry_no_reverse },
    { "ttl", .carry = carry_ttl },
    { "reload", .note = "built into neardns" },
    { NULL, .carry = check_entry },
};

void nd_carry_hosts(struct nd_plan_block *block, const struct nd_statement *statement)
{
    if (block->hosts.statement) {
        nd_job_leftover(block->job, statement->line,
                        "hosts: the block already has a hosts directive; merge the two");
        return;
    }
    block->hosts = (struct nd_plan_hosts){
        .zones = nd_directive_zones(block, statement, 2),
        .statement = statement,
        .ttl_s = ND_PLAN_MAX_TTL_S,
    };
    nd_directives_apply(options, block, statement->body);

    if (statement->count > 1 || !statement->body)
        nd_job_leftover(block->job, statement->line,
                        "hosts %.64s: mount the file in the DaemonSet and name it in the setting "
                        "hosts, which applies to all zones",
                        statement->words[1] ?: "/etc/hosts");
    else
        nd_job_note(block->job, statement->line, "hosts: the pod's own /etc/hosts is not read");
    if (!block->hosts.falls_through)
        nd_job_leftover(block->job, statement->line,
                        "hosts: without a plain fallthrough CoreDNS fails other names, but neardns "
                        "forwards them; to deny them, add their zone to local-zone");
}

void nd_plan_add_record(struct nd_plan_block *block, unsigned line, const char *name, long ttl_s,
                        const char *data)
{
    if (nd_words_cover(block->cache.zones, name) && block->cache.ttl_s > 0)
        ttl_s = ND_MIN(ttl_s, block->cache.ttl_s);

    if (++block->plan->record_count > MAX_RECORDS)
        nd_job_fail(block->job, line, "over %d records; move them to a hosts file", MAX_RECORDS);
    nd_words_push(block->job, block->plan->records_end,
                  nd_job_format(block->job, "%s. %ld %s", name, ttl_s, data));
    block->plan->records_end = &(*block->plan->records_end)->next;
}

/* Returns false if CoreDNS would never ask this directive for the name. */
static bool add_record(struct nd_plan_block *block, const char *name, const char *type,
                       const char *data)
{
    if (nd_plan_block_for(block->plan, name) != block || !nd_words_cover(block->hosts.zones, name))
        return false;
    nd_plan_add_record(block, block->hosts.statement->line, name, block->hosts.ttl_s,
                       nd_job_format(block->job, "%s %s", type, data));
    return true;
}

static void add_entry(struct nd_plan_block *block, const struct nd_statement *entry,
                      const union nd_addr *addr)
{
    struct nd_job *job = block->job;
    struct nd_addr_text host = nd_addr_host_text(addr);
    bool is_ipv4 = addr->sa.sa_family == AF_INET;
    struct nd_word *reverse = NULL;
    nd_word_zones(job, entry->line, nd_job_format(job, "%s/%d", host.s, is_ipv4 ? 32 : 128),
                  &reverse);

    for (size_t i = 1; i < entry->count; i++) {
        const char *name = nd_word_name(job, entry->words[i]);
        if (!name || !nd_word_is_host_name(name)) {
            nd_job_leftover(job, entry->line,
                            "%.64s: not a host name; use the setting record for it",
                            entry->words[i]);
            continue;
        }
        if (!add_record(block, name, is_ipv4 ? "A" : "AAAA", host.s))
            nd_job_leftover(
                job, entry->line,
                "%.64s: left out, because CoreDNS never looks for it in this block; if you "
                "want it, add it to the setting record",
                name);
        if (reverse && !block->hosts.no_reverse)
            add_record(block, reverse->text, "PTR", nd_job_format(job, "%s.", name));
    }
}

void nd_hosts_make_records(struct nd_plan_block *block)
{
    const struct nd_statement *hosts = block->hosts.statement;
    for (const struct nd_statement *each = hosts ? hosts->body : NULL; each; each = each->next) {
        union nd_addr addr;
        if (parse_address(each->words[0], &addr))
            add_entry(block, each, &addr);
    }
}
