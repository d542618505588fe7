#include "resolver/budget.h"

#include "cache/cache.h"
#include "resolver/policy.h"
#include "util/macro.h"

#define MILLION 1000000
#define ONE_TOKEN 1000

static void fill(struct nd_bucket *bucket, uint64_t rate, uint64_t now_ms)
{
    uint64_t earned = ND_MIN(now_ms - bucket->filled_ms, 1000) * rate;
    bucket->thousandths = ND_MIN(bucket->thousandths + earned, rate * ONE_TOKEN);
    bucket->filled_ms = now_ms;
}

static uint64_t speculative_rate(const struct nd_budget *budget, uint32_t rate, uint64_t now_ms)
{
    if (!budget->slowed_ms)
        return rate;
    return ND_MIN(budget->slowed_rate + (now_ms - budget->slowed_ms) / ND_SPECULATION_GROWTH_MS,
                  rate);
}

/* The less urgent a refresh is, the more tokens it must leave in the bucket for others: up to half
 * of the bucket. */
static bool has_token(const struct nd_bucket *bucket, uint64_t rate, unsigned urgency,
                      unsigned most)
{
    uint64_t reserve = (rate - 1) * ONE_TOKEN / 2 * (most - urgency) / most;
    return bucket->thousandths >= reserve + ONE_TOKEN;
}

static bool take_token(struct nd_budget *budget, uint32_t rate, unsigned urgency, uint64_t now_ms)
{
    fill(&budget->all, rate, now_ms);
    if (!has_token(&budget->all, rate, urgency, ND_ENTRY_MAX_HITS))
        return false;

    if (urgency < ND_BUSY_HITS) {
        uint64_t slowed = speculative_rate(budget, rate, now_ms);
        fill(&budget->speculative, slowed, now_ms);
        if (!has_token(&budget->speculative, slowed, urgency, ND_BUSY_HITS))
            return false;
        budget->speculative.thousandths -= ONE_TOKEN;
    }
    budget->all.thousandths -= ONE_TOKEN;
    return true;
}

enum nd_refresh_verdict nd_budget_take(struct nd_budget *budget, uint32_t rate, unsigned hits,
                                       unsigned urgency, uint64_t now_ms)
{
    if (hits == 0 && budget->saved_hits <= 0)
        return ND_REFRESH_UNPAID;
    if (!take_token(budget, rate, urgency, now_ms))
        return ND_REFRESH_DEFERRED;

    budget->saved_hits--;
    nd_budget_save(budget, hits);
    return ND_REFRESH_GRANTED;
}

bool nd_budget_take_guess(struct nd_budget *budget, uint32_t rate, uint64_t now_ms)
{
    if (budget->saved_hits <= -ND_GUESS_ALLOWANCE || !take_token(budget, rate, 0, now_ms))
        return false;
    budget->saved_hits--;
    return true;
}

void nd_budget_save(struct nd_budget *budget, unsigned hits)
{
    budget->saved_hits = ND_MIN(budget->saved_hits + (int32_t)hits, ND_SAVED_HITS_MAX);
}

bool nd_budget_withdraw(struct nd_budget *budget)
{
    if (budget->saved_hits <= 0)
        return false;
    budget->saved_hits--;
    return true;
}

void nd_budget_note_first_send(struct nd_budget *budget)
{
    budget->overdue_ppm -= budget->overdue_ppm / ND_OVERDUE_WINDOW;
}

void nd_budget_note_overdue(struct nd_budget *budget, uint32_t rate, uint64_t now_ms)
{
    budget->overdue_ppm = ND_MIN(budget->overdue_ppm + MILLION / ND_OVERDUE_WINDOW, MILLION);
    if (budget->overdue_ppm <= MILLION / 100 * ND_OVERDUE_PERCENT ||
        now_ms < budget->slowed_ms + ND_SLOW_DOWN_MS)
        return;

    budget->slowed_rate =
        ND_MAX(speculative_rate(budget, rate, now_ms) / 2, ND_SPECULATION_MIN_RATE);
    budget->slowed_ms = now_ms;
    budget->speculative = (struct nd_bucket){ .filled_ms = now_ms };
}
