/* Tests the timer heap against an array that is searched in full. */
#include "unit.h"
#include "util/clock.h"
#include "util/macro.h"
#include "util/random.h"
#include "util/timers.h"

#define TIMERS 300

START_TEST(the_earliest_timer_is_always_first)
{
    struct nd_random random = { .secret = { _i, 0 } };
    struct nd_timers timers = { 0 };
    struct nd_timer nodes[TIMERS] = { 0 };
    uint64_t model[TIMERS];
    for (size_t i = 0; i < TIMERS; i++)
        model[i] = ND_NEVER;
    ck_assert_uint_eq(nd_timers_next_ms(&timers), ND_NEVER);

    for (int step = 0; step < 10000; step++) {
        size_t chosen = nd_random_below(&random, TIMERS);
        if (timers.count && step % 4 == 0)
            chosen = nd_timers_due(&timers, nd_timers_next_ms(&timers)) - nodes;
        if (nd_random_below(&random, 3)) {
            model[chosen] = ND_CLOCK_START_MS + step + nd_random_below(&random, 1000);
            UNIT_REQUIRE(nd_timers_set(&timers, &nodes[chosen], model[chosen]) == 0);
        } else {
            model[chosen] = ND_NEVER;
            nd_timers_cancel(&timers, &nodes[chosen]);
        }

        uint64_t earliest = ND_NEVER;
        for (size_t i = 0; i < TIMERS; i++) {
            UNIT_REQUIRE(nd_timer_is_set(&nodes[i]) == (model[i] != ND_NEVER));
            earliest = ND_MIN(earliest, model[i]);
        }
        UNIT_REQUIRE(nd_timers_next_ms(&timers) == earliest);
        UNIT_REQUIRE(!nd_timers_due(&timers, earliest - 1));
    }
    nd_timers_deinit(&timers);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("timers");
    TCase *tcase = unit_case(suite, "timers");
    tcase_add_loop_test(tcase, the_earliest_timer_is_always_first, 0, 3);
    return suite;
}
