/* Checks that endless disturbances do not keep a daemon from saving, stopping or giving up. */
#include "../unit/unit.h"
#include "host.h"

#define TURN_MS 20

static struct host host;
static struct process *const old = &host.processes[0], *const newcomer = &host.processes[1];

static void ignore_phase(ND_UNUSED struct process *process, ND_UNUSED enum nd_phase from)
{
}

/* Runs the host for a time, and calls `trouble` before each process has its turn. */
static void run_for(uint64_t length_ms, void (*trouble)(void))
{
    for (uint64_t end_ms = host.now_ms + length_ms; host.now_ms < end_ms; host.now_ms += TURN_MS) {
        EACH_PROCESS (process, &host) {
            if (trouble)
                trouble();
            if (process->pid)
                process_run(process);
        }
    }
}

static void set_up(void)
{
    host = (struct host){ CORE_START_MS, .versions = { 1 }, .entered = ignore_phase };
    host_start_process(&host);
    run_for(100, NULL);
    process_ask(old, 0);
    run_for(100, NULL);
}

static void tear_down(void)
{
    host_deinit(&host);
}

static bool store_again(ND_UNUSED void *ctx, struct nd_entry *entry)
{
    nd_life_stored(&old->life, entry);
    return true;
}

static void keep_fetching(void)
{
    for (size_t cursor = 0;
         old->pid && nd_cache_walk(old->core.cache, &cursor, 1, store_again, NULL);)
        continue;
}

START_TEST(a_daemon_that_keeps_fetching_stops_and_saves)
{
    nd_life_stop(&old->life, host.now_ms);
    run_for(2000, keep_fetching);
    ck_assert(!old->pid && host.snapshot);
}
END_TEST

static void restart_newcomer(void)
{
    if (old->life.phase == ND_OFFERING && newcomer->pid)
        process_kill(newcomer);
    else if (!newcomer->pid && host.now_ms % 2000 < TURN_MS)
        host_start_process(&host);
}

START_TEST(newcomers_that_keep_crashing_do_not_put_off_the_snapshot)
{
    run_for(12000, restart_newcomer);
    ck_assert(host.last_pid > 5 && host.snapshot);
}
END_TEST

static void hang_up(void)
{
    if (old->life.phase == ND_OFFERING)
        nd_life_closed(&old->life, old->life.offer.link, host.now_ms);
}

START_TEST(a_newcomer_gives_up_on_a_daemon_that_keeps_hanging_up)
{
    host_start_process(&host);
    run_for(29000, hang_up);
    ck_assert(newcomer->pid);
    run_for(2000, hang_up);
    ck_assert(!newcomer->pid && old->life.phase == ND_SERVING);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("endurance");
    TCase *tcase = unit_case(suite, "trouble");
    tcase_add_checked_fixture(tcase, set_up, tear_down);
    tcase_add_test(tcase, a_daemon_that_keeps_fetching_stops_and_saves);
    tcase_add_test(tcase, newcomers_that_keep_crashing_do_not_put_off_the_snapshot);
    tcase_add_test(tcase, a_newcomer_gives_up_on_a_daemon_that_keeps_hanging_up);
    return suite;
}
