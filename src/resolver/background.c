#include "resolver/background.h"

#include "resolver/fetch.h"
#include "resolver/local.h"
#include "resolver/witness.h"

/* A zone with a forwarding loop gets no guesses. A guess that came back through the loop would look
 * like the client's query, and so pay for itself. */
static bool can_take_guesses(const struct nd_zone *zone, uint64_t now_ms)
{
    const struct nd_zone_options *options = &zone->options;
    for (size_t rank = 0; rank < options->server_count; rank++)
        if (nd_server_loops(&zone->servers[rank], now_ms))
            return false;

    bool caches_denials = options->max_ttl_s && options->max_negative_ttl_s;
    return caches_denials && options->refresh_rate && nd_zone_health(zone) == ND_SERVER_UP &&
           nd_load_admits_refresh(&zone->load, options->max_pending);
}

bool nd_background_guess(struct nd_pending *table, struct nd_zone *zone, const struct nd_key *key)
{
    struct nd_context *cx = table->cx;
    if (nd_zones_find(&cx->zones, key->question) != zone ||
        nd_local_covers(cx->records, key, zone->options.name.wire) ||
        nd_fetch_is_blocked(table, key) || !can_take_guesses(zone, cx->now_ms) ||
        !nd_budget_take_guess(&zone->budget, zone->options.refresh_rate, cx->now_ms))
        return false;

    cx->stats->guesses++;
    nd_fetch_begin(table, zone, key, ND_FOR_GUESS);
    return true;
}

void nd_background_witness(struct nd_pending *table, struct nd_zone *zone, const struct nd_key *key)
{
    const struct nd_entry *entry = nd_entry_peek(table->cx, key);
    struct nd_key question;
    if (entry && nd_witness_needs_fetch(table->cx, entry, &question))
        nd_background_guess(table, zone, &question);
}

void nd_background_refresh(struct nd_pending *table, struct nd_entry *entry)
{
    struct nd_context *cx = table->cx;
    struct nd_key key;
    nd_answer_key(&entry->answer, &key);
    if (!nd_entry_find(cx, &key) || nd_witness_replaces_refresh(cx, entry))
        return;

    struct nd_zone *zone = nd_zones_find(&cx->zones, key.question);
    if (!nd_entry_claim_refresh(cx, zone, entry, nd_fetch_is_blocked(table, &key)))
        return;

    cx->stats->refreshes++;
    nd_fetch_begin(table, zone, &key, ND_FOR_REFRESH);
    nd_background_witness(table, zone, &key);
}
