#include "resolver/pending.h"

#include <stdlib.h>
#include <string.h>

#include "resolver/policy.h"

/* Returns the link that points to the key's fetch, or the NULL link at the end of its bucket. */
static struct nd_fetch **link_of(struct nd_pending *table, const struct nd_key *key)
{
    uint64_t hash = nd_hash(&table->cx->random.secret, key->question, key->len);
    struct nd_fetch **link = &table->buckets[hash % ND_FETCH_BUCKETS];
    while (*link && !nd_key_equal(&(*link)->inquiry.key, key))
        link = &(*link)->next_in_bucket;
    return link;
}

struct nd_fetch *nd_pending_find(struct nd_pending *table, const struct nd_key *key)
{
    return *link_of(table, key);
}

/* A fetch's timer is always set, so this only moves the timer and cannot fail. */
void nd_pending_wake_at(struct nd_fetch *fetch, uint64_t due_ms)
{
    nd_timers_set(&fetch->table->fetch_timers, &fetch->timer, due_ms);
}

static void count(struct nd_fetch *fetch, int change)
{
    struct nd_zone *zone = fetch->inquiry.zone;
    if (fetch->state == ND_FETCH_HELD) {
        zone->held_count += change;
        return;
    }
    if (fetch->state != ND_FETCH_QUEUED)
        zone->load.active += change;
    nd_shares_add(&zone->load.fetches, fetch->client_id, change);
    fetch->table->cx->stats->pending_fetches += change;
}

static void enlist(struct nd_fetch *fetch, enum nd_fetch_state state, struct nd_list *list)
{
    fetch->state = state;
    nd_list_append(list, &fetch->link);
    count(fetch, +1);
}

static void drop_kept(struct nd_fetch *fetch)
{
    nd_pending_remove_waiter(&fetch->follower);
    free((void *)ND_MOVE(fetch->kept.answer));
}

static void delist(struct nd_fetch *fetch)
{
    nd_list_remove(&fetch->link);
    count(fetch, -1);
    drop_kept(fetch);
}

static void give_slot(struct nd_fetch *fetch)
{
    struct nd_context *cx = fetch->table->cx;
    enlist(fetch, ND_FETCH_ASKING, &fetch->inquiry.zone->active);
    fetch->slot_ms = cx->now_ms;
    fetch->counted_slow = false;
    nd_histogram_add(&cx->stats->latency_us.slot_wait, (cx->now_ms - fetch->began_ms) * 1000, 1);
}

void nd_pending_fill_slots(struct nd_zone *zone)
{
    ND_LIST_FOR_EACH (struct nd_fetch, fetch, &zone->queued, link) {
        if (!nd_load_has_slot(&zone->load, zone->options.max_pending))
            return;
        delist(fetch);
        give_slot(fetch);
        nd_pending_wake_at(fetch, fetch->slot_ms);
    }
}

static void begin_inquiry(struct nd_fetch *fetch, struct nd_zone *zone)
{
    nd_inquiry_begin(&fetch->inquiry, zone, ++fetch->table->last_serial);
    fetch->saw_flush = false;
}

/* Puts a fetch that is in no list into a zone, with nothing sent yet. */
static void admit(struct nd_fetch *fetch, struct nd_zone *zone)
{
    begin_inquiry(fetch, zone);
    zone->stats.fetches++;
    if (nd_load_has_slot(&zone->load, zone->options.max_pending)) {
        give_slot(fetch);
    } else {
        zone->stats.delayed_fetches++;
        enlist(fetch, ND_FETCH_QUEUED, &zone->queued);
    }
}

static struct nd_fetch *new_fetch(struct nd_pending *table, const struct nd_key *key)
{
    struct nd_fetch *fetch = malloc(sizeof(*fetch));
    if (!fetch)
        return NULL;

    /* The inquiry is large, so nd_inquiry_begin clears only the attempts that the zone needs. */
    memset(fetch, 0, offsetof(struct nd_fetch, inquiry));
    if (nd_timers_set(&table->fetch_timers, &fetch->timer, table->cx->now_ms + ND_FETCH_MS) < 0) {
        free(fetch);
        return NULL;
    }
    fetch->table = table;
    fetch->inquiry.key = *key;
    nd_list_init(&fetch->waiters);
    return fetch;
}

struct nd_fetch *nd_pending_begin(struct nd_pending *table, struct nd_zone *zone,
                                  const struct nd_key *key, const struct nd_waiter *waiter)
{
    struct nd_fetch **link = link_of(table, key);
    if (*link)
        delist(*link);
    else
        *link = new_fetch(table, key);

    struct nd_fetch *fetch = *link;
    if (!fetch)
        return NULL;
    const struct nd_fetch *parent = waiter ? waiter->follower_of : NULL;
    fetch->client_id = waiter ? waiter->client_id : ND_NO_CLIENT;
    fetch->purpose = parent ? parent->purpose : waiter ? ND_FOR_QUERY : ND_FOR_REFRESH;
    fetch->depth = parent ? parent->depth + 1 : 0;
    fetch->began_ms = fetch->asked_ms = table->cx->now_ms;
    fetch->stale_ms = ND_NEVER;
    admit(fetch, zone);
    return fetch;
}

void nd_pending_ask_again(struct nd_fetch *fetch)
{
    drop_kept(fetch);
    begin_inquiry(fetch, fetch->inquiry.zone);
    fetch->state = ND_FETCH_ASKING;
    nd_pending_wake_at(fetch, fetch->table->cx->now_ms);
}

void nd_pending_move(struct nd_fetch *fetch, struct nd_zone *zone)
{
    struct nd_zone *from = fetch->inquiry.zone;
    ND_LIST_FOR_EACH (struct nd_waiter, waiter, &fetch->waiters, link) {
        nd_shares_add(&from->load.waiters, waiter->client_id, -1);
        nd_shares_add(&zone->load.waiters, waiter->client_id, +1);
    }
    delist(fetch);
    admit(fetch, zone);
    nd_pending_wake_at(fetch, fetch->table->cx->now_ms);
}

void nd_pending_free(struct nd_fetch *fetch)
{
    struct nd_zone *zone = fetch->inquiry.zone;
    delist(fetch);
    nd_timers_cancel(&fetch->table->fetch_timers, &fetch->timer);
    *link_of(fetch->table, &fetch->inquiry.key) = fetch->next_in_bucket;
    free(fetch);
    nd_pending_fill_slots(zone);
}

void nd_pending_hold(struct nd_fetch *fetch)
{
    struct nd_zone *zone = fetch->inquiry.zone;
    if (zone->held_count >= zone->options.max_pending)
        nd_pending_free(ND_CONTAINER(zone->held.next, struct nd_fetch, link));
    delist(fetch);
    enlist(fetch, ND_FETCH_HELD, &zone->held);
    nd_pending_fill_slots(zone);
}

bool nd_pending_keep(struct nd_fetch *fetch, const struct nd_found *found)
{
    size_t size = nd_answer_size(found->answer);
    struct nd_answer *copy = malloc(size);
    if (!copy)
        return false;

    memcpy(copy, found->answer, size);
    free((void *)fetch->kept.answer);
    fetch->kept = *found;
    fetch->kept.answer = copy;
    fetch->kept_ms = fetch->table->cx->now_ms;
    return true;
}

bool nd_pending_add_waiter(struct nd_fetch *fetch, struct nd_waiter *waiter, uint64_t deadline_ms)
{
    waiter->deadline = (struct nd_timer){ 0 };
    if (nd_timers_set(&fetch->table->deadlines, &waiter->deadline, deadline_ms) < 0)
        return false;

    waiter->fetch = fetch;
    nd_list_append(&fetch->waiters, &waiter->link);
    nd_shares_add(&fetch->inquiry.zone->load.waiters, waiter->client_id, +1);
    fetch->table->cx->stats->waiting_queries += waiter->client != NULL;
    return true;
}

void nd_pending_set_deadline(struct nd_waiter *waiter, uint64_t deadline_ms)
{
    nd_timers_set(&waiter->fetch->table->deadlines, &waiter->deadline, deadline_ms);
}

void nd_pending_remove_waiter(struct nd_waiter *waiter)
{
    struct nd_fetch *fetch = ND_MOVE(waiter->fetch);
    if (!fetch)
        return;

    nd_timers_cancel(&fetch->table->deadlines, &waiter->deadline);
    nd_list_remove(&waiter->link);
    nd_shares_add(&fetch->inquiry.zone->load.waiters, waiter->client_id, -1);
    fetch->table->cx->stats->waiting_queries -= waiter->client != NULL;
}

void nd_pending_deinit(struct nd_pending *table)
{
    struct nd_timer *timer;
    while ((timer = nd_timers_due(&table->deadlines, ND_NEVER - 1))) {
        struct nd_waiter *waiter = ND_CONTAINER(timer, struct nd_waiter, deadline);
        nd_pending_remove_waiter(waiter);
        waiter->done(waiter, NULL);
    }
    while ((timer = nd_timers_due(&table->fetch_timers, ND_NEVER - 1))) {
        /* nd_pending_free cancels the timer too, but clang's analyzer does not see that. */
        nd_timers_cancel(&table->fetch_timers, timer);
        nd_pending_free(ND_CONTAINER(timer, struct nd_fetch, timer));
    }
    nd_timers_deinit(&table->deadlines);
    nd_timers_deinit(&table->fetch_timers);
}
