/* Translates the directive `cache` and its options. */
#include "import/plan.h"

enum {
    DEFAULT_NEGATIVE_TTL_S = 1800,
    DEFAULT_MIN_TTL_S = 5,
    DEFAULT_STALE_S = 3600,
    MAX_STALE_S = 7 * 24 * 3600,
    ROOMY_ENTRIES = 50000, /* the DaemonSet's cache-size holds this many with ease */
};

/* Reads word `at` into *ttl_s. If *ttl_s is 0, the option `disable` has set it, and it stays 0. */
static void read_ttl(struct nd_plan_block *block, const struct nd_statement *statement, size_t at,
                     long *ttl_s)
{
    long given_s = nd_word_number(statement->words[at]);
    if (given_s < 1 || given_s > ND_PLAN_MAX_TTL_S)
        nd_job_leftover(
            block->job, statement->line,
            "%.64s: neardns takes a TTL from 1 to %d seconds, not %.64s; choose one in that range",
            statement->words[0], ND_PLAN_MAX_TTL_S, statement->words[at]);
    if (given_s >= 1 && *ttl_s != 0)
        *ttl_s = ND_MIN(given_s, ND_PLAN_MAX_TTL_S);
}

/* Reads the option "success|denial CAPACITY [TTL [MINTTL]]". */
static void carry_limits(struct nd_plan_block *block, const struct nd_statement *option)
{
    struct nd_plan_cache *cache = &block->cache;
    bool is_success = nd_statement_is(option, "success");
    const char *name = is_success ? "success" : "denial";

    long entries = nd_word_number(option->words[1]);
    if (entries < 0 || entries > ROOMY_ENTRIES)
        nd_job_leftover(block->job, option->line,
                        "%s: this many entries may not fit in the cache; raise cache-size, which "
                        "is in bytes, and the DaemonSet's memory limit",
                        name);
    else
        nd_job_note(block->job, option->line,
                    "cache capacities: all zones share one cache, whose cache-size is in bytes");

    if (option->count > 2)
        read_ttl(block, option, 2, is_success ? &cache->ttl_s : &cache->negative_ttl_s);
    if (option->count <= 3 || nd_word_number(option->words[3]) == 0)
        return;
    if (is_success)
        read_ttl(block, option, 3, &cache->min_ttl_s);
    else
        nd_job_leftover(block->job, option->line,
                        "denial: neardns raises no denial's TTL to a minimum of %.64s; raise the "
                        "negative TTL in the zone's SOA record instead",
                        option->words[3]);
}

static void carry_serve_stale(struct nd_plan_block *block, const struct nd_statement *option)
{
    long stale_s = option->count > 1 ? nd_word_duration_s(option->words[1]) : DEFAULT_STALE_S;
    if (stale_s < 0 || stale_s > MAX_STALE_S)
        nd_job_leftover(block->job, option->line,
                        "serve_stale: this time cannot be used; set max-stale to at most 7d");
    block->cache.stale_s = ND_MIN(stale_s, MAX_STALE_S);
    nd_job_note(block->job, option->line,
                "serve_stale: a stale answer is served only if a fresh one does not come in time");
}

static void carry_disable(struct nd_plan_block *block, const struct nd_statement *option)
{
    if (option->count == 2 && strcasecmp(option->words[1], "success") == 0)
        block->cache.ttl_s = 0;
    else if (option->count == 2 && strcasecmp(option->words[1], "denial") == 0)
        block->cache.negative_ttl_s = 0;
    else
        nd_job_leftover(
            block->job, option->line,
            "disable: give each of its zones a section, with max-ttl = 0 for success or "
            "max-negative-ttl = 0 for denial");
}

static const struct nd_directive options[] = {
    { "denial", .carry = carry_limits },
    { "disable", .carry = carry_disable },
    { "serve_stale", .carry = carry_serve_stale },
    { "success", .carry = carry_limits },
    { "prefetch", .note = "answers in use are always refreshed; see refresh-rate" },
    { "keepttl", .leftover = "TTLs always count down; remove it" },
    { "servfail", .leftover = "neardns decides how long to remember a failure; remove it" },
    { NULL, .leftover = "neardns has no such option of cache; remove it" },
};

void nd_carry_cache(struct nd_plan_block *block, const struct nd_statement *statement)
{
    struct nd_plan_cache *cache = &block->cache;
    if (cache->zones) {
        nd_job_leftover(block->job, statement->line,
                        "cache: the block already has a cache directive; merge the two");
        return;
    }

    bool has_ttl = nd_word_number(statement->words[1]) >= 0 ||
                   (statement->count > 1 && (nd_word_duration_s(statement->words[1]) >= 0 ||
                                             statement->words[1][0] == '{'));
    *cache = (struct nd_plan_cache){
        .zones = nd_directive_zones(block, statement, has_ttl ? 2 : 1),
        .ttl_s = ND_PLAN_MAX_TTL_S,
        .min_ttl_s = -1,
        .negative_ttl_s = DEFAULT_NEGATIVE_TTL_S,
        .stale_s = -1,
    };
    if (has_ttl) {
        read_ttl(block, statement, 1, &cache->ttl_s);
        cache->negative_ttl_s = cache->ttl_s;
    }
    nd_plan_add_zones(block, cache->zones, statement->line);
    nd_directives_apply(options, block, statement->body);
    nd_job_note(block->job, statement->line,
                "cache: TTLs are not raised to %d s by default (see min-ttl), and max-stale lets "
                "expired answers be served while servers fail",
                DEFAULT_MIN_TTL_S);
}
