#include "kernel/tallies.h"

#include <string.h>

#include "util/macro.h"

#define BATCH 512
#define BATCHES_AT_ONCE 4

/* An owner's hits add up for this long before they are reported, so that one report covers many
 * hits. */
#define OWNER_WAIT_MS 1000

/* The current round may already have passed the place where a new tally is added, so only the next
 * round is sure to find it. */
#define ROUNDS_TO_FIND 2

/* A copy of a withdrawn answer, kept until its tallies have been read. */
struct nd_departed {
    struct nd_departed *next;
    uint32_t ticket, hit_until_round;
    struct nd_answer answer;
};

static uint32_t take_count(__u32 *count)
{
    return __atomic_load_n(count, __ATOMIC_RELAXED)
               ? __atomic_exchange_n(count, 0, __ATOMIC_RELAXED)
               : 0;
}

uint32_t nd_tallies_take_hits(struct nd_tallies *tallies, size_t index)
{
    uint32_t hits = take_count(&tallies->program->shared->hits[index].all);
    if (hits)
        tallies->slots[index].hit_until_round = tallies->hit_until_round =
            tallies->round + ROUNDS_TO_FIND;
    return hits;
}

/* Reports one client's hits, or reports them as lost if `answer` is NULL. first_ms and last_ms are
 * relative to now_ms. They can be positive, because the program may have read the clock after the
 * daemon did. */
static void report(const struct nd_tallies *tallies, const struct nd_kernel_address *client,
                   const struct nd_answer *answer, uint32_t count, int32_t first_ms,
                   int32_t last_ms, uint64_t now_ms)
{
    const struct nd_kernel_events *events = tallies->events;
    struct nd_kernel_hits hits = {
        .client = nd_addr_unmapped(client),
        .answer = answer,
        .count = count,
        .first_ms = now_ms + first_ms,
        .last_ms = now_ms + ND_MAX(first_ms, last_ms),
    };
    if (answer)
        events->client_hits(events->ctx, &hits);
    else
        events->hits_lost(events->ctx, count);
}

static void read_owner(struct nd_tallies *tallies, size_t index, int wait_ms, uint64_t now_ms)
{
    struct nd_kernel_hit_count *count = &tallies->program->shared->hits[index];
    if (!__atomic_load_n(&count->by_owner, __ATOMIC_ACQUIRE))
        return;

    const struct nd_slot *slot = &tallies->slots[index];
    int16_t first_ms = (int16_t)(count->first_ms - now_ms);
    if (!wait_ms || abs(first_ms) >= wait_ms)
        report(tallies, &slot->owner, count->owner ? &slot->entry->answer : NULL,
               take_count(&count->by_owner), first_ms, (int16_t)(count->last_ms - now_ms), now_ms);
}

void nd_tallies_vacate(struct nd_tallies *tallies, size_t index, uint64_t now_ms)
{
    read_owner(tallies, index, 0, now_ms);
    tallies->program->shared->hits[index].owner = 0;

    struct nd_slot *slot = &tallies->slots[index];
    const struct nd_answer *answer = &slot->entry->answer;
    slot->entry = NULL;
    struct nd_departed *copy =
        tallies->round < slot->hit_until_round ? malloc(sizeof(*copy) + answer->len) : NULL;
    if (copy) {
        copy->next = slot->departed;
        copy->ticket = slot->ticket;
        copy->hit_until_round = slot->hit_until_round;
        memcpy(&copy->answer, answer, nd_answer_size(answer));
        slot->departed = copy;
    }
    slot->hit_until_round = 0;
}

static void forget_departed(struct nd_tallies *tallies, uint32_t round)
{
    for (size_t i = 0; i < tallies->slots_used; i++) {
        struct nd_departed **link = &tallies->slots[i].departed;
        while (*link && round < (*link)->hit_until_round)
            link = &(*link)->next;
        while (*link) {
            struct nd_departed *copy = *link;
            *link = copy->next;
            free(copy);
        }
    }
}

static const struct nd_answer *departed_answer(const struct nd_slot *slot, uint32_t ticket)
{
    for (const struct nd_departed *copy = slot->departed; copy; copy = copy->next)
        if (copy->ticket == ticket)
            return &copy->answer;
    return NULL;
}

static void read_tally(struct nd_tallies *tallies, const struct nd_kernel_tally_key *key,
                       const struct nd_kernel_tally *tally, uint64_t now_ms)
{
    size_t index = nd_kernel_slot_of(key->ticket);
    struct nd_slot *slot = &tallies->slots[index];
    bool is_current = slot->entry && slot->ticket == key->ticket;
    report(tallies, &key->client,
           is_current ? &slot->entry->answer : departed_answer(slot, key->ticket), tally->count,
           (int32_t)(tally->first_ms - now_ms), (int32_t)(tally->last_ms - now_ms), now_ms);

    struct nd_kernel_hit_count *count = &tallies->program->shared->hits[index];
    if (is_current && !count->owner) {
        /* Clears any late hit on the slot's previous answer. */
        read_owner(tallies, index, 0, now_ms);
        slot->owner = key->client;
        count->owner = nd_kernel_owner_tag(&key->client);
    }
}

/* Reads and removes one batch of tallies. Returns whether the round has more to read. */
static bool read_batch(struct nd_tallies *tallies, uint64_t now_ms)
{
    struct nd_kernel_tally_key keys[BATCH];
    struct nd_kernel_tally values[BATCH];
    uint32_t count = BATCH;
    bool has_more = nd_program_take_many(tallies->program, ND_MAP_TALLIES, &tallies->cursor, keys,
                                         values, &count) == 0;
    for (size_t i = 0; i < count; i++)
        read_tally(tallies, &keys[i], &values[i], now_ms);
    return has_more;
}

/* Reads a few batches of tallies. Returns whether that finished the round. */
static bool read_map(struct nd_tallies *tallies, uint64_t now_ms)
{
    if (tallies->round >= tallies->hit_until_round)
        return true;

    uint32_t lost = __atomic_exchange_n(&tallies->program->shared->untallied, 0, __ATOMIC_RELAXED);
    if (lost)
        tallies->events->hits_lost(tallies->events->ctx, lost);

    for (int n = 0; n < BATCHES_AT_ONCE; n++) {
        if (!read_batch(tallies, now_ms)) {
            tallies->cursor = 0;
            forget_departed(tallies, ++tallies->round);
            return true;
        }
    }
    return false;
}

void nd_tallies_read_some(struct nd_tallies *tallies, uint64_t now_ms)
{
    read_map(tallies, now_ms);
    for (size_t i = 0; i < tallies->slots_used; i++)
        read_owner(tallies, i, OWNER_WAIT_MS, now_ms);
}

void nd_tallies_read_all(struct nd_tallies *tallies, uint64_t now_ms)
{
    for (int rounds = tallies->cursor ? ROUNDS_TO_FIND : 1; rounds > 0;)
        rounds -= read_map(tallies, now_ms);
    for (size_t i = 0; i < tallies->slots_used; i++)
        read_owner(tallies, i, 0, now_ms);
}

void nd_tallies_deinit(struct nd_tallies *tallies)
{
    forget_departed(tallies, UINT32_MAX);
}
