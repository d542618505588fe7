/* Measures clients' waits and the upstream traffic under chosen faults, in simulated time. */
#include <inttypes.h>
#include <math.h>

#include "../unit/unit.h"
#include "resolver/zone.h"
#include "util/macro.h"
#include "world.h"

static uint64_t seed = 1;

static struct world *start(size_t name_count, uint32_t ttl_s)
{
    return world_new(name_count, ttl_s, 32 << 20, world_draw_seeded, &seed);
}

/* Prints how client 0 has fared. */
static const struct tally *report(const struct world *world, const char *label)
{
    const struct tally *tally = &world->tallies[0];
    printf("%s: %" PRIu64 " replies, %" PRIu64 " stale, %" PRIu64
           " failed; p99 %u ms, longest %u ms\n",
           label, tally->replies, tally->stale, tally->failed, tally_percentile_ms(tally, 990),
           tally->longest_ms);
    fflush(stdout);
    ck_assert_uint_gt(tally->replies, 0);
    return tally;
}

static void clear_tally(struct world *world)
{
    world->tallies[0] = (struct tally){ 0 };
}

static void look_up(struct world *world, unsigned name, uint64_t then_wait_ms)
{
    world_ask(world, 0, name);
    world_run(world, then_wait_ms);
}

static const struct {
    const char *label;
    struct server first;
    uint32_t name_delay_ms, max_wait_ms;
} misses[] = {
    { "one lost packet", { .delay_ms = 20, .drop_next = 1 }, 0, 500 },
    { "a silent first server", { .state = SERVER_SILENT }, 0, 500 },
    { "a first server that refuses", { .state = SERVER_REFUSES, .delay_ms = 1 }, 0, 26 },
    { "a name that takes 1.2 s", { .delay_ms = 20 }, 1200, 1220 },
};

START_TEST(a_miss_is_answered_in_time)
{
    for (int warm = 0; warm < 2; warm++) {
        struct world *world = start(2, 60);
        world_set_servers(world, 0, (unsigned[]){ 0, 2 }, 2);
        if (warm)
            look_up(world, 0, 1000);

        world->servers[0] = misses[_i].first;
        world->names[1].delay_ms = misses[_i].name_delay_ms;
        look_up(world, 1, WORLD_MAX_WAIT_MS);

        const struct tally *tally = report(world, misses[_i].label);
        ck_assert_uint_eq(tally->failed, 0);
        ck_assert_uint_le(tally->longest_ms, misses[_i].max_wait_ms);
        world_end(world);
    }
}
END_TEST

static const struct {
    const char *label;
    uint32_t loss_percent, gap_ms;
} lossy[] = {
    { "20% loss, a miss every 2 s", 20, 2000 },
    { "20% loss, 200 misses a second", 20, 5 },
};

START_TEST(nearly_all_misses_survive_heavy_loss)
{
    struct world *world = start(5000, 60);
    world->servers[0].loss_percent = lossy[_i].loss_percent;
    for (unsigned name = 0; name < world->name_count; name++)
        look_up(world, name, lossy[_i].gap_ms);
    world_run(world, WORLD_MAX_WAIT_MS);

    const struct tally *tally = report(world, lossy[_i].label);
    ck_assert_uint_le(tally->failed, tally->replies / 1000);
    ck_assert_uint_le(tally_percentile_ms(tally, 991), 1000);
    world_end(world);
}
END_TEST

START_TEST(an_idle_slow_name_is_answered_fresh)
{
    struct world *world = start(1, 30);
    world->servers[0].delay_ms = 1;
    look_up(world, 0, 3600000);
    world->names[0].version++;
    world->names[0].delay_ms = 600;
    look_up(world, 0, WORLD_MAX_WAIT_MS);

    const struct tally *tally = report(world, "idle for an hour, then 600 ms");
    ck_assert_uint_eq(tally->replies, 2);
    ck_assert_uint_eq(tally->outdated + tally->failed, 0);
    world_end(world);
}
END_TEST

START_TEST(rare_names_cause_no_refreshes)
{
    struct world *world = start(60, 5);
    for (unsigned second = 0; second < 3600; second++)
        look_up(world, second % 60, 1000);
    ck_assert_uint_eq(world->core.stats.refreshes, 0);
    ck_assert_uint_eq(world->servers[0].queries, 3600);
    world_end(world);
}
END_TEST

/* 500 lookups a second, four in five of them for five hosts. A lookup is eight queries, of which
 * all but one are denied. */
#define STEPS 8

static void storm(struct world *world, unsigned seconds)
{
    unsigned hosts = world->name_count / STEPS;
    for (unsigned n = 0; n < seconds * 500; n++) {
        unsigned host =
            world_draw(world, 5) ? world_draw(world, 5) : 5 + world_draw(world, hosts - 5);
        for (unsigned step = 0; step < STEPS; step++)
            world_ask(world, 0, host * STEPS + step);
        world_run(world, 2);
    }
}

static const struct {
    const char *label;
    unsigned hosts, ttl_s;
    struct server server;
    unsigned max_rate; /* of upstream queries */
} storms[] = {
    { "storm, 2% loss", 100, 5, { .delay_ms = 20, .loss_percent = 2 }, 250 },
    { "storm, total loss", 100, 5, { .state = SERVER_SILENT }, 250 },
    { "storm, TTL 2", 50, 2, { .delay_ms = 20, .loss_percent = 2 }, 350 },
    { "storm, 300 hosts", 300, 5, { .delay_ms = 20, .loss_percent = 2 }, 650 },
    { "storm, counting down",
      100,
      5,
      { .delay_ms = 20, .loss_percent = 2, .ttls = TTL_COUNTS_DOWN },
      400 },
    { "storm, counting down, rounded up",
      100,
      5,
      { .delay_ms = 20, .loss_percent = 2, .ttls = TTL_COUNTS_DOWN_ROUNDED_UP },
      400 },
};

START_TEST(a_storm_does_not_wait)
{
    struct world *world = start(storms[_i].hosts * STEPS, storms[_i].ttl_s);
    for (size_t name = 0; name < world->name_count; name++)
        world->names[name].negative = name % STEPS != 0;
    world->servers[0].ttls = storms[_i].server.ttls;
    storm(world, 20);

    clear_tally(world);
    world->servers[0] = storms[_i].server;
    storm(world, 20);

    const struct tally *tally = report(world, storms[_i].label);
    uint64_t rate = world->servers[0].queries / 20, waited = tally->replies - tally->by_wait_ms[0];
    printf("  %" PRIu64 " waited; %" PRIu64 " upstream queries a second\n", waited, rate);
    fflush(stdout);
    ck_assert_uint_eq(tally->failed, 0);
    ck_assert_uint_le(waited, tally->replies / 100);
    ck_assert_uint_le(rate, storms[_i].max_rate);
    if (storms[_i].server.state == SERVER_ANSWERS)
        ck_assert_uint_eq(tally->stale, 0);
    world_end(world);
}
END_TEST

static const struct {
    const char *label;
    unsigned zone;
    bool silent;
} floods[] = {
    { "beside a noisy client", 0, false },
    { "beside a dead zone", 1, true },
};

START_TEST(a_flood_does_not_slow_others)
{
    enum {
        QUIET = 500,
        FLOOD = 40
    };
    struct world *world = start(QUIET * (1 + FLOOD), 60);
    for (size_t name = QUIET; name < world->name_count; name++) {
        world->names[name].zone = floods[_i].zone;
        world->names[name].delay_ms = 4000;
    }
    if (floods[_i].silent)
        world->servers[floods[_i].zone].state = SERVER_SILENT;

    for (unsigned name = 0; name < QUIET; name++) {
        for (unsigned n = 0; n < FLOOD; n++)
            world_ask(world, 1, QUIET + name * FLOOD + n);
        look_up(world, name, 10);
    }
    world_run(world, WORLD_MAX_WAIT_MS);

    const struct tally *tally = report(world, floods[_i].label);
    ck_assert_uint_gt(world->core.stats.client_refusals, 0);
    ck_assert_uint_eq(tally->failed, 0);
    ck_assert_uint_eq(tally->longest_ms, 20);
    world_end(world);
}
END_TEST

START_TEST(the_busiest_are_refreshed_first)
{
    enum {
        BUSY = 20,
        OTHERS = 1000
    };
    struct world *world = start(BUSY + OTHERS, 5);
    world->zones[0].refresh_rate = 50;
    world_configure(world);

    for (unsigned n = 0; n < 60 * 250; n++) {
        if (n == 10 * 250)
            clear_tally(world);
        world_ask(world, 1, BUSY + world_draw(world, OTHERS));
        look_up(world, n % BUSY, 4);
    }

    ck_assert_uint_eq(report(world, "busy names, with refreshes scarce")->longest_ms, 0);
    ck_assert_uint_gt(world->core.stats.refreshes_deferred, 0);
    ck_assert_uint_le(world->core.stats.refreshes, 61 * 50);
    world_end(world);
}
END_TEST

START_TEST(refreshes_never_add_to_what_clients_ask)
{
    struct world *world = start(60, 2);
    for (unsigned round = 0; round < 15; round++) {
        for (unsigned name = 0; name < 60; name++) {
            look_up(world, name, 50);
            look_up(world, name, 50);
        }
        world_run(world, 2000);
    }
    ck_assert_uint_le(world->servers[0].queries, report(world, "asked twice in 8 s")->replies);
    world_end(world);
}
END_TEST

/* Draws a name, with a probability that is inversely proportional to the name's number. */
static unsigned draw_zipf(struct world *world)
{
    double share = world_draw(world, 1 << 30) / (double)(1 << 30);
    return (unsigned)(0.56 * pow(world->name_count / 0.56, share));
}

/* Returns how many lookups in a million fail or wait over 300 ms, once the cache is warm. */
static uint64_t hurt_by_rate_limit(uint32_t refresh_rate, const char *label)
{
    struct world *world = start(20000, 3);
    world->servers[0].max_rate = 1024;
    world->zones[0].refresh_rate = refresh_rate;
    world_configure(world);

    for (unsigned step = 0; step < 80 * 200; step++) {
        if (step == 20 * 200)
            clear_tally(world);
        for (unsigned n = 0; n < 14; n++)
            world_ask(world, 0, draw_zipf(world));
        world_run(world, 5);
    }

    const struct tally *tally = report(world, label);
    uint64_t hurt = tally->failed;
    for (size_t wait_ms = 301; wait_ms <= WORLD_MAX_WAIT_MS; wait_ms++)
        hurt += tally->by_wait_ms[wait_ms];
    printf("  %" PRIu64 " hurt, %" PRIu64 " waited; %" PRIu64 " upstream queries a second\n", hurt,
           tally->replies - tally->by_wait_ms[0], world->servers[0].queries / 80);
    fflush(stdout);
    hurt = hurt * 1000000 / tally->replies;
    world_end(world);
    return hurt;
}

START_TEST(refreshes_yield_to_a_rate_limit)
{
    uint64_t plain = hurt_by_rate_limit(0, "a rate limit, without refreshes");
    ck_assert_uint_le(hurt_by_rate_limit(1000, "a rate limit"), plain + 100);
}
END_TEST

START_TEST(refreshes_that_fall_behind_are_counted)
{
    struct world *world = start(8000, 5);
    for (unsigned n = 0; n < 20 * 8000; n++)
        look_up(world, n % 8000, n % 8 == 0);

    const struct nd_zone_stats *stats = &nd_resolver_zone(world->core.resolver, 0)->stats;
    ck_assert_uint_gt(stats->missed_refreshes, stats->fetches / 10);
    world_end(world);
}
END_TEST

START_TEST(a_long_outage_holds_little_of_a_thread)
{
    struct world *world = start(1200, 60);
    look_up(world, 0, 100);
    world->servers[0].state = SERVER_SILENT;
    for (unsigned name = 1; name < 1200; name++) {
        if (name == 200)
            clear_tally(world);
        look_up(world, name, 50);
    }

    const struct tally *tally = report(world, "20 new names a second, 10 s into an outage");
    uint64_t held_ms = 0;
    for (size_t wait_ms = 0; wait_ms <= WORLD_MAX_WAIT_MS; wait_ms++)
        held_ms += wait_ms * tally->by_wait_ms[wait_ms];
    ck_assert_uint_lt(held_ms, 50000 * 6 / 10);
    ck_assert_uint_gt(held_ms, 0);
    world_end(world);
}
END_TEST

START_TEST(a_burst_over_a_rate_limit_resolves)
{
    struct world *world = start(36, 60);
    world->servers[0].max_rate = 20;
    for (unsigned name = 0; name < 36; name++)
        look_up(world, name, 1000 / 36);
    world_run(world, WORLD_MAX_WAIT_MS);

    const struct tally *tally = report(world, "36 names at 20 a second");
    ck_assert_uint_eq(tally->replies - tally->failed, 36);
    world_end(world);
}
END_TEST

static const struct {
    const char *label;
    unsigned state;
    uint32_t fault_ms, period_ms;
} interruptions[] = {
    { "a port that is closed for 50 ms", SERVER_REFUSES, 50, 10000 },
    { "a silence of 1 s", SERVER_SILENT, 1000, 10000 },
    { "a pause of 0.6 s every 3 s", SERVER_SILENT, 600, 3000 },
};

/* Client 1 asks while the port is closed. Its lookups may fail, as they would without a cache. */
START_TEST(an_interruption_fails_no_lookup)
{
    struct world *world = start(1000, 60);
    for (unsigned name = 0; name < 1000; name++) {
        bool faulty = (name * 10 + 2000) % interruptions[_i].period_ms < interruptions[_i].fault_ms;
        world->servers[0].state = faulty ? interruptions[_i].state : SERVER_ANSWERS;
        world_ask(world, world->servers[0].state == SERVER_REFUSES, name);
        world_run(world, 10);
    }
    world->servers[0].state = SERVER_ANSWERS;
    world_run(world, WORLD_MAX_WAIT_MS);
    ck_assert_uint_eq(report(world, interruptions[_i].label)->failed, 0);
    world_end(world);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("figures");
    TCase *tcase = unit_case(suite, "figures");
    UNIT_ADD_ROWS(tcase, a_miss_is_answered_in_time, misses);
    UNIT_ADD_ROWS(tcase, nearly_all_misses_survive_heavy_loss, lossy);
    tcase_add_test(tcase, an_idle_slow_name_is_answered_fresh);
    tcase_add_test(tcase, rare_names_cause_no_refreshes);
    UNIT_ADD_ROWS(tcase, a_storm_does_not_wait, storms);
    UNIT_ADD_ROWS(tcase, a_flood_does_not_slow_others, floods);
    tcase_add_test(tcase, the_busiest_are_refreshed_first);
    tcase_add_test(tcase, refreshes_never_add_to_what_clients_ask);
    tcase_add_test(tcase, refreshes_yield_to_a_rate_limit);
    tcase_add_test(tcase, refreshes_that_fall_behind_are_counted);
    tcase_add_test(tcase, a_long_outage_holds_little_of_a_thread);
    tcase_add_test(tcase, a_burst_over_a_rate_limit_resolves);
    UNIT_ADD_ROWS(tcase, an_interruption_fails_no_lookup, interruptions);
    return suite;
}
