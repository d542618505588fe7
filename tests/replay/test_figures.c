/* How long clients wait, and what that costs upstream, under chosen faults in simulated time. */
#include <inttypes.h>

#include "../unit/unit.h"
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
    { "a first server that refuses", { .state = SERVER_REFUSES, .delay_ms = 1 }, 0, 21 },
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
    return suite;
}
