#include "kernel/tallies.h"

#include <string.h>

#include "util/macro.h"

#define BATCH 512
#define BATCHES_AT_ONCE 4

/* The round under way may have passed a new tally's place already, but the next one finds it. */
#define ROUNDS_TO_FIND 2

struct nd_departed {
    struct nd_departed *next;
    uint32_t ticket, hit_until_round;
    struct nd_answer answer;
};

void nd_tallies_expect(struct nd_tallies *tallies, struct nd_slot *slot)
{
    slot->hit_until_round = tallies->hit_until_round = tallies->round + ROUNDS_TO_FIND;
}

void nd_tallies_vacate(struct nd_tallies *tallies, struct nd_slot *slot)
{
    const struct nd_answer *answer = &ND_MOVE(slot->entry)->answer;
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

static const struct nd_answer *answer_of(const struct nd_tallies *tallies, uint32_t ticket)
{
    const struct nd_slot *slot = &tallies->slots[nd_kernel_slot_of(ticket)];
    if (slot->entry && slot->ticket == ticket)
        return &slot->entry->answer;
    for (const struct nd_departed *copy = slot->departed; copy; copy = copy->next)
        if (copy->ticket == ticket)
            return &copy->answer;
    return NULL;
}

/* The program keeps only the low bits of a time, and may have read the clock after we did. */
static uint64_t whole_time_ms(uint32_t low_ms, uint64_t now_ms)
{
    return now_ms + (int32_t)(low_ms - (uint32_t)now_ms);
}

static void report(const struct nd_tallies *tallies, const struct nd_kernel_events *events,
                   const struct nd_kernel_tally_key *key, const struct nd_kernel_tally *tally,
                   uint64_t now_ms)
{
    uint64_t first_ms = whole_time_ms(tally->first_ms, now_ms);
    uint64_t last_ms = whole_time_ms(tally->last_ms, now_ms);
    struct nd_kernel_hits hits = {
        .client = nd_addr_unmapped(&key->client),
        .answer = answer_of(tallies, key->ticket),
        .count = tally->count,
        .first_ms = first_ms,
        .last_ms = ND_MAX(first_ms, last_ms),
    };
    if (hits.answer)
        events->client_hits(events->ctx, &hits);
    else
        events->hits_lost(events->ctx, hits.count);
}

/* Returns whether the map has more. */
static bool read_batch(struct nd_tallies *tallies, const struct nd_program *program,
                       const struct nd_kernel_events *events, uint64_t now_ms)
{
    struct nd_kernel_tally_key keys[BATCH];
    struct nd_kernel_tally values[BATCH];
    uint32_t count = BATCH;
    bool has_more =
        nd_program_take_many(program, ND_MAP_TALLIES, &tallies->cursor, keys, values, &count) == 0;
    for (size_t i = 0; i < count; i++)
        report(tallies, events, &keys[i], &values[i], now_ms);
    return has_more;
}

bool nd_tallies_read(struct nd_tallies *tallies, const struct nd_program *program,
                     const struct nd_kernel_events *events, uint64_t now_ms)
{
    if (tallies->round >= tallies->hit_until_round)
        return true;

    uint32_t lost = __atomic_exchange_n(&program->shared->untallied, 0, __ATOMIC_RELAXED);
    if (lost)
        events->hits_lost(events->ctx, lost);

    for (int n = 0; n < BATCHES_AT_ONCE; n++) {
        if (!read_batch(tallies, program, events, now_ms)) {
            tallies->cursor = 0;
            forget_departed(tallies, ++tallies->round);
            return true;
        }
    }
    return false;
}

void nd_tallies_deinit(struct nd_tallies *tallies)
{
    forget_departed(tallies, UINT32_MAX);
}
