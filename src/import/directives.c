/* The table of Corefile directives, and the translations that are too short for a file of their
 * own. docs/coming-from.md has the same table for users. */
#include "import/plan.h"

#include <string.h>

enum {
    MIN_BUFSIZE = 512,
    DEFAULT_BUFSIZE = 1232,
    MAX_BUFSIZE = 4096,
};

static bool is_link_local(const char *address)
{
    return nd_word_after(address, "169.254.") != NULL;
}

/* NodeLocal DNSCache binds a link-local address, and then the ClusterIP of the DNS Service. */
static void carry_bind(struct nd_plan_block *block, const struct nd_statement *bind)
{
    for (size_t i = 1; i < bind->count; i++) {
        const char *word = bind->words[i];
        if (nd_word_placeholder(word) || strcmp(word, "169.254.20.10") == 0)
            nd_job_note(block->job, bind->line,
                        "bind: the setting listen has the DaemonSet's addresses");
        else if (i == 2 && is_link_local(bind->words[1]) && !is_link_local(word))
            nd_job_note(block->job, bind->line,
                        "bind %.64s: taken to be the DNS Service's ClusterIP, which is in listen",
                        word);
        else
            nd_job_leftover(
                block->job, bind->line,
                "bind %.64s: the DaemonSet listens on 169.254.20.10 and the DNS Service's "
                "ClusterIP; if pods use another address, add it to listen and to the "
                "--address arguments of neardns-node",
                word);
    }
    if (bind->body)
        nd_job_leftover(block->job, bind->body->line,
                        "bind: neardns has no options for it; name each address in listen");
}

static void carry_prometheus(struct nd_plan_block *block, const struct nd_statement *prometheus)
{
    const char *port = prometheus->count == 2 ? strrchr(prometheus->words[1], ':') : NULL;
    if (port && strcmp(port, ":9253") == 0)
        nd_job_note(
            block->job, prometheus->line,
            "prometheus: the setting http serves /metrics; docs/monitoring.md lists the metrics");
    else
        nd_job_leftover(block->job, prometheus->line,
                        "prometheus: metrics are on port 9253, like the probes; scrape that port");
}

static void carry_bufsize(struct nd_plan_block *block, const struct nd_statement *bufsize)
{
    long size = bufsize->count == 1 ? DEFAULT_BUFSIZE : nd_word_number(bufsize->words[1]);
    if (size < MIN_BUFSIZE || size > MAX_BUFSIZE) {
        nd_job_leftover(block->job, bufsize->line, "bufsize: give a number from %d to %d",
                        MIN_BUFSIZE, MAX_BUFSIZE);
        return;
    }
    block->udp_size = size;
    block->udp_size_line = bufsize->line;
    nd_job_note(block->job, bufsize->line, "bufsize: servers are always offered 1232 bytes");
}

static void carry_loadbalance(struct nd_plan_block *block, const struct nd_statement *balance)
{
    block->rotates = true;
    if (balance->body || (balance->count > 1 && strcmp(balance->words[1], "round_robin") != 0))
        nd_job_leftover(
            block->job, balance->line,
            "loadbalance: addresses have no weights or preferences; " ND_MOVE_TO_CLUSTER_DNS);
    else
        nd_job_note(
            block->job, balance->line,
            "loadbalance: addresses are rotated and not shuffled; MX records keep their order");
}

const struct nd_directive nd_directives[] = {
    { "bind", .carry = carry_bind },
    { "bufsize", .carry = carry_bufsize },
    { "cache", .carry = nd_carry_cache },
    { "forward", .carry = nd_carry_forward },
    { "hosts", .carry = nd_carry_hosts },
    { "kubernetes", .carry = nd_carry_kubernetes },
    { "loadbalance", .carry = carry_loadbalance },
    { "log", .carry = nd_carry_log },
    { "prometheus", .carry = carry_prometheus },
    { "rewrite", .carry = nd_carry_rewrite },
    { "template", .carry = nd_carry_template },

    { "errors", .note = "built into neardns" },
    { "health", .note = "the setting http serves /health, on port 9253" },
    { "loop", .note = "built into neardns" },
    { "ready", .note = "the setting http serves /readyz, on port 9253" },
    { "reload", .note = "built into neardns" },

    { "acl",
      .leftover = "these settings serve every client; to limit that for all zones, set allow" },
    { "autopath", .leftover = "remove it; kubernetes = true speeds up search lists instead" },
    { "debug", .leftover = "remove it, and use neardnsctl status" },
    { "dns64", .leftover = ND_MOVE_TO_CLUSTER_DNS },
    { "file",
      .leftover = "list its records in the setting record, or forward the zone to its server" },
    { "proxy", .leftover = "change it to forward, which replaced it in CoreDNS, and import again" },
    { NULL, .leftover = "neardns has nothing like it; remove it, or " ND_MOVE_TO_CLUSTER_DNS },
};

static void note_built_in(struct nd_job *job, const struct nd_directive *row,
                          const struct nd_statement *statement)
{
    nd_job_note(job, statement->line, "%s: %s", row->name, row->note);
    for (const struct nd_statement *option = statement->body; option; option = option->next)
        nd_job_leftover(job, option->line, "%.64s: neardns has no such option of %s; remove it",
                        option->words[0], row->name);
}

void nd_directives_apply(const struct nd_directive *table, struct nd_plan_block *block,
                         const struct nd_statement *list)
{
    for (; list; list = list->next) {
        const struct nd_directive *row = table;
        while (row->name && !nd_statement_is(list, row->name))
            row++;

        if (nd_is_template_tag(list->words[0]))
            nd_job_leftover(block->job, list->line, "%.64s: render the template, and import that",
                            list->words[0]);
        else if (row->carry)
            row->carry(block, list);
        else if (row->note)
            note_built_in(block->job, row, list);
        else
            nd_job_leftover(block->job, list->line, "%.64s: %s", row->name ?: list->words[0],
                            row->leftover);
    }
}

struct nd_word *nd_directive_zones(struct nd_plan_block *block,
                                   const struct nd_statement *statement, size_t first)
{
    struct nd_word *zones = NULL;
    size_t count = 0;
    for (size_t i = first; i < statement->count; i++) {
        const struct nd_word *old = zones;
        nd_word_zones(block->job, statement->line, statement->words[i], &zones);
        for (const struct nd_word *zone = zones; zone != old; zone = zone->next)
            if (++count > ND_PLAN_MAX_ZONES)
                nd_job_fail(block->job, statement->line, "over %d zones", ND_PLAN_MAX_ZONES);
    }
    return first < statement->count ? zones : block->zones;
}
