/* Runs hours of random faults, changes and floods. The referee checks every reply, and this file
 * adds the checks that need a longer view. The same seed always gives the same run. For
 * that, no call has two arguments that draw a number, since compilers evaluate them in any order.
 */
#include "../unit/unit.h"
#include "util/macro.h"
#include "world.h"

#define SEEDS 8
#define ROUNDS 40
#define HOT_NAMES 8
#define NAMES 2000
#define HOT_CLIENT 0

#define PICK(world, ...) \
    ((const uint32_t[]){ __VA_ARGS__ })[world_draw(world, ND_LEN(((uint32_t[]){ __VA_ARGS__ })))]

static void make_names(struct world *world)
{
    for (size_t i = 0; i < NAMES; i++) {
        struct name *name = &world->names[i];
        name->zone = world_draw(world, WORLD_ZONES);
        name->negative = world_draw(world, 2);
        name->ttl_s = i < HOT_NAMES ? PICK(world, 2, 5, 30) : PICK(world, 0, 1, 2, 5, 30, 300);
        if (i >= HOT_NAMES && !world_draw(world, 10))
            name->delay_ms = PICK(world, 150, 600, 1200, 3000, 7000);
    }
}

static void upset_server(struct world *world)
{
    struct server *server = &world->servers[world_draw(world, WORLD_SERVERS)];
    server->state = PICK(world, SERVER_ANSWERS, SERVER_ANSWERS, SERVER_ANSWERS, SERVER_SILENT,
                         SERVER_REFUSES, SERVER_FAILS);
    server->delay_ms = PICK(world, 1, 20, 100, 700);
    server->jitter_ms = PICK(world, 0, 10, 300);
    server->loss_percent = PICK(world, 0, 2, 20, 60);
    server->truncate_percent = PICK(world, 0, 0, 30);
    server->reset_percent = PICK(world, 0, 0, 50);
    server->ttls = world_draw(world, 3);
}

static void reconfigure(struct world *world, unsigned zone, size_t server_count)
{
    unsigned first =
        world_draw(world, 4) ? world->first_servers[zone] : world_draw(world, WORLD_SERVERS);
    unsigned stride = PICK(world, 1, WORLD_SERVERS - 1), servers[WORLD_SERVERS];
    for (size_t i = 0; i < server_count; i++)
        servers[i] = (first + i * stride) % WORLD_SERVERS;

    world->zones[zone].tcp = !world_draw(world, 5);
    world->zones[zone].max_stale_s = PICK(world, 0, 20, 86400, 86400);
    world_set_servers(world, zone, servers, server_count);
}

static void ask_for(struct world *world, uint32_t duration_ms, bool stormy)
{
    uint64_t end_ms = world->now_ms + duration_ms;
    for (unsigned step = 0; world->now_ms < end_ms; step++) {
        world_run(world, 1 + world_draw(world, 200));

        /* Each hot name is asked for in every other step, so it always counts as busy, and its
         * refreshes are never slowed. */
        for (unsigned name = step % 2; name < HOT_NAMES; name += 2)
            world_ask(world, HOT_CLIENT, name);

        unsigned name = world_draw(world, PICK(world, 50, 300, NAMES));
        world_ask(world, 1 + world_draw(world, WORLD_CLIENTS - 1), name);
        if (!world_draw(world, 4))
            world->names[name].version = world_draw(world, WORLD_VERSIONS);
        if (!stormy)
            continue;

        if (!world_draw(world, 15))
            upset_server(world);
        if (!world_draw(world, 150)) {
            unsigned zone = world_draw(world, WORLD_ZONES);
            reconfigure(world, zone, world_draw(world, 4));
        }
        for (unsigned flood = world_draw(world, 1000) ? 0 : 600; flood > 0; flood--) {
            unsigned client = PICK(world, 1, 1, 2, 3, 4, 5);
            world_ask(world, client, world_draw(world, NAMES));
        }
    }
}

static void calm_down(struct world *world)
{
    for (size_t i = 0; i < WORLD_SERVERS; i++)
        world->servers[i] = (struct server){ .delay_ms = 20 };
    for (unsigned zone = 0; zone < WORLD_ZONES; zone++)
        if (!world->zones[zone].server_count)
            reconfigure(world, zone, 1);
}

START_TEST(rules_hold_through_any_weather)
{
    uint64_t seed = _i;
    struct world *world =
        world_new(NAMES, 0, _i % 2 ? 1 << 20 : 48 << 10, world_draw_seeded, &seed);
    const struct nd_stats *stats = &world->core.stats;
    struct tally *hot = &world->tallies[HOT_CLIENT];

    make_names(world);
    for (unsigned zone = 0; zone < WORLD_ZONES; zone++) {
        world->zones[zone].max_pending = 128;
        reconfigure(world, zone, 2);
    }

    for (int round = 0; round < ROUNDS; round++) {
        ask_for(world, 60000, true);
        calm_down(world);
        ask_for(world, 35000, false);

        /* However bad the faults were, names in use are soon fresh again, and nobody waits for
         * them. */
        *hot = (struct tally){ 0 };
        ask_for(world, 10000, false);
        ck_assert_uint_gt(hot->replies, 0);
        ck_assert_uint_eq(hot->longest_ms, 0);
        ck_assert_uint_eq(hot->stale + hot->failed, 0);
        world_run(world, PICK(world, 0, 0, 20000, 600000));
    }

    uint64_t fetches = stats->misses - stats->shared_fetches + stats->refreshes;
    ck_assert_uint_le(stats->upstream_queries - stats->upstream_probes, 2 * fetches);
    ck_assert_uint_le(stats->upstream_resends, stats->upstream_queries / 3);
    ck_assert_uint_le(stats->refreshes, stats->queries / 2);

    /* The run proves little unless it met real trouble. */
    ck_assert(stats->stale_answers && stats->failed_answers && stats->client_refusals);
    world_end(world);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("weather");
    tcase_add_loop_test(unit_case(suite, "seeds"), rules_hold_through_any_weather, 0, SEEDS);
    return suite;
}
