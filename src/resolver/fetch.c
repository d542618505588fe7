/* The life of a fetch, and of the queries that wait for it. Deadlines belong to the fetch, so a
 * query that joins late does not start the wait again. */
#include <stdlib.h>
#include <string.h>

#include "resolver/internal.h"

/* After the fetch began. */
#define STALE_MS 350      /* room for two re-sends */
#define STALE_OLD_MS 1800 /* for data that expired long ago (RFC 8767 section 5) */
#define SERVFAIL_MS 1900  /* well before a stub resolver's own timeout */
#define GIVE_UP_MS 5000   /* until then a late reply is still cached */
#define STALE_SHORT_MS 20 /* on top of two round trips, where waiting has just proved useless */

#define SLOW_MS 250 /* upstream, for the statistics */
#define OLD_AFTER_MS 30000
#define WALK_STEP_MS 500

#define HOLD_FIRST_MS 1000
#define HOLD_DOUBLINGS 2
#define HOLD_MEMORY_MS 10000 /* how long after a hold the next failure still lengthens it */

struct waiter {
    struct nd_list link;
    uint32_t client_id;
    struct nd_client client;
    struct nd_query query;
};

static struct nd_request request_of(const struct nd_resolver *r, const struct nd_fetch *fetch,
                                    const struct waiter *waiter)
{
    uint64_t arrived_ms = waiter->client.received_us / 1000;
    uint64_t active_ms = fetch->state == ND_FETCH_ACTIVE ? fetch->active_ms : r->now_ms;
    return (struct nd_request){ &waiter->client, &waiter->query, .waited = true,
                                .slot_ms = active_ms > arrived_ms ? active_ms - arrived_ms : 0 };
}

static void free_waiter(struct nd_resolver *r, struct nd_fetch *fetch, struct waiter *waiter)
{
    nd_shares_add(&fetch->zone->waiters, waiter->client_id, -1);
    r->stats->waiting_queries--;
    nd_list_remove(&waiter->link);
    free(waiter);
}

/* The steps of a walk along a search list come from one client and share their first label. */
static uint32_t walk_hash(const struct nd_resolver *r, uint32_t client_id, const uint8_t *name)
{
    return client_id ^ nd_hash(&r->random.secret, name, 1 + *name);
}

static bool is_late_walk(const struct nd_resolver *r, uint32_t client_id, const uint8_t *name)
{
    uint32_t hash = walk_hash(r, client_id, name);
    return r->late_walks[hash % ND_LATE_WALKS].hash == hash &&
           r->now_ms < r->late_walks[hash % ND_LATE_WALKS].until_ms;
}

/* A mark is not renewed, or the short waits that it causes could keep it alive for good. */
static void note_late_walk(struct nd_resolver *r, uint32_t client_id, const uint8_t *name)
{
    if (is_late_walk(r, client_id, name))
        return;
    uint32_t hash = walk_hash(r, client_id, name);
    r->late_walks[hash % ND_LATE_WALKS].hash = hash;
    r->late_walks[hash % ND_LATE_WALKS].until_ms = r->now_ms + WALK_STEP_MS;
}

static uint32_t stale_delay_ms(const struct nd_resolver *r, const struct nd_fetch *fetch,
                               const struct nd_entry *expired, uint32_t client_id)
{
    if (fetch->failures || is_late_walk(r, client_id, fetch->key.question))
        return ND_MIN(STALE_SHORT_MS + 2 * fetch->zone->servers[expired->rank].path_us / 1000,
                      STALE_MS);
    return r->now_ms - expired->expires_ms > OLD_AFTER_MS ? STALE_OLD_MS : STALE_MS;
}

/* Gives the waiters stale data, or else SERVFAIL if they may wait no longer. */
static void relieve_waiters(struct nd_resolver *r, struct nd_fetch *fetch, bool time_is_up)
{
    fetch->stale_ms = ND_NEVER;
    ND_LIST_FOR_EACH (struct waiter, waiter, &fetch->waiters, link) {
        struct nd_request request = request_of(r, fetch, waiter);
        if (nd_give_stale(r, request, fetch->zone))
            note_late_walk(r, waiter->client_id, fetch->key.question);
        else if (time_is_up)
            nd_give_stale_or_fail(r, request, fetch->zone, fetch->ede);
        else
            return;
        free_waiter(r, fetch, waiter);
    }
}

static void fail_waiters(struct nd_resolver *r, struct nd_fetch *fetch)
{
    ND_LIST_FOR_EACH (struct waiter, waiter, &fetch->waiters, link) {
        nd_give_stale_or_fail(r, request_of(r, fetch, waiter), fetch->zone, fetch->ede);
        free_waiter(r, fetch, waiter);
    }
}

/* Returns the link that points to the key's fetch, or the NULL link at the end of its bucket. */
static struct nd_fetch **link_of(struct nd_resolver *r, const struct nd_key *key)
{
    uint64_t hash = nd_hash(&r->random.secret, key->question, key->len);
    struct nd_fetch **link = &r->fetches[hash % ND_FETCH_BUCKETS];
    while (*link && !nd_key_equal(&(*link)->key, key))
        link = &(*link)->next_in_bucket;
    return link;
}

/* The fetch's timer is set for as long as it lives, so this cannot fail. */
static void wake_at(struct nd_resolver *r, struct nd_fetch *fetch, uint64_t due_ms)
{
    nd_timers_set(&r->fetch_timers, &fetch->timer, due_ms);
}

static void count(struct nd_resolver *r, struct nd_fetch *fetch, int change)
{
    struct nd_zone *zone = fetch->zone;
    if (fetch->state == ND_FETCH_HELD) {
        zone->held_count += change;
        return;
    }
    if (fetch->state == ND_FETCH_ACTIVE)
        zone->active_count += change;
    nd_shares_add(&zone->fetches, fetch->owner, change);
    r->stats->pending_fetches += change;
}

static void enlist(struct nd_resolver *r, struct nd_fetch *fetch, struct nd_list *list)
{
    struct nd_zone *zone = fetch->zone;
    fetch->state = list == &zone->active   ? ND_FETCH_ACTIVE
                   : list == &zone->queued ? ND_FETCH_QUEUED
                                           : ND_FETCH_HELD;
    nd_list_append(list, &fetch->link);
    count(r, fetch, +1);
}

static void delist(struct nd_resolver *r, struct nd_fetch *fetch)
{
    nd_list_remove(&fetch->link);
    count(r, fetch, -1);
}

static void activate(struct nd_resolver *r, struct nd_fetch *fetch)
{
    enlist(r, fetch, &fetch->zone->active);
    fetch->active_ms = r->now_ms;
    fetch->counted_slow = false;
    nd_histogram_add(&r->stats->latency_us.slot_wait, (r->now_ms - fetch->began_ms) * 1000, 1);
}

static void count_if_slow(const struct nd_resolver *r, struct nd_fetch *fetch)
{
    if (fetch->state != ND_FETCH_ACTIVE || fetch->counted_slow ||
        r->now_ms - fetch->active_ms <= SLOW_MS)
        return;
    fetch->counted_slow = true;
    fetch->zone->stats.slow_fetches++;
    nd_name_set(&fetch->zone->slow_name, fetch->key.question);
}

static void fill_slots(struct nd_resolver *r, struct nd_zone *zone)
{
    ND_LIST_FOR_EACH (struct nd_fetch, fetch, &zone->queued, link) {
        if (!nd_load_has_slot(zone))
            return;
        delist(r, fetch);
        activate(r, fetch);
        wake_at(r, fetch, r->now_ms);
    }
}

/* Replies to what was sent until now are ignored. */
static void forget_sends(struct nd_resolver *r, struct nd_fetch *fetch)
{
    fetch->serial = ++r->last_id ?: ++r->last_id; /* probes have 0 */
    fetch->ede = ND_EDE_UNREACHABLE;
    memset(fetch->attempts, 0, sizeof(fetch->attempts));
}

/* Puts a fetch that is in no list into a zone, with nothing sent yet. */
static void admit(struct nd_resolver *r, struct nd_fetch *fetch, struct nd_zone *zone)
{
    fetch->zone = zone;
    forget_sends(r, fetch);

    zone->stats.fetches++;
    if (nd_load_has_slot(zone)) {
        activate(r, fetch);
    } else {
        zone->stats.delayed_fetches++;
        enlist(r, fetch, &zone->queued);
    }
}

static void free_fetch(struct nd_resolver *r, struct nd_fetch *fetch)
{
    ND_LIST_FOR_EACH (struct waiter, waiter, &fetch->waiters, link)
        free_waiter(r, fetch, waiter);
    delist(r, fetch);
    nd_timers_cancel(&r->fetch_timers, &fetch->timer);
    *link_of(r, &fetch->key) = fetch->next_in_bucket;
    free(fetch);
}

/* Starts a fetch, in the place of one whose hold has ended if there is one. Returns NULL if there
 * is no memory. */
static struct nd_fetch *begin(struct nd_resolver *r, struct nd_fetch **link, struct nd_zone *zone,
                              const struct nd_key *key, uint32_t owner)
{
    struct nd_fetch *fetch = *link;
    if (fetch) {
        delist(r, fetch);
    } else {
        fetch = malloc(sizeof(*fetch));
        if (!fetch)
            return NULL;
        fetch->timer = (struct nd_timer){ 0 };
        if (nd_timers_set(&r->fetch_timers, &fetch->timer, r->now_ms + GIVE_UP_MS) < 0) {
            free(fetch);
            return NULL;
        }
        fetch->next_in_bucket = NULL;
        fetch->failures = 0;
        fetch->key = *key;
        nd_list_init(&fetch->waiters);
        *link = fetch;
    }

    fetch->owner = owner;
    fetch->began_ms = r->now_ms;
    fetch->stale_ms = ND_NEVER;
    admit(r, fetch, zone);
    return fetch;
}

static void fail(struct nd_resolver *r, struct nd_fetch *fetch)
{
    struct nd_zone *zone = fetch->zone;
    fail_waiters(r, fetch);

    if (zone->held_count >= zone->options.max_pending)
        free_fetch(r, ND_CONTAINER(zone->held.next, struct nd_fetch, link));
    delist(r, fetch);
    enlist(r, fetch, &zone->held);
    fetch->retry_ms = r->now_ms + (HOLD_FIRST_MS << ND_MIN(fetch->failures, HOLD_DOUBLINGS));
    fetch->failures += fetch->failures < HOLD_DOUBLINGS;
    wake_at(r, fetch, fetch->retry_ms + HOLD_MEMORY_MS);
    fill_slots(r, zone);
}

/* Does whatever is due, and sets the timer for what comes next. */
static void advance(struct nd_resolver *r, struct nd_fetch *fetch)
{
    uint64_t due_ms = fetch->began_ms + GIVE_UP_MS, servfail_ms = fetch->began_ms + SERVFAIL_MS;

    count_if_slow(r, fetch);
    enum nd_prospect prospect = ND_PROSPECT_ASKING;
    if (r->now_ms >= due_ms)
        prospect = ND_PROSPECT_NONE;
    else if (fetch->state == ND_FETCH_ACTIVE)
        prospect = nd_send_due(r, fetch, &due_ms);

    if (prospect == ND_PROSPECT_NONE) {
        if (r->now_ms < fetch->began_ms + GIVE_UP_MS && !nd_zone_is_down(fetch->zone)) {
            fetch->zone->stats.failed_fetches++;
            nd_name_set(&fetch->zone->failed_name, fetch->key.question);
        }
        fail(r, fetch);

        /* So late, it was we who slept, and the server is not to blame. */
        if (r->now_ms > fetch->began_ms + 2 * GIVE_UP_MS)
            fetch->retry_ms = fetch->failures = 0;
        return;
    }
    if (prospect == ND_PROSPECT_FAINT || r->now_ms >= ND_MIN(fetch->stale_ms, servfail_ms))
        relieve_waiters(r, fetch, r->now_ms >= servfail_ms);

    if (!nd_list_empty(&fetch->waiters))
        due_ms = ND_MIN(due_ms, ND_MIN(fetch->stale_ms, servfail_ms));
    wake_at(r, fetch, due_ms);
}

void nd_fetch_timeout(struct nd_resolver *r, struct nd_fetch *fetch)
{
    if (fetch->state == ND_FETCH_HELD)
        free_fetch(r, fetch);
    else
        advance(r, fetch);
}

static bool is_held(const struct nd_resolver *r, const struct nd_fetch *fetch)
{
    return fetch && fetch->state == ND_FETCH_HELD && r->now_ms < fetch->retry_ms;
}

static bool is_running(const struct nd_fetch *fetch)
{
    return fetch && fetch->state != ND_FETCH_HELD;
}

void nd_fetch_miss(struct nd_resolver *r, struct nd_request request, const struct nd_entry *expired)
{
    const struct nd_key *key = &request.query->key;
    struct nd_zone *zone = nd_zone_of(r, key->question);
    struct nd_fetch **link = link_of(r, key), *fetch = *link;
    zone->stats.misses++;

    if (nd_zone_is_down(zone) || is_held(r, fetch)) {
        nd_give_stale_or_fail(r, request, zone,
                              nd_zone_is_down(zone) ? ND_EDE_UNREACHABLE : ND_EDE_CACHED_ERROR);
        return;
    }

    uint32_t client_id = nd_client_id(r, request.client);
    struct waiter *waiter = NULL;
    if (nd_load_admits(r, zone, request, client_id, !is_running(fetch)))
        waiter = malloc(sizeof(*waiter));
    if (waiter && is_running(fetch))
        r->stats->shared_fetches++;
    else if (waiter)
        fetch = begin(r, link, zone, key, client_id);
    if (!waiter || !fetch) {
        free(waiter);
        nd_give_stale_or_fail(r, request, zone, ND_EDE_OTHER);
        return;
    }

    waiter->client_id = client_id;
    waiter->client = *request.client;
    waiter->query = *request.query;
    nd_list_append(&fetch->waiters, &waiter->link);
    nd_shares_add(&zone->waiters, client_id, +1);
    r->stats->waiting_queries++;

    if (expired) {
        uint64_t stale_ms = fetch->began_ms + stale_delay_ms(r, fetch, expired, client_id);
        fetch->stale_ms = ND_MIN(fetch->stale_ms, stale_ms);
    }
    advance(r, fetch);
}

bool nd_fetch_blocks(struct nd_resolver *r, const struct nd_key *key)
{
    const struct nd_fetch *fetch = *link_of(r, key);
    return is_running(fetch) || is_held(r, fetch);
}

void nd_fetch_refresh(struct nd_resolver *r, struct nd_zone *zone, const struct nd_key *key)
{
    struct nd_fetch *fetch = begin(r, link_of(r, key), zone, key, 0);
    if (fetch)
        advance(r, fetch);
}

void nd_fetch_result(struct nd_resolver *r, struct nd_zone *zone, size_t rank,
                     const struct nd_exchange *exchange, const struct nd_result *result)
{
    struct nd_fetch *fetch = *link_of(r, &exchange->key);
    if (!is_running(fetch) || fetch->serial != exchange->serial)
        return;

    struct nd_answer_facts facts;
    if (!nd_send_result(r, fetch, rank, exchange, result, &facts)) {
        advance(r, fetch);
        return;
    }

    count_if_slow(r, fetch);
    if (!facts.negative || !zone->answered.len)
        zone->answered = fetch->key;
    uint32_t ttl_s = nd_entry_update(r, fetch, rank, &facts);
    unsigned turn = 0;
    ND_LIST_FOR_EACH (struct waiter, waiter, &fetch->waiters, link)
        nd_give_answer(r, request_of(r, fetch, waiter), ND_OUTCOME_FETCHED, &r->parsed.answer,
                       ttl_s, turn++);
    free_fetch(r, fetch);
    fill_slots(r, zone);
}

void nd_fetches_reconsider(struct nd_resolver *r, struct nd_zone *zone,
                           const struct nd_server *server)
{
    bool recovered = !nd_server_is_down(server);
    ND_LIST_FOR_EACH (struct nd_fetch, fetch, &zone->active, link) {
        if (recovered)
            nd_send_afresh(fetch, server - zone->servers);
        wake_at(r, fetch, r->now_ms);
    }
    if (!recovered)
        return;
    ND_LIST_FOR_EACH (struct nd_fetch, fetch, &zone->held, link)
        free_fetch(r, fetch);
}

static void rehome(struct nd_resolver *r, struct nd_fetch *fetch)
{
    struct nd_zone *from = fetch->zone, *to = nd_zone_of(r, fetch->key.question);
    if (to == from)
        return;
    if (fetch->state == ND_FETCH_HELD) {
        free_fetch(r, fetch);
        return;
    }

    ND_LIST_FOR_EACH (struct waiter, waiter, &fetch->waiters, link) {
        nd_shares_add(&from->waiters, waiter->client_id, -1);
        nd_shares_add(&to->waiters, waiter->client_id, +1);
    }
    delist(r, fetch);
    admit(r, fetch, to);
    wake_at(r, fetch, r->now_ms);
}

void nd_fetches_rehome(struct nd_resolver *r, struct nd_zone *zone)
{
    struct nd_list *lists[] = { &zone->active, &zone->queued, &zone->held };
    for (size_t i = 0; i < ND_LEN(lists); i++)
        ND_LIST_FOR_EACH (struct nd_fetch, fetch, lists[i], link)
            rehome(r, fetch);
    fill_slots(r, zone);
}

void nd_fetches_flush(struct nd_resolver *r, const struct nd_selection *names)
{
    for (size_t i = 0; i < r->zones.count; i++) {
        ND_LIST_FOR_EACH (struct nd_fetch, fetch, &nd_zone_at(r, i)->held, link)
            if (nd_selection_has(names, fetch->key.question))
                free_fetch(r, fetch);

        ND_LIST_FOR_EACH (struct nd_fetch, fetch, &nd_zone_at(r, i)->active, link) {
            if (nd_selection_has(names, fetch->key.question)) {
                forget_sends(r, fetch);
                wake_at(r, fetch, r->now_ms);
            }
        }
    }
}

void nd_fetches_free(struct nd_resolver *r)
{
    for (struct nd_timer *timer; (timer = nd_timers_due(&r->fetch_timers, ND_NEVER - 1));)
        free_fetch(r, ND_CONTAINER(timer, struct nd_fetch, timer));
    nd_timers_deinit(&r->fetch_timers);
}
