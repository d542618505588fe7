/* Translates `forward` and `kubernetes`, the directives that say which servers answer a zone. */
#include "import/plan.h"

#include <string.h>

#include "util/addr.h"

#define NO_TUNING "neardns checks servers and keeps connections by its own rules; remove it"
#define NO_SECOND_OPINION \
    "neardns decides itself when to ask another server; give each zone one list of servers"

enum {
    DNS_PORT = 53,
    TLS_PORT = 853,
    MIN_PENDING = 4,
    MAX_PENDING = 65536,
};

static void carry_except(struct nd_plan_block *block, const struct nd_statement *except)
{
    struct nd_word *zones = except->count > 1 ? nd_directive_zones(block, except, 1) : NULL;
    nd_plan_add_zones(block, zones, except->line);
    for (; zones; zones = zones->next)
        nd_words_push(block->job, &block->forward->except, zones->text);
}

static void carry_force_tcp(struct nd_plan_block *block, const struct nd_statement *option)
{
    block->forward->tcp = true;
    nd_job_note(block->job, option->line,
                "force_tcp: tcp = true uses UDP only while all connections to a server are busy");
}

static void carry_max_concurrent(struct nd_plan_block *block, const struct nd_statement *option)
{
    long most = nd_word_number(option->words[1]);
    if (most >= MIN_PENDING && most <= MAX_PENDING)
        block->forward->max_pending = most;
    else
        nd_job_leftover(
            block->job, option->line,
            "max_concurrent: this limit cannot be used; set max-pending to a number from %d to %d",
            MIN_PENDING, MAX_PENDING);
}

static void carry_policy(struct nd_plan_block *block, const struct nd_statement *policy)
{
    block->forward->is_sequential =
        policy->count == 2 && strcasecmp(policy->words[1], "sequential") == 0;
    if (!block->forward->is_sequential)
        nd_job_leftover(block->job, policy->line,
                        "policy: servers are asked in their order; put the best first");
}

static void carry_tls(struct nd_plan_block *block, const struct nd_statement *tls)
{
    if (tls->count > 2)
        nd_job_leftover(
            block->job, tls->line,
            "tls: neardns sends no client certificate; forward through a proxy that does");
    else if (tls->count == 2)
        nd_job_leftover(block->job, tls->line,
                        "tls: mount %.64s in the DaemonSet and name it in tls-ca-file, which "
                        "applies to all zones",
                        tls->words[1]);
}

static void carry_tls_servername(struct nd_plan_block *block, const struct nd_statement *option)
{
    const char *name = option->count == 2 ? nd_word_name(block->job, option->words[1]) : NULL;
    if (name && strcmp(name, ".") != 0)
        block->forward->tls_name = name;
    else
        nd_job_leftover(block->job, option->line,
                        "tls_servername: not a domain name; write each server as tls://ADDR#NAME");
}

static const struct nd_directive options[] = {
    { "except", .carry = carry_except },
    { "force_tcp", .carry = carry_force_tcp },
    { "max_concurrent", .carry = carry_max_concurrent },
    { "policy", .carry = carry_policy },
    { "tls", .carry = carry_tls },
    { "tls_servername", .carry = carry_tls_servername },
    { "prefer_udp", .note = "servers are asked over UDP first, unless tcp = true" },
    { "expire", .leftover = NO_TUNING },
    { "health_check", .leftover = NO_TUNING },
    { "max_fails", .leftover = NO_TUNING },
    { "failover", .leftover = NO_SECOND_OPINION },
    { "next", .leftover = NO_SECOND_OPINION },
    { NULL, .leftover = "neardns has no such option of forward; remove it" },
};

/* Returns the server in the syntax of neardns.conf, or NULL. Without tls_servername, CoreDNS
 * expects a certificate for the server's IP address, so that address becomes the TLS name. */
static const char *server_text(struct nd_plan_block *block, const char *word)
{
    struct nd_job *job = block->job;
    if (nd_word_placeholder(word) == ND_PLACEHOLDER_CLUSTER_DNS)
        return ND_PLAN_CLUSTER_DNS;

    const char *tls = nd_word_after(word, "tls://");
    const char *address = tls ?: nd_word_after(word, "dns://") ?: word;
    uint16_t usual_port = tls ? TLS_PORT : DNS_PORT;
    union nd_addr addr;
    if (strchr(address, '%') || nd_addr_parse(address, usual_port, &addr) < 0)
        return tls ? NULL : nd_word_variable(job, block->forward->line, address);

    struct nd_addr_text host = nd_addr_host_text(&addr);
    struct nd_addr_text text = nd_addr_port(&addr) == usual_port ? host : nd_addr_text(&addr);
    if (tls)
        return nd_job_format(job, "tls://%s#%s", text.s, block->forward->tls_name ?: host.s);
    return nd_job_format(job, "%s", text.s);
}

static bool is_resolv_conf(const char *word)
{
    return strcmp(word, "/etc/resolv.conf") == 0 ||
           nd_word_placeholder(word) == ND_PLACEHOLDER_NODE_SERVERS;
}

static void add_server(struct nd_plan_block *block, const char *word, bool with_tls)
{
    struct nd_plan_forward *forward = block->forward;
    const char *server = server_text(block, word), *advice = NULL;

    if (is_resolv_conf(word))
        advice = "a file cannot be one of several servers; write its addresses in upstream";
    else if (word[0] == '/')
        advice = "mount the file and name it in resolv-conf, or write its addresses in upstream";
    else if (!server)
        advice = "not an IP address; write the server's address in upstream";
    else if (with_tls && !nd_word_after(server, "tls://"))
        advice = "left out, because all of a zone's servers use TLS or none does; use one kind";
    else if (forward->server_count == ND_PLAN_MAX_SERVERS)
        advice = "left out, because a zone has at most 8 servers; list the best 8";
    else
        forward->servers[forward->server_count++] = server;

    if (advice)
        nd_job_leftover(block->job, forward->line, "forward to %.64s: %s", word, advice);
}

static void add_servers(struct nd_plan_block *block, const char *const *words)
{
    struct nd_plan_forward *forward = block->forward;
    forward->uses_resolv_conf = !words[1] && is_resolv_conf(words[0]);

    bool with_tls = false;
    for (const char *const *word = words; *word; word++)
        with_tls |= nd_word_after(*word, "tls://") != NULL;
    for (; *words && !forward->uses_resolv_conf; words++)
        add_server(block, *words, with_tls);

    if (forward->server_count > 1 && !forward->is_sequential)
        nd_job_note(block->job, forward->line,
                    "forward: servers are asked in their order, and not at random");
}

static struct nd_plan_forward *insert(struct nd_plan_block *block, struct nd_plan_forward **link,
                                      unsigned line)
{
    struct nd_plan_forward *forward = nd_job_alloc(block->job, sizeof(*forward));
    *forward = (struct nd_plan_forward){ .next = *link, .line = line };
    return *link = forward;
}

void nd_carry_forward(struct nd_plan_block *block, const struct nd_statement *statement)
{
    if (statement->count < 3) {
        nd_job_leftover(block->job, statement->line, "forward: give a zone, and then its servers");
        return;
    }

    struct nd_plan_forward **last = &block->forwards;
    while (*last)
        last = &(*last)->next;
    struct nd_plan_forward *forward = block->forward = insert(block, last, statement->line);

    nd_word_zones(block->job, forward->line, statement->words[1], &forward->zones);
    if (forward->zones && forward->zones->next)
        nd_job_leftover(
            block->job, forward->line,
            "forward %.64s: CoreDNS forwards only the first reverse zone of this range, "
            "but these settings forward all of them; remove the sections that you do not want",
            statement->words[1]);
    nd_plan_add_zones(block, forward->zones, forward->line);
    nd_directives_apply(options, block, statement->body);
    add_servers(block, statement->words + 2);
}

/* CoreDNS runs kubernetes before any forward, wherever it is written. */
void nd_carry_kubernetes(struct nd_plan_block *block, const struct nd_statement *statement)
{
    struct nd_plan_forward *forward = insert(block, &block->forwards, statement->line);
    forward->zones = nd_directive_zones(block, statement, 1);
    forward->servers[forward->server_count++] = ND_PLAN_CLUSTER_DNS;
    nd_plan_add_zones(block, forward->zones, forward->line);

    for (const struct nd_word *zone = forward->zones; zone; zone = zone->next)
        if (!nd_word_within(zone->text, "arpa") && strcmp(zone->text, ".") != 0)
            block->plan->cluster_domain = zone->text;
    nd_job_leftover(
        block->job, statement->line,
        "kubernetes: its zones are forwarded to the cluster's DNS; keep CoreDNS running "
        "there, with this directive and its options");
}
