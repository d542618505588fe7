#include "resolver/freshness.h"

#include "resolver/local.h"
#include "resolver/policy.h"

/* How often an entry is asked for, which decides how long a query keeps it in use. Snapshots store
 * these numbers, so they must not change. */
enum use_pattern {
    USE_ONCE,
    USE_STEADY,
    USE_SPARSE,
};

bool nd_entry_is_in_use(const struct nd_context *cx, const struct nd_entry *entry)
{
    static const unsigned lifetimes[] = {
        [USE_STEADY] = ND_STEADY_LIFETIMES, [USE_SPARSE] = ND_SPARSE_LIFETIMES
    };
    return nd_entry_idle_s(entry, cx->now_ms) < entry->ttl_s * lifetimes[entry->use_pattern];
}

uint64_t nd_entry_fresh_until_ms(const struct nd_entry *entry)
{
    return (uint64_t)entry->expires_ms + (entry->counting_down ? ND_COUNTDOWN_GRACE_MS : 0);
}

bool nd_entry_is_fresh(const struct nd_context *cx, const struct nd_entry *entry)
{
    return cx->now_ms < nd_entry_fresh_until_ms(entry);
}

static struct nd_zone *zone_of(const struct nd_context *cx, const struct nd_entry *entry)
{
    return nd_zones_find(&cx->zones, entry->answer.body);
}

static bool is_too_old(const struct nd_context *cx, const struct nd_zone *zone, uint64_t expires_ms)
{
    return cx->now_ms >= expires_ms + zone->options.max_stale_s * UINT64_C(1000);
}

/* Returns for how many periods after its expiry a witness may extend the entry. trust_ends holds
 * only the low bits of the last period's number. That period is never far from the entry's expiry,
 * so the expiry supplies the high bits. */
static unsigned trusted_periods(const struct nd_entry *entry)
{
    int8_t periods = entry->trust_ends - entry->expires_ms / ND_TRUST_PERIOD_MS;
    return nd_answer_denies_name(&entry->answer) && entry->rank == 0 ? ND_MAX(periods, 0) : 0;
}

static void trust_for(struct nd_entry *entry, unsigned periods)
{
    if (nd_answer_denies_name(&entry->answer))
        entry->trust_ends = entry->expires_ms / ND_TRUST_PERIOD_MS + periods;
}

/* A later server's answer lasts only until an earlier server is back. */
static void expire_if_outranked(const struct nd_context *cx, struct nd_entry *entry)
{
    uint64_t stored_ms = entry->expires_ms - entry->ttl_s * UINT64_C(1000);

    for (size_t rank = 0; rank < entry->rank; rank++) {
        uint64_t recovered_ms = zone_of(cx, entry)->servers[rank].recovered_ms;
        if (recovered_ms >= stored_ms && recovered_ms < entry->expires_ms) {
            entry->expires_ms = recovered_ms;
            entry->counting_down = false;
            trust_for(entry, 0);
            entry->rank = 0; /* stored_ms is now lost, so skip this check from now on */
        }
    }
}

struct nd_entry *nd_entry_find(struct nd_context *cx, const struct nd_key *key)
{
    struct nd_entry *entry = nd_cache_find(cx->cache, key);
    if (!entry || (nd_purges_are_running(&cx->purges) && nd_purges_take(&cx->purges, entry)))
        return NULL;
    expire_if_outranked(cx, entry);
    return entry;
}

struct nd_entry *nd_entry_peek(struct nd_context *cx, const struct nd_key *key)
{
    struct nd_entry *entry = nd_cache_find(cx->cache, key);
    if (!entry || nd_purges_cover(&cx->purges, entry))
        return NULL;
    expire_if_outranked(cx, entry);
    return entry;
}

struct nd_entry *nd_entry_find_stale(struct nd_context *cx, const struct nd_zone *zone,
                                     const struct nd_key *key)
{
    struct nd_entry *entry = nd_entry_find(cx, key);
    return entry && !is_too_old(cx, zone, entry->expires_ms) ? entry : NULL;
}

/* Sets the refresh timer to shortly before the entry expires, but not in the first half of its TTL.
 * Jitter spreads out the refreshes of entries that were fetched together. */
static void plan_refresh(struct nd_context *cx, struct nd_entry *entry)
{
    uint32_t trip_ms = nd_zone_best_server(zone_of(cx, entry))->path_us / 1000;
    uint32_t life_ms = entry->ttl_s * 1000, part_ms = life_ms / ND_REFRESH_LEAD_PARTS;

    uint32_t lead_ms = ND_MAX(ND_REFRESH_LEAD_MS + 2 * trip_ms, part_ms);
    lead_ms += nd_random_below(&cx->random, lead_ms / 2);
    if (lead_ms > life_ms / 2)
        lead_ms = life_ms / 2 - nd_random_below(&cx->random, part_ms);
    nd_cache_set_due(cx->cache, entry, entry->expires_ms - lead_ms);
}

/* Tells the owner of the kernel cache until when it may serve the entry. */
static void announce(struct nd_context *cx, struct nd_entry *entry)
{
    bool is_altered = nd_overrides_alter(&cx->overrides, &entry->answer);
    if (cx->io.stored)
        cx->io.stored(cx->io.ctx, entry, is_altered ? 0 : nd_entry_servable_until_ms(entry));
}

static void begin_lifetime(struct nd_context *cx, struct nd_entry *entry)
{
    if (nd_entry_is_in_use(cx, entry))
        plan_refresh(cx, entry);
    announce(cx, entry);
}

void nd_entry_use(struct nd_context *cx, struct nd_entry *entry)
{
    bool fresh = nd_entry_is_fresh(cx, entry);
    uint32_t idle_s = nd_entry_idle_s(entry, cx->now_ms), ttl_s = entry->ttl_s;

    if (entry->use_pattern == USE_ONCE) {
        if (fresh || idle_s < ttl_s * ND_STEADY_LIFETIMES)
            entry->use_pattern = USE_STEADY;
    } else if (!fresh && !nd_entry_is_in_use(cx, entry)) {
        entry->use_pattern = idle_s <= ttl_s * ND_NEAR_MISS_LIFETIMES ? USE_SPARSE : USE_ONCE;
    }

    nd_cache_touch(cx->cache, entry, cx->now_ms);
    if (entry->use_pattern != USE_ONCE && !nd_timer_is_set(&entry->refresh))
        plan_refresh(cx, entry);
}

/* The first query for a guessed entry would have been a miss without the guess. So it pays for the
 * guess, and does not count as a second query for the name. */
bool nd_entry_note_query(struct nd_context *cx, struct nd_entry *entry)
{
    bool fresh = nd_entry_is_fresh(cx, entry), foreseen = fresh && entry->guessed;
    entry->guessed = false;
    if (foreseen) {
        nd_budget_save(&zone_of(cx, entry)->budget, 1);
        return true;
    }

    entry->hits += fresh && entry->hits < ND_ENTRY_MAX_HITS;
    nd_entry_use(cx, entry);
    return fresh;
}

static unsigned random_trust_periods(struct nd_context *cx)
{
    return (ND_DENIAL_TRUST_MS - nd_random_below(&cx->random, ND_DENIAL_SPREAD_MS)) /
           ND_TRUST_PERIOD_MS;
}

uint64_t nd_entry_trusted_until_ms(const struct nd_entry *entry)
{
    return ((uint64_t)entry->expires_ms / ND_TRUST_PERIOD_MS + trusted_periods(entry)) *
           ND_TRUST_PERIOD_MS;
}

void nd_entry_extend(struct nd_context *cx, struct nd_entry *entry, const struct nd_entry *witness)
{
    entry->expires_ms = witness->expires_ms;
    entry->counting_down = witness->counting_down;
    announce(cx, entry);
}

static uint32_t capped_ttl_s(const struct nd_zone *zone, uint32_t ttl_s, bool negative)
{
    ttl_s = ND_MIN(ttl_s, zone->options.max_ttl_s);
    return negative ? ND_MIN(ttl_s, zone->options.max_negative_ttl_s) : ttl_s;
}

static bool lacks_ipv6_in_cluster(const struct nd_zone *zone, const struct nd_key *key,
                                  const struct nd_answer *answer)
{
    return zone->options.is_cluster_domain && zone->options.max_negative_ttl_s &&
           nd_key_type(key) == ND_TYPE_AAAA && nd_answer_rcode(answer) == ND_NOERROR;
}

/* Returns the TTL of the name's fresh A entry, or 0. A cluster's short `max-negative-ttl` is meant
 * for names that are about to be created. A name that has an address exists already, so the denial
 * of its AAAA record may last as long as that address. */
static uint32_t address_ttl_s(struct nd_context *cx, const struct nd_key *key)
{
    struct nd_key twin = nd_key_with_type(key, ND_TYPE_A);
    const struct nd_entry *entry = nd_entry_peek(cx, &twin);
    return entry && entry->answer.address_count && nd_entry_is_fresh(cx, entry) ? entry->ttl_s : 0;
}

static uint32_t allowed_ttl_s(struct nd_context *cx, const struct nd_zone *zone,
                              const struct nd_key *key, const struct nd_found *found)
{
    const struct nd_answer_facts *facts = &found->facts;
    uint32_t ttl_s = capped_ttl_s(zone, facts->ttl_s, facts->negative);
    if (facts->negative && lacks_ipv6_in_cluster(zone, key, found->answer)) {
        uint32_t address_s = address_ttl_s(cx, key);
        ttl_s = ND_MAX(ttl_s, ND_MIN(facts->ttl_s, address_s));
    }

    /* Two kinds of answer are kept only briefly: a denial without an SOA record, and a later
     * server's answer while an earlier server is not down. That earlier server may have failed just
     * this query, and then no recovery would come to expire the answer. */
    if (!nd_zone_is_down_before(zone, found->rank) || (facts->negative && !facts->has_soa))
        ttl_s = ND_MIN(ttl_s, ND_BRIEF_TTL_S);
    return facts->rcode == ND_YXDOMAIN ? 0 : ttl_s;
}

/* If the upstream is itself a cache, an early refresh brings the same data with the same expiry.
 * This function detects that and returns true. The entry is then kept, and is refreshed again just
 * after the upstream's copy expires. */
static bool follow_countdown(struct nd_context *cx, struct nd_entry *entry,
                             const struct nd_answer *answer, uint32_t ttl_s)
{
    uint64_t ours_ms = entry->expires_ms, theirs_ms = cx->now_ms + ttl_s * UINT64_C(1000);

    /* `max-ttl` can expire the entry just before the upstream's copy. The few seconds that remain
     * there are not a new TTL. */
    bool is_remainder = !entry->counting_down && ttl_s <= entry->ttl_s / 2;
    bool is_renewed = ttl_s > 1 && theirs_ms >= ours_ms + 1000 && !is_remainder;
    if (!nd_entry_is_fresh(cx, entry) || ttl_s >= entry->ttl_s || is_renewed ||
        answer->flags & ND_ANSWER_RAISED || !nd_answer_same_data(&entry->answer, answer))
        return false;

    /* A cache may give TTL 0 or 1 in the last moment of its copy. Such a TTL does not extend the
     * entry. Otherwise a server that relays neardns's own answer back to it would keep the entry
     * fresh for ever. */
    ours_ms = ND_CLAMP(ours_ms, ttl_s > 1 ? theirs_ms : 0, theirs_ms + 999);
    entry->expires_ms = ours_ms;
    entry->counting_down = true;
    nd_cache_set_due(cx->cache, entry,
                     cx->now_ms < ours_ms ? ours_ms + ND_COUNTDOWN_FIRST_MS
                                          : cx->now_ms + ND_COUNTDOWN_AGAIN_MS);
    announce(cx, entry);
    return true;
}

static void note_existence(struct nd_context *cx, const struct nd_zone *zone,
                           const struct nd_answer *answer)
{
    if (zone->options.is_cluster_domain && !nd_answer_denies_name(answer))
        nd_known_note(&cx->known, answer->body, zone->options.name.wire, cx->now_ms);
}

/* Records what an answer shows, whether or not it is cached: which names exist in a cluster's
 * domain, and whether the server gives denials from a cache of its own. */
static void learn_from(struct nd_context *cx, struct nd_zone *zone, const struct nd_found *found)
{
    const struct nd_answer_facts *facts = &found->facts;
    note_existence(cx, zone, found->answer);
    if (nd_answer_denies_name(found->answer) &&
        facts->soa_minimum_s > ND_MAX(facts->ttl_s, zone->options.max_negative_ttl_s))
        zone->caches_denials_until_ms = cx->now_ms + ND_UPSTREAM_CACHE_MEMORY_MS;
}

void nd_entry_invalidate(struct nd_context *cx, struct nd_zone *zone, const struct nd_key *key,
                         const struct nd_found *found)
{
    learn_from(cx, zone, found);
    struct nd_entry *entry = nd_entry_find(cx, key);
    if (entry)
        nd_cache_remove(cx->cache, entry);
}

uint32_t nd_entry_update(struct nd_context *cx, struct nd_zone *zone, const struct nd_key *key,
                         const struct nd_found *found, enum nd_purpose purpose)
{
    uint32_t ttl_s = allowed_ttl_s(cx, zone, key, found);
    learn_from(cx, zone, found);
    if (found->lacks_dnssec || nd_zone_filters(zone, key) ||
        nd_local_covers(cx->records, key, zone->options.name.wire))
        return ttl_s;

    struct nd_entry *entry =
        ttl_s == 0 || purpose == ND_FOR_REFRESH ? nd_entry_find(cx, key) : NULL;
    if (entry && entry->rank == found->rank && follow_countdown(cx, entry, found->answer, ttl_s)) {
        nd_cache_set_provenance(cx->cache, entry, &found->provenance);
        return ttl_s;
    }

    /* An answer with TTL 0 is not cached, but it still makes the cached answer obsolete. */
    if (ttl_s == 0) {
        if (entry)
            nd_cache_remove(cx->cache, entry);
        return 0;
    }

    entry = nd_cache_store(cx->cache, found->answer, ttl_s, cx->now_ms);
    if (!entry)
        return ttl_s;
    nd_cache_set_provenance(cx->cache, entry, &found->provenance);
    entry->rank = found->rank;
    entry->counting_down = false;
    entry->guessed = purpose == ND_FOR_GUESS;
    nd_entry_next_turn(entry);
    trust_for(entry,
              zone->options.is_cluster_domain && found->rank == 0 ? random_trust_periods(cx) : 0);
    begin_lifetime(cx, entry);
    return ttl_s;
}

struct nd_entry *nd_entry_store_derived(struct nd_context *cx, const struct nd_answer *answer,
                                        uint32_t ttl_s, uint64_t until_ms)
{
    struct nd_entry *entry = nd_cache_store(cx->cache, answer, ttl_s, cx->now_ms);
    if (!entry)
        return NULL;
    cx->has_derived_entries = true;
    entry->answer.flags |= ND_ANSWER_DERIVED;
    entry->expires_ms = ND_MIN((uint64_t)entry->expires_ms, until_ms);
    entry->rank = 0;
    entry->use_pattern = USE_ONCE;
    entry->counting_down = entry->guessed = false;
    trust_for(entry, 0);
    return entry;
}

/* Adjusts an entry that was cached under another `min-ttl`, and returns whether its lifetime has
 * changed. The server's own TTL is no longer known, so an entry whose TTL was raised too far is cut
 * to the new `min-ttl`, or to ND_BRIEF_TTL_S, which leaves time for a refresh. A TTL of up to
 * ND_BRIEF_TTL_S may have been shortened on purpose, so it is not lengthened. */
static bool fit_to_min_ttl(struct nd_context *cx, const struct nd_zone *zone,
                           struct nd_entry *entry)
{
    uint32_t ttl_s = ND_MAX(zone->options.min_ttl_s, ND_BRIEF_TTL_S), old_s = entry->ttl_s;
    if (old_s <= ND_BRIEF_TTL_S || cx->now_ms >= entry->expires_ms)
        return false;

    struct nd_key end = nd_chain_end(&entry->answer);
    if (old_s > ttl_s && entry->answer.flags & ND_ANSWER_RAISED) {
        entry->expires_ms =
            ND_MIN((uint64_t)entry->expires_ms, cx->now_ms + ttl_s * UINT64_C(1000));
    } else if (old_s < ttl_s && nd_answer_has_data(&entry->answer) &&
               nd_zones_find(&cx->zones, end.question) == zone) {
        entry->expires_ms += (ttl_s - old_s) * UINT64_C(1000);
        entry->answer.flags |= ND_ANSWER_RAISED;
    } else {
        return false;
    }
    entry->ttl_s = ttl_s;
    entry->counting_down = false;
    return true;
}

static bool is_dropped_by_revision(void *cx, const struct nd_answer *answer)
{
    struct nd_key key;
    nd_answer_key(answer, &key);
    return answer->flags & ND_ANSWER_DERIVED ||
           nd_zone_filters(nd_zones_find(&((struct nd_context *)cx)->zones, key.question), &key);
}

static void revise(void *cx, struct nd_entry *entry)
{
    const struct nd_zone *zone = zone_of(cx, entry);
    bool rotated = nd_answer_rotates(&entry->answer);
    nd_zone_mark_order(zone, &entry->answer);
    expire_if_outranked(cx, entry);
    if (fit_to_min_ttl(cx, zone, entry))
        begin_lifetime(cx, entry);
    else if (rotated != nd_answer_rotates(&entry->answer))
        announce(cx, entry);
}

void nd_entries_revise(struct nd_context *cx)
{
    cx->has_derived_entries = false;
    nd_purges_revise(&cx->purges, (struct nd_revision){ is_dropped_by_revision, revise, cx });
}

/* The next query for the entry plans a refresh again. */
static void stop_refreshing(struct nd_context *cx, struct nd_entry *entry)
{
    entry->counting_down = false;
    nd_cache_set_due(cx->cache, entry, ND_NEVER);
}

/* Returns the time halfway to the entry's expiry, or ND_NEVER if too little time is left. */
static uint64_t next_chance_ms(const struct nd_context *cx, const struct nd_entry *entry)
{
    bool has_time = cx->now_ms + ND_LAST_CHANCE_MS < entry->expires_ms;
    return has_time ? (cx->now_ms + entry->expires_ms) / 2 : ND_NEVER;
}

static void defer_refresh(struct nd_context *cx, struct nd_zone *zone, struct nd_entry *entry)
{
    cx->stats->refreshes_deferred++;
    uint64_t chance_ms = next_chance_ms(cx, entry);
    if (chance_ms != ND_NEVER)
        nd_cache_set_due(cx->cache, entry, chance_ms);
    else if (nd_entry_is_fresh(cx, entry))
        zone->stats.missed_refreshes++;
}

bool nd_entry_claim_refresh(struct nd_context *cx, struct nd_zone *zone, struct nd_entry *entry,
                            bool blocked)
{
    if (!nd_entry_is_in_use(cx, entry)) {
        stop_refreshing(cx, entry);
        return false;
    }

    /* A refresh that succeeds sets the time of the next refresh. This timer is for the case that it
     * fails or cannot start. A suspect server is often cleared within moments, in time for a
     * refresh before the expiry. */
    enum nd_health health = nd_zone_health(zone);
    uint64_t again_ms = cx->now_ms + ND_RECHECK_MS + nd_random_below(&cx->random, ND_RECHECK_MS);
    if (health == ND_SERVER_SUSPECT)
        again_ms = ND_MIN(again_ms, next_chance_ms(cx, entry));
    nd_cache_set_due(cx->cache, entry, again_ms);
    if (blocked || !zone->options.refresh_rate || health != ND_SERVER_UP)
        return false;

    /* An entry that is counting down with an upstream cache has just spent its hits on a refresh
     * that brought nothing new, so its `hits` understate how busy it is. */
    unsigned urgency = entry->counting_down ? ND_ENTRY_MAX_HITS : entry->hits;
    enum nd_refresh_verdict verdict = ND_REFRESH_DEFERRED;
    if (nd_load_admits_refresh(&zone->load, zone->options.max_pending))
        verdict = nd_budget_take(&zone->budget, zone->options.refresh_rate, entry->hits, urgency,
                                 cx->now_ms);

    if (verdict == ND_REFRESH_GRANTED)
        entry->hits = 0;
    else if (verdict == ND_REFRESH_DEFERRED)
        defer_refresh(cx, zone, entry);
    else
        stop_refreshing(cx, entry);
    return verdict == ND_REFRESH_GRANTED;
}

struct nd_entry_status nd_entry_status_of(struct nd_context *cx, struct nd_entry *entry)
{
    expire_if_outranked(cx, entry);
    int64_t left_ms = (uint64_t)entry->expires_ms - cx->now_ms;
    struct nd_entry_status status = {
        .state = ND_ENTRY_FRESH,
        .in_use = nd_entry_is_in_use(cx, entry),
        .ttl_s = left_ms / 1000 - (left_ms <= 0),
        .provenance = nd_cache_provenance(cx->cache, entry),
    };

    if (nd_purges_cover(&cx->purges, entry))
        status.state = ND_ENTRY_DROPPED;
    else if (left_ms <= 0)
        status.state = is_too_old(cx, zone_of(cx, entry), entry->expires_ms) ? ND_ENTRY_EXPIRED
                                                                             : ND_ENTRY_STALE;
    return status;
}

bool nd_entry_save(struct nd_context *cx, struct nd_entry *entry, struct nd_saved_entry *out)
{
    struct nd_entry_status status = nd_entry_status_of(cx, entry);
    if (nd_entry_is_derived(entry) || status.state >= ND_ENTRY_EXPIRED)
        return false;

    *out = (struct nd_saved_entry){
        .answer = &entry->answer,
        .expires_ms = entry->expires_ms,
        .asked_ms = cx->now_ms - nd_entry_idle_s(entry, cx->now_ms) * UINT64_C(1000),
        .first_server_hash = zone_of(cx, entry)->first_server_hash,
        .ttl_s = entry->ttl_s,
        .use_pattern = entry->use_pattern,
        .hits = entry->hits,
        .trusted_periods = trusted_periods(entry),
        .reused = entry->reused,
        .counting_down = entry->counting_down,
        .provenance = status.provenance,
    };

    /* This is a later server's answer, and the next daemon cannot tell whether the first server has
     * recovered since. So the entry keeps only enough time for a refresh. */
    if (entry->rank > 0) {
        out->expires_ms = ND_MIN(out->expires_ms, cx->now_ms + ND_BRIEF_TTL_S * UINT64_C(1000));
        out->counting_down = false;
    }
    return true;
}

void nd_entry_restore(struct nd_context *cx, const struct nd_zone *zone, const struct nd_key *key,
                      const struct nd_saved_entry *saved)
{
    note_existence(cx, zone, saved->answer);
    uint32_t ttl_s = capped_ttl_s(
        zone, saved->ttl_s, saved->negative && !lacks_ipv6_in_cluster(zone, key, saved->answer));
    uint64_t expires_ms = ND_MIN(saved->expires_ms, cx->now_ms + ttl_s * UINT64_C(1000));
    const struct nd_entry *known = nd_entry_find(cx, key);
    if (ttl_s == 0 || is_too_old(cx, zone, expires_ms) || nd_zone_filters(zone, key) ||
        (known && known->expires_ms >= expires_ms))
        return;

    struct nd_entry *entry = nd_cache_store(cx->cache, saved->answer, ttl_s, cx->now_ms);
    if (!entry)
        return;
    entry->expires_ms = expires_ms;
    nd_cache_set_provenance(cx->cache, entry, &saved->provenance);
    entry->rank = 0;
    entry->counting_down = saved->counting_down;
    entry->guessed = false;
    trust_for(entry, saved->trusted_periods);
    if (!known) {
        entry->use_pattern = ND_MIN(saved->use_pattern, USE_SPARSE);
        entry->hits = ND_MIN(saved->hits, ND_ENTRY_MAX_HITS);
        if (saved->reused)
            nd_cache_touch(cx->cache, entry, ND_MIN(saved->asked_ms, cx->now_ms));
    }
    nd_zone_mark_order(zone, &entry->answer);
    fit_to_min_ttl(cx, zone, entry);
    begin_lifetime(cx, entry);
}
