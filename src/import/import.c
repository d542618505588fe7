/* Runs the steps of an import in order, and reads the keys of server blocks, which name their zones
 * and ports. */
#include "import/plan.h"

#include <errno.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

enum {
    DNS_PORT = 53
};

struct key {
    const char *zone; /* as written; NULL if the key is not for plain DNS */
    long port;
};

static struct key parse_key(struct nd_job *job, const char *word)
{
    word = nd_word_after(word, "dns://") ?: word;
    if (strstr(word, "://"))
        return (struct key){ 0 };

    const char *colon = strrchr(word, ':');
    long port = colon ? nd_word_number(colon + 1) : -1;
    if (port < 0)
        return (struct key){ word, DNS_PORT };
    return (struct key){ colon == word ? "." : nd_job_copy(job, word, colon - word), port };
}

/* Returns the port whose blocks are imported: 53 if any block has it, or else the port of the first
 * key. A server without a block on port 53 is normally behind a Service that maps port 53 to its
 * port. */
static long find_main_port(struct nd_job *job, const struct nd_statement *blocks)
{
    long port = 0;
    unsigned line = 0;
    for (const struct nd_statement *block = blocks; block; block = block->next) {
        for (size_t i = 0; i < block->count && block->has_braces; i++) {
            struct key key = parse_key(job, block->words[i]);
            if (key.port == DNS_PORT)
                return DNS_PORT;
            if (port == 0) {
                port = key.port;
                line = block->line;
            }
        }
    }
    if (port)
        nd_job_leftover(
            job, line,
            "port %ld: these zones are now served on port 53; to keep this port, change listen",
            port);
    return port;
}

static void add_key(struct nd_plan_block *block, const char *word, long main_port)
{
    struct nd_job *job = block->job;
    unsigned line = block->statement->line;
    struct key key = parse_key(job, word);
    struct nd_word *zones = NULL;

    if (!key.zone)
        nd_job_leftover(job, line,
                        "%.64s: left out, because neardns serves plain DNS; keep CoreDNS for it",
                        word);
    else if (key.port != main_port)
        nd_job_leftover(
            job, line,
            "%.64s: left out, because ports cannot have zones of their own; if a zone is "
            "forwarded to this port, give it this block's servers",
            word);
    else
        nd_word_zones(job, line, key.zone, &zones);

    for (; zones; zones = zones->next) {
        struct nd_plan_zone *zone = nd_plan_zone(block->plan, zones->text, line);
        if (zone->key_block) {
            nd_job_leftover(job, line,
                            "%.64s: left out, because line %u has this zone too; merge the two",
                            word, zone->line);
            continue;
        }
        zone->key_block = block;
        zone->line = line;
        nd_words_push(job, &block->zones, zone->name);
    }
}

static bool is_for_all_clients(struct nd_job *job, const struct nd_statement *block)
{
    for (const struct nd_statement *each = block->body; each; each = each->next) {
        if (nd_statement_is(each, "view")) {
            nd_job_leftover(
                job, each->line,
                "view: this whole block is left out, because all clients get the same answers; "
                "keep CoreDNS for the clients that need it");
            return false;
        }
    }
    return true;
}

static void add_blocks(struct nd_plan *plan, const struct nd_statement *statements)
{
    struct nd_job *job = plan->job;
    long main_port = find_main_port(job, statements);
    struct nd_plan_block **last = &plan->blocks;

    for (const struct nd_statement *each = statements; each; each = each->next) {
        if (!each->has_braces) {
            nd_job_leftover(job, each->line, "%.64s: not in a server block; move it into one",
                            each->words[0]);
        } else if (is_for_all_clients(job, each)) {
            struct nd_plan_block *block = nd_job_alloc(job, sizeof(*block));
            *block = (struct nd_plan_block){ .job = job, .plan = plan, .statement = each };
            for (size_t i = 0; i < each->count; i++)
                add_key(block, each->words[i], main_port);
            if (block->zones) {
                *last = block;
                last = &block->next;
            }
        }
    }
}

static const char *check_text(struct nd_job *job, const char *input, size_t len)
{
    if (len > ND_IMPORT_MAX_BYTES)
        nd_job_fail(job, 0, "larger than 1 MiB, the limit of a ConfigMap; give only the Corefile");
    if (memchr(input, 0, len))
        nd_job_fail(job, 0, "has zero bytes, as UTF-16 does; save it as UTF-8");
    char *text = nd_job_copy(job, input, len);

    /* Text that was copied from a web page has no-break spaces, which CoreDNS reads as spaces. */
    for (char *at = text; (at = strstr(at, NO_BREAK_SPACE));)
        memset(at, ' ', strlen(NO_BREAK_SPACE));
    for (const char *cr = strchr(text, '\r'); cr; cr = strchr(cr + 1, '\r'))
        if (cr[1] && cr[1] != '\n' && cr[1] != '\r')
            nd_job_fail(job, 0, "has a line that ends in CR alone; end lines with LF or CRLF");
    return nd_word_after(text, BYTE_ORDER_MARK) ?: text;
}

static const char *translate(struct nd_job *job, const char *input, size_t len)
{
    const char *text = check_text(job, input, len);
    const struct nd_statement *statements = nd_corefile_parse(job, nd_manifest_unwrap(job, text));
    if (!statements && !job->result->leftovers)
        nd_job_fail(job, 0, "has no server block, such as \".:53 { ... }\"");

    struct nd_plan *plan = nd_job_alloc(job, sizeof(*plan));
    plan->job = job;
    plan->records_end = &plan->records;
    nd_plan_zone(plan, ".", 0);
    add_blocks(plan, statements);
    for (struct nd_plan_block *block = plan->blocks; block; block = block->next) {
        nd_directives_apply(nd_directives, block, block->statement->body);
        nd_hosts_make_records(block);
    }
    nd_plan_settle(plan);
    nd_plan_check_log(plan);
    nd_aliases_make_records(plan);
    return nd_plan_print(plan);
}

int nd_import_corefile(const char *input, size_t len, enum nd_import_form form,
                       struct nd_import *out)
{
    *out = (struct nd_import){ .form = form };
    struct nd_job job = { .result = out };

    switch (setjmp(job.failed)) {
    case 0:
        out->conf = translate(&job, input, len);
        return 0;
    case ENOMEM:
        return -ENOMEM;
    default:
        return -EINVAL;
    }
}
