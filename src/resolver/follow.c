#include "resolver/follow.h"

#include "resolver/alias.h"
#include "resolver/derived.h"
#include "resolver/policy.h"
#include "resolver/witness.h"

/* Returns the TTL that the target allows the joined chain. The chain's entry is not told when a
 * local record is removed, or when the first server of the target's zone comes back, so in those
 * cases its TTL is brief. */
static uint32_t target_ttl_s(const struct nd_context *cx, const struct nd_delivery *target)
{
    const struct nd_zone *zone = nd_zones_find(&cx->zones, target->answer->body);
    if (target->outcome == ND_OUTCOME_STALE)
        return 1;
    if (target->outcome == ND_OUTCOME_LOCAL || zone->servers[0].health != ND_SERVER_UP)
        return ND_MIN(target->ttl_s, ND_BRIEF_TTL_S);
    return target->ttl_s;
}

/* Returns the answer for the chain's target. If the target has a derived answer, `answer` is for
 * its source and has to be converted. The TTL is then brief, because the chain's entry is not told
 * when a local alias is removed. */
static const struct nd_answer *answer_for_target(const struct nd_fetch *fetch,
                                                 const struct nd_answer *answer, uint32_t *ttl_s)
{
    struct nd_chain chain;
    nd_chain_start(&chain, fetch->kept.answer);
    while (chain.aliases < fetch->kept_aliases && nd_chain_step(&chain, fetch->kept.answer))
        continue;
    if (nd_answer_is_for(answer, &chain.key))
        return answer;

    *ttl_s = ND_MIN(*ttl_s, ND_BRIEF_TTL_S);
    return nd_derived_answer(fetch->table->cx, &chain.key, answer, ttl_s);
}

/* Joins the target's answer to the kept chain, and keeps the result instead. Returns whether it
 * could. */
static bool keep_joined(struct nd_fetch *fetch, const struct nd_answer *target)
{
    uint32_t ttl_s = fetch->kept.facts.ttl_s;
    const struct nd_answer *rest = answer_for_target(fetch, target, &ttl_s);
    union nd_answer_buffer *buffer = rest ? malloc(sizeof(*buffer)) : NULL;
    if (!buffer)
        return false;

    struct nd_found joined = { .answer = &buffer->answer,
                               .rank = fetch->kept.rank,
                               .provenance = fetch->kept.provenance };
    int ret = nd_answer_join(fetch->kept.answer, fetch->kept_aliases, rest, buffer, &joined.facts);
    joined.facts.ttl_s = ttl_s;
    joined.provenance.joined = true;
    bool kept = ret == 0 && nd_pending_keep(fetch, &joined);
    free(buffer);
    return kept;
}

/* Called with the target's answer. If there is none, the chain is used as the server gave it, but
 * with a brief TTL. */
static void on_target(struct nd_waiter *follower, const struct nd_delivery *target)
{
    struct nd_fetch *fetch = ND_CONTAINER(follower, struct nd_fetch, follower);
    if (!target)
        return;

    uint32_t ttl_s = fetch->kept.facts.negative ? 1 : ND_BRIEF_TTL_S;
    if (target->answer && keep_joined(fetch, target->answer))
        ttl_s = target_ttl_s(fetch->table->cx, target);
    fetch->kept.facts.ttl_s = ND_MIN(fetch->kept.facts.ttl_s, ttl_s);
    fetch->state = ND_FETCH_FOLLOWED;
    nd_pending_wake_at(fetch, fetch->table->cx->now_ms);
}

bool nd_follow_begin(struct nd_fetch *fetch, const struct nd_chain *chain, struct nd_key *wanted)
{
    struct nd_context *cx = fetch->table->cx;
    fetch->state = ND_FETCH_FOLLOWING;
    fetch->kept_aliases = chain->aliases;
    fetch->follower =
        (struct nd_waiter){ .done = on_target, .max_wait_ms = ND_FOLLOW_MS, .follower_of = fetch };
    nd_pending_wake_at(fetch, cx->now_ms);

    struct nd_delivery known = { .outcome = ND_OUTCOME_FAILED };
    struct nd_answer_facts facts;
    const struct nd_key *key = &chain->key;
    struct nd_key source;
    size_t local_len = nd_alias_local_reply(cx, key);
    if (!local_len && nd_derived_source(cx, key, &source)) {
        key = &source;
        local_len = nd_alias_local_reply(cx, key);
    }
    struct nd_entry *entry = local_len ? NULL : nd_entry_find(cx, key);
    if (local_len) {
        if (nd_answer_parse(key, cx->message, local_len, &cx->parsed, &facts) == 0 &&
            nd_rcode_is_answer(facts.rcode))
            known = nd_delivery_of(ND_OUTCOME_LOCAL, &cx->parsed.answer, facts.ttl_s);
    } else if (entry && (fetch->purpose == ND_FOR_QUERY ? nd_witness_note_query(cx, entry)
                                                        : nd_entry_is_fresh(cx, entry))) {
        /* The target counts as used only if a client's query began this fetch. Otherwise the
         * refreshes of aliases would keep each other in use. */
        known = nd_delivery_of(ND_OUTCOME_HIT, &entry->answer, nd_entry_ttl_s(cx, entry));
    } else if (nd_overrides_find(&cx->overrides, key)) {
        /* The override will finish the chain in each client's reply. The unfinished chain must not
         * be cached. */
        fetch->kept.facts.ttl_s = 0;
        known.answer = nd_derived_aliases(cx, &chain->key, &known.ttl_s);
    } else if (fetch->depth < ND_FOLLOW_DEPTH) {
        *wanted = *key;
        return true;
    }
    on_target(&fetch->follower, &known);
    return false;
}
