/* Checks every transition of the state machines for a daemon's phases and for saving. In the
 * tables, a row is a state and a column is an event. A letter names the next state, and a dot means
 * no change. */
#include "../unit/unit.h"
#include "life/life.h"

static const char phase_letters[] = "TSOBAVLDRXE";

/* The columns are: may serve, stop, newcomer, successor serves, serves elsewhere, successor gone,
 * saved, standby may serve, drained. */
static const char *const phases[ND_PHASES] = {
    [ND_TAKING_OVER] = "SE.......",
    [ND_SERVING] = ".VO......",
    [ND_OFFERING] = ".L.BAS...",
    [ND_STANDING_BY] = ".X...S...",
    [ND_SERVING_IN_PARALLEL] = ".X...S...",
    [ND_SAVING] = "..L...DR.",
    [ND_LAST_OFFER] = "...XXV...",
    [ND_DRAINING] = "..L.....E",
    [ND_HANDING_BACK] = "........E",
    [ND_RETIRING] = ".......RE",
    [ND_DONE] = ".........",
};

START_TEST(each_event_leads_to_the_right_phase)
{
    char row[ND_LIFE_EVENTS + 1] = "";
    for (int event = 0; event < ND_LIFE_EVENTS; event++) {
        int next = nd_phase_next(_i, event);
        row[event] = next == _i ? '.' : phase_letters[next];

        /* A stop is never forgotten. */
        ck_assert(nd_phase_tasks[next].stopping ||
                  !(nd_phase_tasks[_i].stopping || event == ND_TOLD_TO_STOP));
    }
    ck_assert_str_eq(row, phases[_i]);
}
END_TEST

static const char save_letters[] = "ICOWMLX";

/* The columns are: due, has bytes, may end, job done, job failed, cancelled. */
static const char *const saves[ND_SAVE_STATES] = {
    [ND_SAVE_IDLE] = "C.....",       [ND_SAVE_CREATING] = "...OLX",   [ND_SAVE_OPEN] = ".WM.LI",
    [ND_SAVE_WRITING] = "...OLX",    [ND_SAVE_COMMITTING] = "...ILX", [ND_SAVE_CLEANING] = "...IIX",
    [ND_SAVE_CANCELLING] = "...II.",
};

START_TEST(each_event_leads_to_the_right_state_of_a_save)
{
    char row[ND_SAVE_EVENTS + 1] = "";
    for (int event = 0; event < ND_SAVE_EVENTS; event++) {
        int next = nd_save_next(_i, event);
        row[event] = next == _i ? '.' : save_letters[next];
    }
    ck_assert_str_eq(row, saves[_i]);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("phases");
    TCase *tcase = unit_case(suite, "tables");
    UNIT_ADD_ROWS(tcase, each_event_leads_to_the_right_phase, phases);
    UNIT_ADD_ROWS(tcase, each_event_leads_to_the_right_state_of_a_save, saves);
    return suite;
}
