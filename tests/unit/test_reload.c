/* Tests the state machine for reloads. The system tests cover what is done in each state. */
#include "daemon/reload.h"
#include "unit.h"

#define S(state) ND_RELOAD_##state

/* clang-format off */
static const enum nd_reload_event events[] =
                     { S(ALLOW),     S(HOLD),    S(POLL),      S(DUE),       S(DONE),    S(REFUSED),   S(STOP) };

static const enum nd_reload_state next[][ND_LEN(events)] = {
    [S(STOPPED)]   = { S(STOPPED),   S(STOPPED), S(STOPPED),   S(STOPPED),   S(STOPPED), S(STOPPED),   S(STOPPED) },
    [S(HELD)]      = { S(IDLE),      S(HELD),    S(HELD),      S(HELD),      S(HELD),    S(HELD),      S(STOPPED) },
    [S(IDLE)]      = { S(IDLE),      S(HELD),    S(CHECKING),  S(LOADING),   S(IDLE),    S(IDLE),      S(STOPPED) },
    [S(CHECKING)]  = { S(CHECKING),  S(HOLDING), S(CHECKING),  S(CHECKING),  S(IDLE),    S(CHECKING),  S(STOPPED) },
    [S(LOADING)]   = { S(LOADING),   S(HOLDING), S(LOADING),   S(LOADING),   S(IDLE),    S(FOLLOWING), S(STOPPED) },
    [S(FOLLOWING)] = { S(FOLLOWING), S(HOLDING), S(FOLLOWING), S(FOLLOWING), S(IDLE),    S(FOLLOWING), S(STOPPED) },
    [S(HOLDING)]   = { S(RESUMING),  S(HOLDING), S(HOLDING),   S(HOLDING),   S(HELD),    S(HOLDING),   S(STOPPED) },
    [S(RESUMING)]  = { S(RESUMING),  S(HOLDING), S(RESUMING),  S(RESUMING),  S(IDLE),    S(RESUMING),  S(STOPPED) },
};
/* clang-format on */

START_TEST(each_event_leads_where_the_table_says)
{
    for (size_t i = 0; i < ND_LEN(events); i++) {
        enum nd_reload_state got = nd_reload_next(_i, events[i]);
        ck_assert_msg(got == next[_i][i], "state %d, event %d: got %d, want %d", _i, events[i], got,
                      next[_i][i]);
    }
}
END_TEST

static char *argv[] = { "neardnsd", "--config=/dev/null", "--upstream=192.0.2.1" };
static struct nd_config *current;

static int apply(ND_UNUSED void *ctx, struct nd_config *config, ND_UNUSED struct nd_trust *trust,
                 ND_UNUSED struct nd_config_error *error)
{
    nd_config_free(current);
    current = config;
    return 0;
}

/* In `steps`, r requests a reload, a allows reloads, h holds them back, and a dot waits until the
 * thread pool has no job. */
static const struct {
    const char *label, *steps;
    unsigned reloads;
} scripts[] = {
    { "off at first", "r.", 0 },
    { "a request waits until it is allowed", "r.a.", 1 },
    { "requests during a load share the next", "arrr.", 2 },
    { "a load that ends while held is dropped", "arh.", 0 },
    { "and is made again", "arh.a.", 1 },
    { "also after a short hold", "arha.", 1 },
    { "a stop drops the load in hand", "ar", 0 },
};

START_TEST(settings_are_applied_only_while_that_is_allowed)
{
    struct nd_reload reload = { 0 };
    struct nd_stats stats = { 0 };
    uv_loop_t loop;
    ck_assert_int_eq(uv_loop_init(&loop), 0);
    ck_assert_int_eq(nd_reload_load(&reload, ND_LEN(argv), argv, &current), 0);
    nd_reload_start(&reload, &loop, &stats, &current, apply, NULL);
    uv_timer_stop(&reload.timer);

    for (const char *step = scripts[_i].steps; *step; step++) {
        if (*step == 'r')
            nd_reload_request(&reload, NULL);
        else if (*step == '.')
            uv_run(&loop, UV_RUN_DEFAULT);
        else
            nd_reload_allow(&reload, *step == 'a');
    }
    nd_reload_stop(&reload);
    uv_run(&loop, UV_RUN_DEFAULT);

    ck_assert_msg(stats.reloads == scripts[_i].reloads, "%s: %u reloads", scripts[_i].label,
                  (unsigned)stats.reloads);
    ck_assert_int_eq(uv_loop_close(&loop), 0);
    nd_config_free(current);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("reload");
    TCase *tests = unit_case(suite, "reload");
    UNIT_ADD_ROWS(tests, each_event_leads_where_the_table_says, next);
    UNIT_ADD_ROWS(tests, settings_are_applied_only_while_that_is_allowed, scripts);
    return suite;
}
