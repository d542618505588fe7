#include "resolver/fetch.h"

#include "resolver/alias.h"
#include "resolver/follow.h"
#include "resolver/policy.h"
#include "resolver/witness.h"

/* What waiters are given. */

struct nd_delivery nd_fetch_fallback(struct nd_context *cx, const struct nd_zone *zone,
                                     const struct nd_key *key, struct nd_failure failure)
{
    struct nd_entry *entry = nd_entry_find_stale(cx, zone, key);
    if (!entry)
        return (struct nd_delivery){ .outcome = ND_OUTCOME_FAILED, .failure = failure };

    struct nd_delivery stale = nd_delivery_of(ND_OUTCOME_STALE, &entry->answer,
                                              ND_MIN((uint32_t)entry->ttl_s, ND_STALE_TTL_S));
    stale.turn = nd_entry_next_turn(entry);
    return stale;
}

static struct nd_delivery fallback(const struct nd_fetch *fetch)
{
    const struct nd_inquiry *inquiry = &fetch->inquiry;
    return nd_fetch_fallback(fetch->table->cx, inquiry->zone, &inquiry->key,
                             nd_inquiry_failure(inquiry));
}

/* Delivers the kept answer without caching it. Its TTL is at most 1 s, so that clients do not cache
 * it for long either. */
static struct nd_delivery uncached(const struct nd_fetch *fetch)
{
    return nd_delivery_of(ND_OUTCOME_FETCHED, fetch->kept.answer,
                          ND_MIN(fetch->kept.facts.ttl_s, 1));
}

/* Returns what to give a waiter that can wait no longer. A stale answer is preferred to a later
 * server's denial, and that denial to a failure. */
static struct nd_delivery last_resort(const struct nd_fetch *fetch)
{
    struct nd_delivery delivery = fallback(fetch);
    if (!delivery.answer && fetch->kept.answer &&
        nd_inquiry_had_chance_before(fetch->table->cx, &fetch->inquiry, fetch->kept.rank))
        return uncached(fetch);
    return delivery;
}

static void deliver(struct nd_waiter *waiter, struct nd_delivery delivery)
{
    const struct nd_fetch *fetch = waiter->fetch;
    uint64_t slot_ms = fetch->state == ND_FETCH_QUEUED ? fetch->table->cx->now_ms : fetch->slot_ms;
    delivery.waited = true;
    delivery.slot_ms = slot_ms > waiter->arrived_ms ? slot_ms - waiter->arrived_ms : 0;
    nd_pending_remove_waiter(waiter);
    waiter->done(waiter, &delivery);
}

static void deliver_to_all(struct nd_fetch *fetch, struct nd_delivery delivery)
{
    ND_LIST_FOR_EACH (struct nd_waiter, waiter, &fetch->waiters, link) {
        deliver(waiter, delivery);
        delivery.turn++;
    }
}

/* How a fetch ends. */

static void count_if_slow(struct nd_fetch *fetch)
{
    if (fetch->counted_slow || fetch->table->cx->now_ms - fetch->slot_ms <= ND_SLOW_FETCH_MS)
        return;
    fetch->counted_slow = true;
    fetch->inquiry.zone->stats.slow_fetches++;
    nd_name_set(&fetch->inquiry.zone->slow_name, fetch->inquiry.key.question);
}

static uint64_t hold_ends_ms(const struct nd_fetch *fetch)
{
    return fetch->failed_ms + (ND_HOLD_MS << ND_MIN(fetch->failures - 1, ND_HOLD_DOUBLINGS));
}

static bool is_held(const struct nd_fetch *fetch, uint64_t now_ms)
{
    return fetch && fetch->state == ND_FETCH_HELD && now_ms < hold_ends_ms(fetch);
}

/* Whether the remembered failure is repeated even to a query for which the cache has no stale
 * answer. */
static bool holds_error(const struct nd_fetch *fetch, uint64_t now_ms)
{
    return is_held(fetch, now_ms) && fetch->failure.from_server &&
           fetch->failures >= ND_FAILURES_TO_HOLD && now_ms < fetch->failed_ms + ND_HOLD_MS;
}

static void fail(struct nd_fetch *fetch)
{
    deliver_to_all(fetch, last_resort(fetch));
    fetch->failure = nd_inquiry_failure(&fetch->inquiry);
    fetch->failures += fetch->failures < UINT8_MAX;
    fetch->failed_ms = fetch->table->cx->now_ms;
    nd_pending_hold(fetch);
    nd_pending_wake_at(fetch, hold_ends_ms(fetch) + ND_HOLD_MEMORY_MS);
}

/* Caches the answer, and delivers it to every waiter. */
static void give(struct nd_fetch *fetch, const struct nd_found *found)
{
    struct nd_inquiry *inquiry = &fetch->inquiry;
    if (!found->facts.negative || !inquiry->zone->answered.len)
        inquiry->zone->answered = inquiry->key;
    uint32_t ttl_s =
        nd_entry_update(fetch->table->cx, inquiry->zone, &inquiry->key, found, fetch->purpose);
    deliver_to_all(fetch, nd_delivery_of(ND_OUTCOME_FETCHED, found->answer, ttl_s));
}

static bool kept_has_expired(const struct nd_fetch *fetch)
{
    return fetch->table->cx->now_ms >= fetch->kept_ms + fetch->kept.facts.ttl_s * UINT64_C(1000);
}

/* Returns the kept answer, with its TTL reduced by the time for which it has been kept. */
static struct nd_found kept_answer(const struct nd_fetch *fetch)
{
    struct nd_found found = fetch->kept;
    uint32_t age_s = (fetch->table->cx->now_ms - fetch->kept_ms + 999) / 1000;
    found.facts.ttl_s -= ND_MIN(found.facts.ttl_s, age_s);
    return found;
}

/* Asking the servers. */

/* If the answer's chain of aliases has to be followed, starts following it and returns true. For a
 * guess it frees the fetch instead, because a guess must never send a name to another zone's
 * servers. */
static bool follows(struct nd_fetch *fetch, const struct nd_found *found)
{
    struct nd_context *cx = fetch->table->cx;
    struct nd_chain chain;
    if (!nd_alias_find_exit(cx, fetch->inquiry.zone, found, &chain))
        return false;

    if (fetch->purpose == ND_FOR_GUESS) {
        nd_entry_invalidate(cx, fetch->inquiry.zone, &fetch->inquiry.key, found);
        nd_pending_free(fetch);
        return true;
    }
    if (!nd_pending_keep(fetch, found))
        return false;

    struct nd_key wanted;
    if (nd_follow_begin(fetch, &chain, &wanted))
        nd_fetch_wait(fetch->table, nd_zones_find(&cx->zones, wanted.question), &wanted,
                      &fetch->follower);
    return true;
}

/* Delivers the final answer and frees the fetch. A later server may simply not know the name, so
 * its denial is cached only if all earlier servers are down. */
static void conclude(struct nd_fetch *fetch, const struct nd_found *found)
{
    struct nd_context *cx = fetch->table->cx;
    bool earlier_are_down = nd_zone_is_down_before(fetch->inquiry.zone, found->rank);
    if (found->rank == 0 ||
        (found->facts.ttl_s > 0 && (earlier_are_down || !found->facts.negative))) {
        give(fetch, found);
    } else {
        nd_entry_invalidate(cx, fetch->inquiry.zone, &fetch->inquiry.key, found);
        deliver_to_all(fetch, uncached(fetch));
    }
    nd_pending_free(fetch);
}

/* Ends the fetch with the answer that a later server gave. If that is a denial, it never replaces
 * an earlier server's fresh records, and it replaces expired records only if all earlier servers
 * are down. */
static void accept_kept(struct nd_fetch *fetch)
{
    struct nd_context *cx = fetch->table->cx;
    struct nd_found found = kept_answer(fetch);
    const struct nd_entry *entry = nd_entry_find(cx, &fetch->inquiry.key);
    bool outranked =
        entry && entry->rank < found.rank && entry->answer.counts[ND_SECTION_ANSWER] &&
        (nd_entry_is_fresh(cx, entry) || !nd_zone_is_down_before(fetch->inquiry.zone, found.rank));

    if (outranked && found.facts.negative)
        fail(fetch);
    else if (!follows(fetch, &found))
        conclude(fetch, &found);
}

static bool has_answer_from_any(const struct nd_inquiry *inquiry, size_t *rank)
{
    for (*rank = 0; *rank < inquiry->zone->options.server_count; ++*rank)
        if (inquiry->attempts[*rank].state == ND_ATTEMPT_ANSWERED)
            return true;
    return false;
}

/* glibc asks for A and AAAA together. If it gets "no data" for one type and an error for the other,
 * it goes on to the next search suffix, which may name another host. After silence it asks again
 * instead. So if the other type has no data, neardns delays its own failure for as long as the
 * fetch lasts. */
static bool holds_failure_back(const struct nd_fetch *fetch)
{
    const struct nd_key *key = &fetch->inquiry.key;
    uint16_t type = nd_key_type(key);
    if ((type != ND_TYPE_A && type != ND_TYPE_AAAA) || last_resort(fetch).answer ||
        nd_inquiry_failure(&fetch->inquiry).from_server)
        return false;

    struct nd_key twin = nd_key_with_type(key, type == ND_TYPE_A ? ND_TYPE_AAAA : ND_TYPE_A);
    const struct nd_entry *entry = nd_entry_find(fetch->table->cx, &twin);
    return entry && nd_answer_rcode(&entry->answer) == ND_NOERROR && !entry->answer.address_count;
}

/* Ends the fetch if no server is worth waiting for any longer, and returns whether it did. */
static bool end_if_settled(struct nd_fetch *fetch)
{
    struct nd_inquiry *inquiry = &fetch->inquiry;
    struct nd_zone *zone = inquiry->zone;

    size_t rank;
    if (has_answer_from_any(inquiry, &rank)) {
        if (!nd_inquiry_is_settled_by(fetch->table->cx, inquiry, rank))
            return false;
        if (fetch->kept.answer)
            accept_kept(fetch);
        else
            nd_pending_free(fetch); /* the records were delivered when they arrived */
        return true;
    }

    /* Keep waiting if a server may yet appear: servers that refuse connections may be restarting,
     * and a zone may have no servers while resolv.conf is being rewritten. */
    bool may_return = !zone->options.server_count || (nd_zone_health(zone) == ND_SERVER_SUSPECT &&
                                                      !nd_inquiry_failure(inquiry).from_server);
    if (may_return || nd_inquiry_is_open_before(inquiry, zone->options.server_count) ||
        holds_failure_back(fetch))
        return false;
    if (nd_zone_health(zone) == ND_SERVER_UP) {
        zone->stats.failed_fetches++;
        nd_name_set(&zone->failed_name, inquiry->key.question);
    }
    fail(fetch);
    return true;
}

static void give_stale_if_late(struct nd_fetch *fetch)
{
    if (fetch->stale_ms == ND_NEVER || (fetch->table->cx->now_ms < fetch->stale_ms &&
                                        nd_zone_health(fetch->inquiry.zone) == ND_SERVER_UP))
        return;

    fetch->stale_ms = ND_NEVER;
    struct nd_delivery stale = fallback(fetch);
    if (stale.answer)
        deliver_to_all(fetch, stale);
}

/* A client that asks again has given up on the first server. Without neardns it would now ask the
 * next server, so it is given the later server's answer, unless there is a stale answer. */
static void answer_retrying_clients(struct nd_fetch *fetch)
{
    if (!fetch->inquiry.asks_everyone || !fetch->kept.answer)
        return;
    struct nd_delivery delivery = last_resort(fetch);
    ND_LIST_FOR_EACH (struct nd_waiter, waiter, &fetch->waiters, link)
        if (waiter->asks_again && delivery.answer)
            deliver(waiter, delivery);
}

static uint64_t ends_ms(const struct nd_fetch *fetch)
{
    return ND_MIN(fetch->began_ms + ND_FETCH_MS, fetch->asked_ms + ND_FETCH_AFTER_QUERY_MS);
}

/* Does whatever is due for a running fetch, and sets its timer for what comes next. */
static void advance(struct nd_fetch *fetch)
{
    struct nd_context *cx = fetch->table->cx;
    uint64_t due_ms = ND_NEVER;

    if (fetch->state == ND_FETCH_FOLLOWED) {
        conclude(fetch, &fetch->kept);
        return;
    }
    if (cx->now_ms >= ends_ms(fetch)) {
        /* A timer this late means that the machine slept, so the failure is not remembered. */
        bool slept = cx->now_ms > fetch->began_ms + ND_FETCH_MS + ND_HOLD_MS;
        fail(fetch);
        if (slept)
            nd_pending_free(fetch);
        return;
    }
    if (fetch->state == ND_FETCH_ASKING) {
        count_if_slow(fetch);
        due_ms = nd_inquiry_advance(cx, &fetch->inquiry, !nd_list_empty(&fetch->waiters));
        if (end_if_settled(fetch))
            return;
        answer_retrying_clients(fetch);
    }

    give_stale_if_late(fetch);
    nd_pending_wake_at(fetch, ND_MIN(ND_MIN(due_ms, fetch->stale_ms), ends_ms(fetch)));
}

/* Handles an answer from a server other than the first, while an earlier server may yet answer.
 * Records are delivered at once. A denial is kept back, and so is a chain of aliases that may lead
 * to a denial. */
static void note_later_answer(struct nd_fetch *fetch, const struct nd_found *found)
{
    struct nd_chain chain;
    if (!found->facts.negative &&
        !nd_alias_find_exit(fetch->table->cx, fetch->inquiry.zone, found, &chain)) {
        free((void *)ND_MOVE(fetch->kept.answer));
        give(fetch, found);
    } else if (!nd_pending_keep(fetch, found)) {
        nd_attempt_restart(&fetch->inquiry.attempts[found->rank], ND_SEND_AFTER_RECOVERY);
    }
    advance(fetch);
}

void nd_fetch_result(struct nd_pending *table, size_t rank, const struct nd_exchange *exchange,
                     const struct nd_result *result)
{
    struct nd_fetch *fetch = nd_pending_find(table, &exchange->key);
    size_t best;
    if (!fetch || fetch->state != ND_FETCH_ASKING || fetch->inquiry.serial != exchange->serial ||
        (has_answer_from_any(&fetch->inquiry, &best) && best <= rank))
        return;

    struct nd_found found = { .answer = &table->cx->parsed.answer,
                              .rank = rank,
                              .provenance = { table->cx->now_ms, exchange->server, false },
                              .lacks_dnssec = exchange->plain && exchange->key.bits & ND_KEY_DO };
    if (!nd_inquiry_result(table->cx, &fetch->inquiry, rank, exchange, result, &found.facts)) {
        advance(fetch);
        return;
    }

    count_if_slow(fetch);
    if (fetch->saw_flush && found.facts.has_alias)
        nd_pending_ask_again(fetch);
    else if (rank > 0)
        note_later_answer(fetch, &found);
    else if (!follows(fetch, &found))
        conclude(fetch, &found);
}

/* Joining a fetch. */

static bool allows_outage_query(const struct nd_zone *zone, bool urgent, uint64_t now_ms)
{
    for (size_t rank = 0; rank < zone->options.server_count; rank++)
        if (nd_server_has_outage_query(&zone->servers[rank], urgent, now_ms))
            return true;
    return false;
}

/* Returns whether the zone's limits admit the waiter. If not, it counts and reports the refusal. */
static bool is_admitted(struct nd_context *cx, struct nd_zone *zone, const struct nd_waiter *waiter,
                        bool needs_fetch)
{
    struct nd_notice notice = { .zone = zone->options.name.wire, .addr = waiter->client };
    switch (nd_load_admit(&zone->load, zone->options.max_pending, waiter->client_id, needs_fetch)) {
    case ND_ADMITTED:
        return true;
    case ND_ZONE_IS_FULL:
        notice.kind = ND_NOTICE_ZONE_FULL;
        cx->stats->overload_refusals++;
        zone->stats.overload_refusals++;
        break;
    case ND_CLIENT_IS_OVER_SHARE:
        notice.kind = ND_NOTICE_CLIENT_OVER_SHARE;
        cx->stats->client_refusals++;
        zone->stats.client_refusals++;
        if (waiter->client)
            zone->noisy_client = *waiter->client;
        break;
    }
    nd_notify(cx, notice);
    return false;
}

/* Returns why the question is not to be asked now, or ND_EDE_NONE. */
static enum nd_ede find_obstacle(struct nd_context *cx, struct nd_zone *zone,
                                 const struct nd_fetch *fetch, const struct nd_waiter *waiter,
                                 bool has_stale)
{
    if (nd_zone_is_down(zone) && !allows_outage_query(zone, !has_stale, cx->now_ms))
        return ND_EDE_UNREACHABLE;
    if (has_stale ? is_held(fetch, cx->now_ms) : holds_error(fetch, cx->now_ms))
        return ND_EDE_CACHED_ERROR;
    return is_admitted(cx, zone, waiter, !nd_fetch_is_running(fetch)) ? ND_EDE_NONE : ND_EDE_OTHER;
}

/* Returns when the fetch counts as late, so that its waiters get the stale answer. The time runs
 * from the start of the fetch, so a query that joins later does not wait all over again. */
static uint64_t late_ms(const struct nd_fetch *fetch, const struct nd_entry *stale)
{
    const struct nd_server *server = nd_zone_best_server(fetch->inquiry.zone);
    if (fetch->failures)
        return fetch->began_ms + nd_server_short_wait_ms(server);

    /* A refresh starts early by more than the path's round trip, so it counts as late before its
     * entry expires, unless the TTL is too short for that. */
    uint64_t wait_ms =
        ND_LATE_MS + (fetch->purpose == ND_FOR_REFRESH ? server->path_us : server->rtt_us) / 1000;
    if (fetch->table->cx->now_ms > (uint64_t)stale->expires_ms + ND_OLD_AFTER_MS)
        wait_ms = ND_MAX(wait_ms, ND_LATE_FOR_OLD_MS);
    return fetch->began_ms + wait_ms;
}

/* A denial that its witness kept fresh has expired because the witness's refresh is slow. Returns
 * when that refresh counts as late, or ND_NEVER in any other case. */
static uint64_t witness_late_ms(struct nd_pending *table, const struct nd_entry *stale)
{
    const struct nd_entry *witness = nd_witness_of(table->cx, stale);
    if (!witness || witness->expires_ms != stale->expires_ms)
        return ND_NEVER;

    struct nd_key key;
    nd_answer_key(&witness->answer, &key);
    const struct nd_fetch *refresh = nd_pending_find(table, &key);
    return nd_fetch_is_running(refresh) ? late_ms(refresh, stale) : ND_NEVER;
}

/* Detects whether the waiter is a stub resolver's retry. A retry has the same query ID as the
 * earlier try, whereas another thread on the same host picks its own ID. The earlier try then waits
 * as long as the retry, because the stub would take a failure of the earlier try as the reply to
 * the retry. */
static void find_earlier_tries(struct nd_fetch *fetch, struct nd_waiter *waiter)
{
    uint64_t now_ms = fetch->table->cx->now_ms;
    ND_LIST_FOR_EACH (struct nd_waiter, earlier, &fetch->waiters, link) {
        int64_t gap_ms = now_ms - earlier->arrived_ms;
        if (!waiter->client || gap_ms < ND_EARLIEST_RETRY_MS)
            return;
        if (earlier->client_id == waiter->client_id && earlier->query_id == waiter->query_id &&
            (gap_ms < ND_MUSL_REPEAT_MS - ND_MUSL_REPEAT_SLACK_MS ||
             gap_ms > ND_MUSL_REPEAT_MS + ND_MUSL_REPEAT_SLACK_MS)) {
            waiter->asks_again = true;
            nd_pending_set_deadline(earlier, now_ms + waiter->max_wait_ms);
        }
    }
}

static void join(struct nd_fetch *fetch, struct nd_waiter *waiter)
{
    struct nd_context *cx = fetch->table->cx;
    struct nd_inquiry *inquiry = &fetch->inquiry;
    cx->stats->shared_fetches += waiter->client != NULL;

    if (fetch->purpose == ND_FOR_GUESS) {
        fetch->purpose = ND_FOR_QUERY;
        nd_budget_save(&inquiry->zone->budget, 1);
    }
    fetch->asked_ms = cx->now_ms;
    find_earlier_tries(fetch, waiter);
    inquiry->asks_everyone |= waiter->asks_again;
    nd_inquiry_note_query(cx, inquiry);
    if (nd_zone_is_down(inquiry->zone))
        nd_inquiry_try_again(cx, inquiry);

    /* Later servers are asked again if their answer has expired. Records that were already
     * delivered must have expired too, or this query would have been a hit. */
    if (fetch->state == ND_FETCH_ASKING && kept_has_expired(fetch))
        free((void *)ND_MOVE(fetch->kept.answer));
    for (size_t rank; !fetch->kept.answer && has_answer_from_any(inquiry, &rank);)
        nd_attempt_restart(&inquiry->attempts[rank], ND_SEND_FIRST);
}

void nd_fetch_wait(struct nd_pending *table, struct nd_zone *zone, const struct nd_key *key,
                   struct nd_waiter *waiter)
{
    struct nd_context *cx = table->cx;
    struct nd_fetch *fetch = nd_pending_find(table, key);
    const struct nd_entry *stale = nd_entry_find_stale(cx, zone, key);
    waiter->arrived_ms = cx->now_ms;
    waiter->asks_again = false;
    waiter->client_id =
        waiter->client ? nd_client_id(&cx->random.secret, waiter->client) : ND_NO_CLIENT;

    uint64_t max_wait_ms = waiter->max_wait_ms;
    if (nd_zone_is_down(zone))
        max_wait_ms = ND_MIN(max_wait_ms, nd_server_short_wait_ms(nd_zone_best_server(zone)));

    enum nd_ede obstacle = find_obstacle(cx, zone, fetch, waiter, stale);
    struct nd_failure failure = nd_own_failure(obstacle == ND_EDE_NONE ? ND_EDE_OTHER : obstacle);
    if (obstacle == ND_EDE_CACHED_ERROR)
        failure.rcode = fetch->failure.rcode;
    else if (obstacle == ND_EDE_NONE && nd_fetch_is_running(fetch))
        join(fetch, waiter);
    else if (obstacle == ND_EDE_NONE)
        fetch = nd_pending_begin(table, zone, key, waiter);

    if (obstacle != ND_EDE_NONE || !fetch ||
        !nd_pending_add_waiter(fetch, waiter, cx->now_ms + max_wait_ms)) {
        struct nd_delivery delivery = nd_fetch_fallback(cx, zone, key, failure);
        waiter->done(waiter, &delivery);
        return;
    }

    if (stale) {
        uint64_t own_ms = late_ms(fetch, stale), witness_ms = witness_late_ms(table, stale);
        fetch->stale_ms = ND_MIN(fetch->stale_ms, ND_MIN(own_ms, witness_ms));
    }

    /* If the waiter is another fetch, advancing this fetch now could end the caller, so that is
     * left to the next tick. */
    if (waiter->client)
        advance(fetch);
    else
        nd_pending_wake_at(fetch, cx->now_ms);
}

bool nd_fetch_is_blocked(struct nd_pending *table, const struct nd_key *key)
{
    const struct nd_fetch *fetch = nd_pending_find(table, key);
    return nd_fetch_is_running(fetch) || is_held(fetch, table->cx->now_ms) ||
           nd_overrides_find(&table->cx->overrides, key);
}

void nd_fetch_begin(struct nd_pending *table, struct nd_zone *zone, const struct nd_key *key,
                    enum nd_purpose purpose)
{
    struct nd_fetch *fetch = nd_pending_begin(table, zone, key, NULL);
    if (!fetch)
        return;
    fetch->purpose = purpose;
    advance(fetch);
}

/* Events. */

bool nd_fetch_run_timer(struct nd_pending *table)
{
    struct nd_timer *timer = nd_timers_due(&table->fetch_timers, table->cx->now_ms);
    if (!timer)
        return false;

    struct nd_fetch *fetch = ND_CONTAINER(timer, struct nd_fetch, timer);
    if (nd_fetch_is_running(fetch))
        advance(fetch);
    else
        nd_pending_free(fetch);
    return true;
}

bool nd_fetch_run_deadline(struct nd_pending *table)
{
    struct nd_timer *timer = nd_timers_due(&table->deadlines, table->cx->now_ms);
    if (!timer)
        return false;

    struct nd_waiter *waiter = ND_CONTAINER(timer, struct nd_waiter, deadline);
    struct nd_fetch *fetch = waiter->fetch;
    if (waiter->client && holds_failure_back(fetch)) {
        fetch->asked_ms = table->cx->now_ms;
        nd_pending_set_deadline(waiter, ends_ms(fetch) + ND_FETCH_MS);
    } else {
        deliver(waiter, last_resort(fetch));
    }
    return true;
}

void nd_fetches_wake(struct nd_zone *zone, uint64_t now_ms)
{
    ND_LIST_FOR_EACH (struct nd_fetch, fetch, &zone->active, link)
        nd_pending_wake_at(fetch, now_ms);
}

void nd_fetches_note_recovery(struct nd_zone *zone, size_t rank)
{
    ND_LIST_FOR_EACH (struct nd_fetch, fetch, &zone->active, link)
        nd_inquiry_note_recovery(&fetch->inquiry, rank);
    ND_LIST_FOR_EACH (struct nd_fetch, fetch, &zone->held, link)
        nd_pending_free(fetch);
}

void nd_fetches_rehome(struct nd_zone *zone)
{
    struct nd_list *lists[] = { &zone->queued, &zone->active, &zone->held };
    for (size_t i = 0; i < ND_LEN(lists); i++) {
        ND_LIST_FOR_EACH (struct nd_fetch, fetch, lists[i], link) {
            struct nd_zone *to =
                nd_zones_find(&fetch->table->cx->zones, fetch->inquiry.key.question);
            if (to != zone && nd_fetch_is_running(fetch))
                nd_pending_move(fetch, to);
            else if (to != zone)
                nd_pending_free(fetch);
        }
    }
    nd_pending_fill_slots(zone);
}

void nd_fetches_flush(struct nd_zone *zone, const struct nd_selection *names)
{
    ND_LIST_FOR_EACH (struct nd_fetch, fetch, &zone->held, link)
        if (nd_selection_has(names, fetch->inquiry.key.question))
            nd_pending_free(fetch);

    ND_LIST_FOR_EACH (struct nd_fetch, fetch, &zone->active, link) {
        fetch->saw_flush = true;
        if (fetch->kept.answer || nd_selection_has(names, fetch->inquiry.key.question))
            nd_pending_ask_again(fetch);
    }
}
