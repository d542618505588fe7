/* Tests of what a daemon asks of the resolver when it starts, reloads and stops: to flush, save and
 * restore entries, and to check that a zone's upstreams answer. The referee checks every reply. */
#include "../unit/unit.h"
#include "resolver/zone.h"
#include "stamp.h"
#include "world.h"

#define NAMES 2 /* one in each zone, by its number */
#define TTL_S 60
#define DAY_MS (24 * 3600 * 1000)

static uint64_t seed;
static struct world *world;

static struct world *world_with_names(void)
{
    struct world *made = world_new(NAMES, TTL_S, 1 << 20, world_draw_seeded, &seed);
    made->names[1].zone = 1;
    return made;
}

static void setup(void)
{
    world = world_with_names();
    for (unsigned name = 0; name < NAMES; name++)
        world_ask(world, 0, name);
    world_run(world, 20);
}

static void teardown(void)
{
    world_end(world);
}

static struct nd_entry *entry_of(struct world *holder, unsigned name)
{
    struct nd_key key;
    stamp_key(name, holder->names[name].zone, &key);
    return nd_cache_find(holder->core.cache, &key);
}

static struct nd_entry_status judge(unsigned name, uint64_t after_ms)
{
    return nd_resolver_entry_status(world->core.resolver, entry_of(world, name),
                                    world->now_ms + after_ms);
}

static const struct {
    uint64_t after_ms;
    unsigned state;
    int32_t ttl_s;
    bool saved;
} ages[] = {
    { 0, ND_ENTRY_FRESH, TTL_S, true },
    { TTL_S * 1000 - 1, ND_ENTRY_FRESH, 0, true },
    { TTL_S * 1000, ND_ENTRY_STALE, -1, true },
    { TTL_S * 1000 + DAY_MS, ND_ENTRY_EXPIRED, -1 - DAY_MS / 1000, false },
};

START_TEST(entry_is_saved_while_it_could_be_served)
{
    struct nd_entry_status status = judge(0, ages[_i].after_ms);
    ck_assert_uint_eq(status.state, ages[_i].state);
    ck_assert_int_eq(status.ttl_s, ages[_i].ttl_s);

    struct nd_saved_entry saved;
    world->now_ms += ages[_i].after_ms;
    ck_assert(nd_resolver_save(world->core.resolver, entry_of(world, 0), &saved, world->now_ms) ==
              ages[_i].saved);
}
END_TEST

START_TEST(hits_elsewhere_keep_an_entry_fresh)
{
    ck_assert(!judge(0, 0).in_use);
    nd_resolver_note_hits(world->core.resolver, entry_of(world, 0), 100, world->now_ms);
    ck_assert(judge(0, 0).in_use);

    world_run(world, TTL_S * 1000);
    ck_assert_uint_eq(judge(0, 0).state, ND_ENTRY_FRESH);
    ck_assert_uint_eq(world->core.stats.refreshes, 1);
}
END_TEST

static void on_flushed(void *count, size_t entries)
{
    *(int *)count = entries;
}

START_TEST(flush_hides_at_once_and_ends_once_released)
{
    struct nd_resolver *resolver = world->core.resolver;
    struct nd_selection corp = { world->zones[1].name, true };
    int flushed = -1;

    nd_resolver_hold_flushes(resolver, true);
    ck_assert_int_eq(nd_resolver_flush(resolver, &corp, on_flushed, &flushed), 0);
    ck_assert(nd_resolver_is_purging(resolver));
    ck_assert_uint_eq(judge(0, 0).state, ND_ENTRY_FRESH);
    ck_assert_uint_eq(judge(1, 0).state, ND_ENTRY_DROPPED);

    world_run(world, 100);
    ck_assert(entry_of(world, 0) && !entry_of(world, 1) && !nd_resolver_is_purging(resolver));
    ck_assert_int_eq(flushed, -1);
    nd_resolver_hold_flushes(resolver, false);
    ck_assert_int_eq(flushed, 1);
}
END_TEST

static const struct {
    const char *label;
    unsigned server;
    uint32_t max_ttl_s, max_stale_s;
    uint64_t after_ms;
    int64_t left_ms; /* the entry's remaining life, or 0 if it is dropped */
} heirs[] = {
    { "the same settings", 0, 3600, 100, 10000, 50000 },
    { "a lower max-ttl", 0, 5, 100, 10000, 5000 },
    { "no caching", 0, 0, 100, 10000, 0 },
    { "another first server", 2, 3600, 100, 10000, 0 },
    { "stale", 0, 3600, 100, 70000, -10000 },
    { "past max-stale", 0, 3600, 10, 70000, 0 },
};

START_TEST(restored_entry_obeys_the_new_settings)
{
    struct nd_saved_entry saved;
    ck_assert(nd_resolver_save(world->core.resolver, entry_of(world, 0), &saved, world->now_ms));

    struct world *heir = world_with_names();
    heir->now_ms = world->now_ms + heirs[_i].after_ms;
    heir->zones[0].max_ttl_s = heirs[_i].max_ttl_s;
    heir->zones[0].max_stale_s = heirs[_i].max_stale_s;
    world_set_servers(heir, 0, &heirs[_i].server, 1);
    world_run(heir, 0);
    nd_resolver_restore(heir->core.resolver, &saved, heir->now_ms);

    const struct nd_entry *entry = entry_of(heir, 0);
    int64_t left_ms = entry ? (int64_t)((uint64_t)entry->expires_ms - heir->now_ms) : 0;
    ck_assert_msg(left_ms == heirs[_i].left_ms, "%s: %lld ms left", heirs[_i].label,
                  (long long)left_ms);
    ck_assert(!entry || nd_answer_same_data(&entry->answer, saved.answer));
    world_end(heir);
}
END_TEST

START_TEST(restored_entry_never_replaces_a_newer_one)
{
    struct nd_saved_entry saved;
    ck_assert(nd_resolver_save(world->core.resolver, entry_of(world, 0), &saved, world->now_ms));

    struct world *heir = world_with_names();
    heir->names[0].version = 1;
    world_run(heir, 5000);
    world_ask(heir, 0, 0);
    world_run(heir, 20);
    nd_resolver_restore(heir->core.resolver, &saved, heir->now_ms);
    ck_assert(!nd_answer_same_data(&entry_of(heir, 0)->answer, saved.answer));
    world_end(heir);
}
END_TEST

static const struct {
    const char *label;
    unsigned server, state;
    bool proven;
} proofs[] = {
    { "the same server, with any reply", 0, SERVER_FAILS, true },
    { "the same server, silent", 0, SERVER_SILENT, false },
    { "another server, with an answer", 2, SERVER_ANSWERS, true },
    { "another server, with an error", 2, SERVER_FAILS, false },
};

START_TEST(zone_is_proven_by_its_servers)
{
    const struct nd_zone *old = nd_resolver_zone(world->core.resolver, 0);
    struct world *heir = world_with_names();
    struct nd_resolver *resolver = heir->core.resolver;
    heir->servers[proofs[_i].server].state = proofs[_i].state;
    world_set_servers(heir, 0, &proofs[_i].server, 1);

    ck_assert(nd_resolver_unverified_zone(resolver, &old->answered, old->first_server_hash, true,
                                          heir->now_ms));
    world_run(heir, 100);
    bool proven = !nd_resolver_unverified_zone(resolver, &old->answered, old->first_server_hash,
                                               false, heir->now_ms);
    ck_assert_msg(proven == proofs[_i].proven, "%s", proofs[_i].label);
    world_end(heir);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("succession");
    TCase *tcase = unit_case(suite, "entries");
    tcase_add_checked_fixture(tcase, setup, teardown);
    UNIT_ADD_ROWS(tcase, entry_is_saved_while_it_could_be_served, ages);
    tcase_add_test(tcase, hits_elsewhere_keep_an_entry_fresh);
    tcase_add_test(tcase, flush_hides_at_once_and_ends_once_released);
    UNIT_ADD_ROWS(tcase, restored_entry_obeys_the_new_settings, heirs);
    tcase_add_test(tcase, restored_entry_never_replaces_a_newer_one);
    UNIT_ADD_ROWS(tcase, zone_is_proven_by_its_servers, proofs);
    return suite;
}
