#include "resolver/client.h"

#include <stdlib.h>
#include <string.h>

#include "resolver/background.h"
#include "resolver/derived.h"
#include "resolver/fetch.h"
#include "resolver/local.h"
#include "resolver/override_reply.h"
#include "resolver/policy.h"
#include "resolver/send.h"
#include "resolver/walk.h"
#include "resolver/witness.h"
#include "wire/reply.h"

/* A client's query, with what is needed to reply to it. */
struct request {
    struct nd_context *cx;
    const struct nd_client *client;
    const struct nd_query *query;
    const struct nd_key *key; /* the query's question, or its source (see derived.h) */
    struct nd_entry *hit;
};

struct waiting_query {
    struct nd_waiter waiter;
    struct nd_context *cx;
    struct nd_client client;
    struct nd_query query;
    const struct nd_key *key; /* points to query.key or to `source` */
    struct nd_key source[];   /* has one element if the answer is derived, else none */
};

static void count(const struct nd_client *client, uint64_t *counter)
{
    *counter += !client->is_probe;
}

static enum nd_ede ede_for(enum nd_outcome outcome, enum nd_rcode rcode)
{
    switch (outcome) {
    case ND_OUTCOME_STALE:
        return rcode == ND_NXDOMAIN ? ND_EDE_STALE_NXDOMAIN : ND_EDE_STALE;
    case ND_OUTCOME_BLOCKED:
        return ND_EDE_BLOCKED;
    case ND_OUTCOME_PINNED:
        return ND_EDE_FORGED;
    default:
        return ND_EDE_NONE;
    }
}

static void write_reply(struct request request, const struct nd_delivery *delivery)
{
    struct nd_context *cx = request.cx;
    const struct nd_answer *answer = delivery->answer;
    struct nd_reply out = {
        .client = request.client,
        .query = request.query,
        .msg = cx->message,
        .outcome = delivery->outcome,
        .rcode = answer ? nd_answer_rcode(answer) : delivery->failure.rcode,
        .answer = answer,
        .entry = request.hit,
        .servable_until_ms = request.hit ? nd_entry_servable_until_ms(request.hit) : 0,
        .waited = delivery->waited,
        .slot_ms = delivery->slot_ms,
    };

    if (answer) {
        out.len = nd_reply_answer(request.query, answer, delivery->ttl_s, delivery->turn,
                                  ede_for(delivery->outcome, out.rcode), cx->message);
    } else {
        out.len = nd_reply_error(request.query, out.rcode, delivery->failure.ede, cx->message);
    }
    cx->io.reply(cx->io.ctx, &out);
}

/* The probes of neardns-node are exempt from overrides. If a probe failed, the node would stop
 * sending its pods' queries to the daemon, and then no override would apply to them. */
static bool may_be_overridden(struct request request)
{
    return request.cx->overrides.count && !request.client->is_probe;
}

/* Replies if an override applies, and returns whether it did. `real` is what the client would be
 * given otherwise. If `real` has no answer, the question and its local aliases are still
 * checked. */
static bool reply_by_override(struct request request, struct nd_delivery real)
{
    const struct nd_key *asked = &request.query->key;
    if (!real.answer && request.key != asked) {
        real.ttl_s = UINT32_MAX;
        real.answer = nd_derived_aliases(request.cx, asked, &real.ttl_s);
    }
    if (!nd_override_delivery(request.cx, asked, &real))
        return false;
    request.hit = NULL;
    write_reply(request, &real);
    return true;
}

static void reply(struct request request, const struct nd_delivery *delivery)
{
    if (!may_be_overridden(request) || !reply_by_override(request, *delivery))
        write_reply(request, delivery);
}

/* Turns a delivery for request.key into a delivery for the question that the client asked. */
static struct nd_delivery as_asked(struct request request, struct nd_delivery delivery)
{
    const struct nd_key *asked = &request.query->key;
    if (!delivery.answer || request.key == asked)
        return delivery;

    delivery.answer = nd_derived_answer(request.cx, asked, delivery.answer, &delivery.ttl_s);
    if (!delivery.answer) {
        delivery.outcome = ND_OUTCOME_FAILED;
        delivery.failure = nd_own_failure(ND_EDE_OTHER);
    }
    return delivery;
}

static void reply_as_asked(struct request request, const struct nd_delivery *delivery)
{
    struct nd_delivery own = as_asked(request, *delivery);
    reply(request, &own);
}

static void reject(struct request request, enum nd_rcode rcode)
{
    write_reply(request,
                &(struct nd_delivery){ .outcome = ND_OUTCOME_BAD_QUERY,
                                       .failure = { .rcode = rcode, .ede = ND_EDE_NONE } });
}

static void reply_to_miss(struct request request, const struct nd_delivery *delivery)
{
    struct nd_context *cx = request.cx;
    if (delivery->outcome != ND_OUTCOME_FETCHED) {
        struct nd_zone *zone = nd_zones_find(&cx->zones, request.key->question);
        bool stale = delivery->outcome == ND_OUTCOME_STALE;
        count(request.client, stale ? &cx->stats->stale_answers : &cx->stats->failed_answers);
        count(request.client, stale ? &zone->stats.stale_answers : &zone->stats.failed_answers);
    }
    reply_as_asked(request, delivery);
}

static void on_fetched(struct nd_waiter *waiter, const struct nd_delivery *delivery)
{
    struct waiting_query *waiting = ND_CONTAINER(waiter, struct waiting_query, waiter);
    struct request request = { waiting->cx, &waiting->client, &waiting->query, waiting->key, NULL };
    if (delivery)
        reply_to_miss(request, delivery);
    free(waiting);
}

static void wait_for_fetch(struct nd_pending *table, struct nd_zone *zone, struct request request)
{
    const struct nd_key *key = request.key;
    count(request.client, &request.cx->stats->misses);
    count(request.client, &zone->stats.misses);

    bool is_derived = key != &request.query->key;
    struct waiting_query *waiting = malloc(sizeof(*waiting) + (is_derived ? sizeof(*key) : 0));
    if (!waiting) {
        struct nd_delivery fallback =
            nd_fetch_fallback(request.cx, zone, key, nd_own_failure(ND_EDE_OTHER));
        reply_to_miss(request, &fallback);
        return;
    }

    waiting->cx = request.cx;
    waiting->client = *request.client;
    waiting->query = *request.query;
    waiting->key = is_derived ? memcpy(waiting->source, key, sizeof(*key)) : &waiting->query.key;
    waiting->waiter = (struct nd_waiter){ .done = on_fetched,
                                          .max_wait_ms = ND_WAIT_MS,
                                          .client = &waiting->client.addr,
                                          .query_id = request.query->id };

    bool begins_walk =
        zone->options.is_cluster_domain && !nd_fetch_is_running(nd_pending_find(table, key));
    nd_fetch_wait(table, zone, key, &waiting->waiter);
    if (begins_walk) {
        nd_walk_fetch_ahead(table, zone, key);
        nd_background_witness(table, zone, key);
    }
}

static struct nd_delivery delivery_of_hit(const struct nd_context *cx, struct nd_entry *entry)
{
    return (struct nd_delivery){ .outcome = ND_OUTCOME_HIT,
                                 .answer = &entry->answer,
                                 .ttl_s = nd_entry_ttl_s(cx, entry),
                                 .turn = nd_entry_next_turn(entry) };
}

static void reply_with_entry(struct request request, struct nd_entry *entry)
{
    struct nd_delivery delivery = delivery_of_hit(request.cx, entry);
    count(request.client, &request.cx->stats->hits);
    request.hit = entry;
    reply(request, &delivery);
}

/* A derived entry is skipped here and found through its source instead, so that the query counts as
 * use of the source. */
static bool answer_from_cache(struct request request)
{
    struct nd_entry *entry = nd_entry_find(request.cx, request.key);
    if (!entry || nd_entry_is_derived(entry) || !nd_witness_note_query(request.cx, entry))
        return false;
    reply_with_entry(request, entry);
    return true;
}

/* Notes a query for the source, and returns whether the source is fresh. A lookup's A query and its
 * filtered AAAA query count as one use of the A entry. If they counted as two, every name that was
 * ever looked up would be in use, and be refreshed. */
static bool ask_source(struct request request, struct nd_entry *source)
{
    bool is_twin = nd_key_type(request.key) != nd_key_type(&request.query->key) &&
                   nd_entry_idle_s(source, request.cx->now_ms) == 0;
    return is_twin ? nd_witness_is_fresh(request.cx, source)
                   : nd_witness_note_query(request.cx, source);
}

static bool answer_from_cached_source(struct request request)
{
    struct nd_context *cx = request.cx;
    struct nd_entry *source = nd_entry_find(cx, request.key);
    if (!source || !ask_source(request, source))
        return false;

    struct nd_entry *entry = nd_derived_entry(cx, &request.query->key, source);
    if (entry) {
        reply_with_entry(request, entry);
        return true;
    }

    source = nd_entry_find(cx, request.key);
    if (source) {
        struct nd_delivery delivery = delivery_of_hit(cx, source);
        count(request.client, &cx->stats->hits);
        reply_as_asked(request, &delivery);
    }
    return source;
}

static bool answer_locally(struct request request, const struct nd_zone *zone)
{
    struct nd_context *cx = request.cx;
    const struct nd_key *key = request.key;
    size_t len = nd_local_reply(cx->records, key, zone->options.name.wire, request.client->remote,
                                cx->message);
    if (!len)
        return false;

    struct nd_delivery delivery = { .outcome = ND_OUTCOME_LOCAL,
                                    .turn = cx->stats->local_answers,
                                    .failure = { .rcode = ND_SERVFAIL,
                                                 .ede = ND_EDE_INVALID_DATA } };
    count(request.client, &cx->stats->local_answers);

    struct nd_answer_facts facts;
    if (nd_answer_parse(key, cx->message, len, &cx->parsed, &facts) == 0) {
        nd_zone_mark_order(zone, &cx->parsed.answer);
        delivery.answer = &cx->parsed.answer;
        delivery.ttl_s = facts.ttl_s;
    }
    reply_as_asked(request, &delivery);
    return true;
}

/* If the query is one of this daemon's loop probes, records the loop and refuses the query. */
static bool answer_own_probe(struct request request, struct nd_zone *zone)
{
    struct nd_context *cx = request.cx;
    struct nd_server *server = nd_loop_probe_target(cx, zone, request.query->key.question);
    if (!server)
        return false;

    if (!nd_server_loops(server, cx->now_ms))
        nd_notify(cx, (struct nd_notice){ .kind = ND_NOTICE_SERVER_LOOPS,
                                          .zone = zone->options.name.wire,
                                          .addr = &server->addr });
    server->loop.seen_ms = cx->now_ms;
    nd_fetches_wake(zone, cx->now_ms);
    cx->stats->bad_queries++;
    reject(request, ND_REFUSED);
    return true;
}

static bool answer_from_source(struct nd_pending *table, struct request request)
{
    struct nd_key source;
    if (!nd_derived_source(request.cx, request.key, &source))
        return false;

    request.key = &source;
    if (may_be_overridden(request) && reply_by_override(request, (struct nd_delivery){ 0 }))
        return true;

    struct nd_zone *zone = nd_zones_find(&request.cx->zones, source.question);
    if (!answer_from_cached_source(request) && !answer_locally(request, zone))
        wait_for_fetch(table, zone, request);
    return true;
}

bool nd_client_query(struct nd_pending *table, const struct nd_client *client, const uint8_t *msg,
                     size_t len)
{
    struct nd_context *cx = table->cx;
    count(client, &cx->stats->queries);

    struct nd_query query;
    struct request request = { .cx = cx, .client = client, .query = &query, .key = &query.key };
    int rcode = nd_query_parse(msg, len, client->tcp, client->max_udp_size, &query);
    if (rcode != ND_NOERROR) {
        cx->stats->bad_queries++;
        if (rcode > 0)
            reject(request, rcode);
        return rcode > 0;
    }
    if (may_be_overridden(request) && reply_by_override(request, (struct nd_delivery){ 0 }))
        return true;
    if (answer_from_cache(request))
        return true;

    struct nd_zone *zone = nd_zones_find(&cx->zones, query.key.question);
    if (!answer_locally(request, zone) && !answer_own_probe(request, zone) &&
        !answer_from_source(table, request))
        wait_for_fetch(table, zone, request);
    return true;
}

/* Returns the chain of aliases that is known so far, from the fetch or from a stale entry, or
 * NULL. */
static const struct nd_answer *known_chain(const struct nd_fetch *fetch)
{
    if (fetch->kept.answer)
        return fetch->kept.answer;
    const struct nd_entry *stale =
        nd_entry_find_stale(fetch->table->cx, fetch->inquiry.zone, &fetch->inquiry.key);
    return stale ? &stale->answer : NULL;
}

static void answer_overridden_waiters(struct nd_fetch *fetch)
{
    struct nd_context *cx = fetch->table->cx;
    struct nd_delivery real = { .answer = known_chain(fetch), .waited = true };

    ND_LIST_FOR_EACH (struct nd_waiter, waiter, &fetch->waiters, link) {
        if (waiter->done != on_fetched)
            continue;
        struct waiting_query *waiting = ND_CONTAINER(waiter, struct waiting_query, waiter);
        struct request request = { cx, &waiting->client, &waiting->query, waiting->key, NULL };
        if (may_be_overridden(request) && reply_by_override(request, as_asked(request, real))) {
            nd_pending_remove_waiter(waiter);
            free(waiting);
        }
    }
    if (nd_list_empty(&fetch->waiters) && nd_overrides_find(&cx->overrides, &fetch->inquiry.key))
        nd_pending_free(fetch);
}

/* Queued fetches are visited first, because ending an active fetch moves a queued fetch to the
 * active list. */
void nd_clients_apply_overrides(struct nd_pending *table)
{
    const struct nd_zones *zones = &table->cx->zones;
    for (size_t i = 0; i < zones->table.count; i++) {
        ND_LIST_FOR_EACH (struct nd_fetch, fetch, &nd_zones_at(zones, i)->queued, link)
            answer_overridden_waiters(fetch);
        ND_LIST_FOR_EACH (struct nd_fetch, fetch, &nd_zones_at(zones, i)->active, link)
            answer_overridden_waiters(fetch);
    }
}
