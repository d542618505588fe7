/* Tests of the limits on refreshes, which take more entries to reach than a scenario can hold. */
#include "../unit/unit.h"
#include "cache/cache.h"
#include "resolver/budget.h"
#include "resolver/policy.h"

#define RATE 1000
#define START_MS 1000000
#define OVERDUE_TO_SLOW (ND_OVERDUE_WINDOW * ND_OVERDUE_PERCENT / 100 + 1)

static bool take(struct nd_budget *budget, unsigned hits, unsigned urgency, uint64_t now_ms)
{
    return nd_budget_take(budget, RATE, hits, urgency, now_ms) == ND_REFRESH_GRANTED;
}

/* Returns how many refreshes are granted at one moment. */
static unsigned drain(struct nd_budget *budget, unsigned urgency, uint64_t now_ms)
{
    unsigned granted = 0;
    while (take(budget, 1, urgency, now_ms))
        granted++;
    return granted;
}

static void note_overdue(struct nd_budget *budget, unsigned count, uint64_t now_ms)
{
    while (count--)
        nd_budget_note_overdue(budget, RATE, now_ms);
}

START_TEST(burst_is_one_second_of_refreshes)
{
    struct nd_budget budget = { 0 };
    ck_assert(take(&budget, 1, ND_ENTRY_MAX_HITS, START_MS));
    ck_assert_uint_eq(drain(&budget, ND_ENTRY_MAX_HITS, START_MS + 900), RATE);
}
END_TEST

START_TEST(saved_hits_are_bounded)
{
    struct nd_budget budget = { 0 };
    uint64_t now_ms = START_MS;
    for (unsigned i = 0; i < ND_SAVED_HITS_MAX; i++)
        ck_assert(take(&budget, ND_ENTRY_MAX_HITS, ND_ENTRY_MAX_HITS, now_ms++));

    unsigned granted = 0;
    while (take(&budget, 0, ND_ENTRY_MAX_HITS, now_ms++))
        granted++;
    ck_assert_uint_eq(granted, ND_SAVED_HITS_MAX);
}
END_TEST

START_TEST(overdue_sends_halve_the_rate_once_at_a_time)
{
    struct nd_budget budget = { 0 };
    note_overdue(&budget, OVERDUE_TO_SLOW - 1, START_MS);
    ck_assert_uint_eq(budget.slowed_ms, 0);
    note_overdue(&budget, 10, START_MS);
    ck_assert_uint_eq(budget.slowed_rate, RATE / 2);

    ck_assert_uint_eq(drain(&budget, ND_BUSY_HITS - 1, START_MS), 0);
    ck_assert_uint_eq(drain(&budget, ND_ENTRY_MAX_HITS, START_MS), RATE);
}
END_TEST

START_TEST(slowed_rate_has_a_floor_and_a_ceiling)
{
    struct nd_budget budget = { 0 };
    uint64_t now_ms = START_MS;
    for (unsigned i = 0; i < 10; i++)
        note_overdue(&budget, OVERDUE_TO_SLOW, now_ms += ND_SLOW_DOWN_MS);
    ck_assert_uint_eq(budget.slowed_rate, ND_SPECULATION_MIN_RATE);

    note_overdue(&budget, 1, now_ms + UINT64_C(10) * RATE * ND_SPECULATION_GROWTH_MS);
    ck_assert_uint_eq(budget.slowed_rate, RATE / 2);
}
END_TEST

START_TEST(long_trouble_is_soon_forgotten)
{
    struct nd_budget budget = { 0 };
    note_overdue(&budget, 10 * ND_OVERDUE_WINDOW, START_MS);
    for (unsigned i = 0; i < 4 * ND_OVERDUE_WINDOW; i++)
        nd_budget_note_first_send(&budget);

    note_overdue(&budget, 1, START_MS + ND_SLOW_DOWN_MS);
    ck_assert_uint_eq(budget.slowed_ms, START_MS);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("budget");
    TCase *tcase = unit_case(suite, "refreshes");
    tcase_add_test(tcase, burst_is_one_second_of_refreshes);
    tcase_add_test(tcase, saved_hits_are_bounded);
    tcase_add_test(tcase, overdue_sends_halve_the_rate_once_at_a_time);
    tcase_add_test(tcase, slowed_rate_has_a_floor_and_a_ceiling);
    tcase_add_test(tcase, long_trouble_is_soon_forgotten);
    return suite;
}
