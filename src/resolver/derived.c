#include "resolver/derived.h"

#include "resolver/local.h"

bool nd_derived_source(const struct nd_context *cx, const struct nd_key *key, struct nd_key *source)
{
    const struct nd_zone *zone = nd_zones_find(&cx->zones, key->question);
    bool is_filtered = nd_zone_filters(zone, key);

    if (nd_local_alias_leads_out(cx->records, key, zone->options.name.wire, source)) {
        zone = nd_zones_find(&cx->zones, source->question);
        if (nd_local_covers(cx->records, source, zone->options.name.wire))
            return true;
        if (is_filtered || nd_zone_filters(zone, source))
            *source = nd_key_with_type(source, ND_TYPE_A);
        return true;
    }
    if (is_filtered)
        *source = nd_key_with_type(key, ND_TYPE_A);
    return is_filtered;
}

const struct nd_answer *nd_derived_aliases(struct nd_context *cx, const struct nd_key *key,
                                           uint32_t *ttl_s)
{
    const struct nd_zone *zone = nd_zones_find(&cx->zones, key->question);
    if (!nd_local_alias_leads_out(cx->records, key, zone->options.name.wire, &(struct nd_key){ 0 }))
        return NULL;

    struct nd_answer_facts facts;
    size_t len = nd_records_reply(cx->records, key, true, cx->message);
    if (nd_answer_parse(key, cx->message, len, &cx->derived.aliases, &facts) < 0)
        return NULL;
    *ttl_s = ND_MIN(*ttl_s, facts.ttl_s);
    nd_zone_mark_order(zone, &cx->derived.aliases.answer);
    return &cx->derived.aliases.answer;
}

static const struct nd_answer *put_aliases_before(struct nd_context *cx, const struct nd_key *key,
                                                  const struct nd_answer *rest, uint32_t *ttl_s)
{
    const struct nd_answer *aliases = nd_derived_aliases(cx, key, ttl_s);
    if (!aliases)
        return NULL;

    struct nd_key end = nd_chain_end(aliases);
    struct nd_answer_facts facts;
    if (!nd_answer_is_for(rest, &end) ||
        nd_answer_join(aliases, ND_CHAIN_MAX, rest, &cx->derived.joined, &facts) < 0)
        return NULL;
    return &cx->derived.joined.answer;
}

const struct nd_answer *nd_derived_answer(struct nd_context *cx, const struct nd_key *key,
                                          const struct nd_answer *source, uint32_t *ttl_s)
{
    struct nd_key asked;
    nd_answer_key(source, &asked);
    if (nd_key_type(&asked) != nd_key_type(key)) {
        if (nd_answer_without_data(source, nd_key_type(key), &cx->derived.emptied) < 0)
            return NULL;
        source = &cx->derived.emptied.answer;
    }
    return nd_answer_is_for(source, key) ? source : put_aliases_before(cx, key, source, ttl_s);
}

struct nd_entry *nd_derived_entry(struct nd_context *cx, const struct nd_key *key,
                                  const struct nd_entry *source)
{
    uint64_t until_ms = nd_entry_servable_until_ms(source);
    if (until_ms <= cx->now_ms)
        return NULL;

    struct nd_entry *entry = nd_entry_peek(cx, key);
    if (!entry || !nd_entry_is_fresh(cx, entry) || entry->expires_ms > until_ms) {
        uint32_t ttl_s = source->ttl_s;
        const struct nd_answer *answer = nd_derived_answer(cx, key, &source->answer, &ttl_s);
        entry = answer && ttl_s ? nd_entry_store_derived(cx, answer, ttl_s, until_ms) : NULL;
    } else {
        nd_cache_touch(cx->cache, entry, cx->now_ms);
    }
    return entry;
}

struct nd_entry *nd_derived_source_entry(struct nd_context *cx, const struct nd_entry *entry)
{
    struct nd_key key, source;
    nd_answer_key(&entry->answer, &key);
    return nd_derived_source(cx, &key, &source) ? nd_entry_peek(cx, &source) : NULL;
}
