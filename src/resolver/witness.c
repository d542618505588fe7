#include "resolver/witness.h"

#include "resolver/policy.h"

static const uint8_t default_namespace[] = "\7default\3svc";

/* The two answers that must be cached before a denial can be extended. Both are ordinary
 * entries. */
struct evidence {
    struct nd_zone *zone;

    /* `default.svc.DOMAIN` always has names below it and no record of its own. A server that denies
     * it does not obey RFC 8020, so no witness counts unless this name has NOERROR. */
    struct nd_key default_ns_key, witness_key;
    struct nd_entry *default_ns, *witness; /* each is NULL if it is not cached */
};

void nd_witness_key(struct nd_key *key, const uint8_t *name)
{
    nd_key_init(key, name, ND_TYPE_CNAME, ND_CLASS_IN);
}

static bool has_name(struct nd_context *cx, const struct nd_key *key)
{
    const struct nd_entry *entry = nd_entry_peek(cx, key);
    return entry && nd_answer_rcode(&entry->answer) == ND_NOERROR;
}

/* Whether the denied name is a step of a search walk that has ended at an outside name or at a
 * Service. The name that the client looked up is the part before the search suffix, and that part's
 * last label is the witness's first. */
static bool walk_ends_elsewhere(struct nd_context *cx, const struct nd_zone *zone,
                                const struct nd_key *denied, const uint8_t *witness)
{
    size_t len = nd_name_skip(witness, 1) - denied->question;
    struct nd_name suffix;
    struct nd_key end;
    if (nd_key_with_suffix(denied, len, (const uint8_t *)"", &end) && has_name(cx, &end))
        return true;
    return nd_name_join(ND_SERVICES_LABEL, ND_SERVICES_LABEL_LEN, zone->options.name.wire,
                        &suffix) &&
           nd_key_with_suffix(denied, len, suffix.wire, &end) && has_name(cx, &end);
}

static bool could_be_service(const uint8_t *name, const uint8_t *domain)
{
    return nd_name_labels(name) == nd_name_labels(domain) + 3 &&
           nd_is_services_label(nd_name_skip(name, 2));
}

/* Returns false if the entry can have no witness. */
static bool find_evidence(struct nd_context *cx, const struct nd_entry *entry, struct evidence *out)
{
    if (!nd_answer_denies_name(&entry->answer) || entry->rank > 0)
        return false;
    struct nd_zone *zone = nd_zones_find(&cx->zones, entry->answer.body);
    if (!zone->options.is_cluster_domain)
        return false;

    struct nd_key key;
    struct nd_name default_ns;
    nd_answer_key(&entry->answer, &key);
    const uint8_t *domain = zone->options.name.wire;
    const uint8_t *witness = nd_known_find_witness(&cx->known, key.question, domain);
    if (!witness || nd_key_class(&key) != ND_CLASS_IN ||
        !nd_name_join(default_namespace, sizeof(default_namespace) - 1, domain, &default_ns))
        return false;

    /* An upstream cache may go on denying the witness after it has begun to answer for a name below
     * the witness. So behind such a cache, two kinds of name get no witness: a name that could be a
     * new Service's, and a name that resolves nowhere yet, for which a client may be waiting. */
    if (cx->now_ms < zone->caches_denials_until_ms &&
        (could_be_service(key.question, domain) || !walk_ends_elsewhere(cx, zone, &key, witness)))
        return false;

    out->zone = zone;
    nd_witness_key(&out->default_ns_key, default_ns.wire);
    nd_witness_key(&out->witness_key, witness);
    out->default_ns = nd_entry_peek(cx, &out->default_ns_key);
    out->witness = nd_entry_peek(cx, &out->witness_key);
    return true;
}

/* This answer only shows what kind of server the zone has, so it may be a little out of date. */
static bool obeys_rfc_8020(const struct nd_context *cx, const struct nd_entry *default_ns)
{
    return default_ns && nd_answer_rcode(&default_ns->answer) == ND_NOERROR &&
           cx->now_ms < (uint64_t)default_ns->expires_ms + ND_OLD_AFTER_MS;
}

static bool has_valid_witness(const struct nd_context *cx, const struct evidence *evidence)
{
    const struct nd_entry *witness = evidence->witness;
    return obeys_rfc_8020(cx, evidence->default_ns) && witness && witness->rank == 0 &&
           nd_answer_denies_name(&witness->answer);
}

static bool can_extend(const struct nd_context *cx, const struct nd_entry *entry,
                       const struct evidence *evidence)
{
    return has_valid_witness(cx, evidence) && nd_entry_is_fresh(cx, evidence->witness) &&
           evidence->witness->expires_ms <= nd_entry_trusted_until_ms(entry);
}

static void extend(struct nd_context *cx, struct nd_entry *entry, const struct evidence *evidence)
{
    if (can_extend(cx, entry, evidence) &&
        nd_entry_fresh_until_ms(evidence->witness) > nd_entry_fresh_until_ms(entry))
        nd_entry_extend(cx, entry, evidence->witness);
}

/* Whether the entry can do without a refresh of its own. */
static bool can_skip_refresh(const struct nd_context *cx, const struct nd_entry *entry,
                             const struct evidence *evidence)
{
    bool needs_recheck =
        nd_entry_trusted_until_ms(entry) < cx->now_ms + (ND_DENIAL_TRUST_MS - ND_DENIAL_RECHECK_MS);
    return !needs_recheck && can_extend(cx, entry, evidence);
}

/* An entry that is not refreshed does not need its hits. They go to its zone, to pay for the
 * witness's refreshes. */
static void give_hits_to_zone(const struct nd_context *cx, struct nd_entry *entry,
                              const struct evidence *evidence)
{
    if (!can_skip_refresh(cx, entry, evidence))
        return;
    nd_budget_save(&evidence->zone->budget, entry->hits);
    entry->hits = 0;
}

/* Records use of the witness or of `default.svc.DOMAIN`. All queries within one second count once,
 * because a lookup's A and AAAA queries are one use. */
static void use(struct nd_context *cx, struct nd_zone *zone, struct nd_entry *entry)
{
    if (!entry || nd_entry_idle_s(entry, cx->now_ms) == 0)
        return;
    if (entry->hits < ND_ENTRY_MAX_HITS && nd_budget_withdraw(&zone->budget))
        entry->hits++;
    nd_entry_use(cx, entry);
}

/* For the saved_queries counter: a cache without witnesses would have sent one query in each
 * lifetime in which a client asked. */
static bool is_first_query_of_lifetime(const struct nd_context *cx, const struct nd_entry *entry)
{
    return nd_entry_idle_s(entry, cx->now_ms) > cx->now_ms / 1000 % entry->ttl_s;
}

bool nd_witness_note_query(struct nd_context *cx, struct nd_entry *entry)
{
    struct evidence evidence;
    bool is_settled = nd_entry_idle_s(entry, cx->now_ms) == 0 && nd_entry_is_fresh(cx, entry);
    if (is_settled || entry->guessed || !find_evidence(cx, entry, &evidence))
        return nd_entry_note_query(cx, entry);

    extend(cx, entry, &evidence);
    if (can_extend(cx, entry, &evidence) && entry->expires_ms == evidence.witness->expires_ms)
        cx->stats->saved_queries += is_first_query_of_lifetime(cx, entry);

    bool fresh = nd_entry_note_query(cx, entry);
    give_hits_to_zone(cx, entry, &evidence);
    if (obeys_rfc_8020(cx, evidence.default_ns))
        use(cx, evidence.zone, evidence.witness);
    use(cx, evidence.zone, evidence.default_ns);
    return fresh;
}

void nd_witness_revive(struct nd_context *cx, struct nd_entry *entry)
{
    struct evidence evidence;
    if (!nd_entry_is_fresh(cx, entry) && find_evidence(cx, entry, &evidence))
        extend(cx, entry, &evidence);
}

bool nd_witness_is_fresh(struct nd_context *cx, struct nd_entry *entry)
{
    nd_witness_revive(cx, entry);
    return nd_entry_is_fresh(cx, entry);
}

/* An entry in use is extended before it expires, so that the kernel cache can go on serving it. If
 * the witness's refresh comes too late for that, the next query extends the entry. */
bool nd_witness_replaces_refresh(struct nd_context *cx, struct nd_entry *entry)
{
    struct evidence evidence;
    if (!nd_entry_is_in_use(cx, entry) || !find_evidence(cx, entry, &evidence))
        return false;

    extend(cx, entry, &evidence);
    if (!can_skip_refresh(cx, entry, &evidence) || !nd_timer_is_set(&evidence.witness->refresh))
        return false;
    give_hits_to_zone(cx, entry, &evidence);

    uint64_t expires_ms = entry->expires_ms, due_ms = ND_NEVER;
    if (cx->now_ms + ND_LAST_CHANCE_MS < expires_ms)
        due_ms = ND_MAX(expires_ms - ND_EXTENSION_LEAD_MS, (cx->now_ms + expires_ms) / 2);
    nd_cache_set_due(cx->cache, entry, due_ms);
    return true;
}

bool nd_witness_needs_fetch(struct nd_context *cx, const struct nd_entry *entry,
                            struct nd_key *question)
{
    struct evidence evidence;
    if (!find_evidence(cx, entry, &evidence))
        return false;
    *question = evidence.default_ns ? evidence.witness_key : evidence.default_ns_key;
    return !evidence.default_ns || (obeys_rfc_8020(cx, evidence.default_ns) && !evidence.witness);
}

const struct nd_entry *nd_witness_of(struct nd_context *cx, const struct nd_entry *entry)
{
    struct evidence evidence;
    bool is_valid = find_evidence(cx, entry, &evidence) && has_valid_witness(cx, &evidence) &&
                    evidence.witness->expires_ms <= nd_entry_trusted_until_ms(entry);
    return is_valid ? evidence.witness : NULL;
}
