/* Tests the cache against a simple model, when it is full, and while a walk over it is under
 * way. */
#include <string.h>

#include "cache/cache.h"
#include "cache/slabs.h"
#include "unit.h"
#include "util/clock.h"
#include "util/macro.h"
#include "util/random.h"

#define KEYS 2000
#define ROOMY (64 << 20)

static struct nd_cache *cache;
static uint64_t now_ms = ND_CLOCK_START_MS;

static void start(size_t max_bytes)
{
    ck_assert_int_eq(nd_cache_new(max_bytes, &(struct nd_secret){ 1, 2 }, &cache), 0);
}

/* Four keys in a row share a name of 23 bytes, and differ in DO and CD. */
static struct nd_key key_of(unsigned id)
{
    char name[32];
    snprintf(name, sizeof(name), "\15%013u\7example", id / 4);
    struct nd_key key;
    nd_key_init(&key, (const uint8_t *)name, ND_TYPE_A, ND_CLASS_IN);
    key.bits = (id & 1 ? ND_KEY_DO : 0) | (id & 2 ? ND_KEY_CD : 0);
    return key;
}

/* Every address in the answer is the id. */
static struct nd_entry *store(unsigned id, size_t addresses)
{
    struct nd_key key = key_of(id);
    static uint8_t msg[ND_MESSAGE_MAX];
    uint8_t *at = msg + nd_query_write(&key, 0, false, msg);
    nd_put16(msg + ND_AT_FLAGS, ND_FLAG_QR);
    nd_put16(msg + ND_AT_COUNTS, addresses);
    for (size_t i = 0; i < addresses; i++)
        at = nd_put32(mempcpy(at, "\300\14\0\1\0\1\0\0\0\74\0\4", 12), id);

    static union nd_answer_buffer parsed;
    struct nd_answer_facts facts;
    UNIT_REQUIRE(nd_answer_parse(&key, msg, at - msg, &parsed, &facts) == 0);
    return nd_cache_store(cache, &parsed.answer, 60, now_ms);
}

static struct nd_entry *find(unsigned id)
{
    struct nd_key key = key_of(id);
    return nd_cache_find(cache, &key);
}

static unsigned id_of(const struct nd_entry *entry)
{
    return nd_get32(entry->answer.body + entry->answer.len - 4);
}

/* The model learns of evictions from the cache's observer, so the observer is tested too. */
static struct {
    size_t addresses; /* 0 if absent */
    uint64_t expires_ms, due_ms;
} model[KEYS];

static void forget(ND_UNUSED void *ctx, struct nd_entry *entry)
{
    UNIT_REQUIRE(model[id_of(entry)].addresses);
    model[id_of(entry)].addresses = 0;
}

static void compare_with_model(void)
{
    size_t entries = 0;
    uint64_t due_ms = ND_NEVER;
    for (unsigned id = 0; id < KEYS; id++) {
        const struct nd_entry *entry = find(id);
        UNIT_REQUIRE(!entry == !model[id].addresses);
        if (!entry)
            continue;
        UNIT_REQUIRE(id_of(entry) == id && entry->expires_ms == model[id].expires_ms);
        UNIT_REQUIRE(entry->answer.counts[ND_SECTION_ANSWER] == model[id].addresses);
        due_ms = ND_MIN(due_ms, model[id].due_ms);
        entries++;
    }
    UNIT_REQUIRE(nd_cache_usage(cache).entries == entries);
    UNIT_REQUIRE(nd_cache_next_due_ms(cache) == due_ms);
    UNIT_REQUIRE(due_ms == ND_NEVER || model[id_of(nd_cache_due(cache, due_ms))].due_ms == due_ms);
}

static bool keep_none(ND_UNUSED void *ctx, ND_UNUSED struct nd_entry *entry)
{
    return false;
}

static const size_t budgets[] = { 2000, 50000, ROOMY };

START_TEST(the_cache_follows_a_model_within_its_budget)
{
    struct nd_random random = { .secret = { _i, 0 } };
    start(budgets[_i]);
    nd_cache_observe(cache, forget, NULL);

    for (int step = 0; step < 20000; step++) {
        now_ms += nd_random_below(&random, 1000);
        unsigned id = nd_random_below(&random, KEYS), action = nd_random_below(&random, 6);
        struct nd_entry *entry = find(id);

        if (!entry || action < 2) {
            size_t addresses = 1 + nd_random_below(&random, 20);
            UNIT_REQUIRE(store(id, addresses));
            UNIT_REQUIRE(nd_cache_usage(cache).bytes <= budgets[_i]);
            model[id].addresses = addresses;
            model[id].expires_ms = now_ms + 60000;
            model[id].due_ms = ND_NEVER;
        } else if (action == 2) {
            nd_cache_remove(cache, entry);
            UNIT_REQUIRE(!model[id].addresses);
        } else if (action == 3) {
            model[id].due_ms = step % 5 ? now_ms + id : ND_NEVER;
            nd_cache_set_due(cache, entry, model[id].due_ms);
            nd_cache_trim(cache, now_ms);
        } else {
            nd_cache_touch(cache, entry, now_ms);
        }
        if (step % 500 == 0)
            compare_with_model();
    }
    ck_assert_int_eq(nd_cache_usage(cache).evictions == 0, budgets[_i] == ROOMY);

    ck_assert(!nd_cache_walk(cache, &(size_t){ 0 }, SIZE_MAX, keep_none, NULL));
    compare_with_model();
    ck_assert_uint_eq(nd_cache_usage(cache).bytes, 0);
    nd_cache_free(cache);
}
END_TEST

START_TEST(an_answer_too_large_leaves_no_older_one)
{
    start(2000);
    ck_assert(store(1, 1) && store(2, 1));
    ck_assert_ptr_null(store(1, 100));
    ck_assert(!find(1) && find(2));
    nd_cache_free(cache);
}
END_TEST

START_TEST(a_lowered_budget_is_reached_in_steps)
{
    start(ROOMY);
    for (unsigned id = 0; id < 5000; id++)
        store(id, 1);
    nd_cache_resize(cache, 10000);

    int steps = 0;
    for (; nd_cache_needs_trim(cache); steps++)
        nd_cache_trim(cache, now_ms);
    ck_assert_int_gt(steps, 10);
    ck_assert_uint_le(nd_cache_usage(cache).bytes, 10000);
    ck_assert_uint_gt(nd_cache_usage(cache).bytes, 9800);
    nd_cache_free(cache);
}
END_TEST

START_TEST(a_scan_evicts_no_name_in_use)
{
    enum {
        ROOM = 2000,
        IN_USE = 1500
    };
    start(ROOM * 104);
    for (unsigned id = 0; id < IN_USE; id++) {
        nd_cache_touch(cache, store(id, 1), now_ms);
        store(id, 1); /* a refresh must not make the entry easier to evict */
    }
    for (unsigned id = IN_USE; id < 20 * ROOM; id++, now_ms++)
        UNIT_REQUIRE(store(id, 1));

    ck_assert_uint_gt(nd_cache_usage(cache).evictions, 10 * ROOM);
    for (unsigned id = 0; id < IN_USE; id++)
        UNIT_REQUIRE(find(id));
    nd_cache_free(cache);
}
END_TEST

static bool mark(void *seen, struct nd_entry *entry)
{
    if (id_of(entry) < KEYS)
        ((bool *)seen)[id_of(entry)] = true;
    return true;
}

START_TEST(a_walk_misses_nothing_while_the_cache_changes)
{
    start(ROOMY);
    for (unsigned id = 0; id < KEYS; id++)
        store(id, 1);

    bool seen[KEYS] = { false };
    unsigned added = KEYS;
    for (size_t cursor = 0; nd_cache_walk(cache, &cursor, 10, mark, seen);) {
        for (int i = 0; i < 6; i++)
            store(added++, 1);
        nd_cache_remove(cache, find(added - 3));
        store(added * 7 % KEYS, 2);
    }
    ck_assert_uint_gt(nd_cache_usage(cache).entries, 4096); /* the index has doubled twice */
    ck_assert_ptr_null(memchr(seen, false, sizeof(seen)));
    nd_cache_free(cache);
}
END_TEST

START_TEST(a_typical_entry_costs_at_most_100_bytes)
{
    /* At this count the index and the heap are exactly full, so they have no untouched spare
     * room. */
    enum {
        COUNT = 32767,
        FIXED_BYTES = 16384 + ND_SLAB_PAGE_BYTES
    };
    start(ROOMY);
    size_t before = unit_measure_heap().used_bytes;
    for (unsigned id = 0; id < COUNT; id++)
        nd_cache_set_due(cache, store(id, 1), now_ms);
    size_t grown = unit_measure_heap().used_bytes - before;

    size_t charged = nd_cache_usage(cache).bytes;
    ck_assert_uint_le(charged, 100 * COUNT);
    ck_assert_uint_le(grown, charged + FIXED_BYTES);
    ck_assert_uint_ge(grown, charged / 2); /* otherwise the measurement is broken */
    nd_cache_free(cache);
}
END_TEST

START_TEST(memory_stays_near_the_budget_as_answers_grow)
{
    enum {
        BUDGET = 8 << 20,
        SPARE = 4 << 20,
        MOST_ADDRESSES = 4090
    };
    start(BUDGET);
    size_t before = unit_measure_heap().held_bytes;

    unsigned ids = 0;
    for (size_t addresses = 1; addresses <= MOST_ADDRESSES; addresses += 1 + addresses / 2)
        for (size_t filled = 0; filled < BUDGET / 2; filled += 80 + 16 * addresses, ids++)
            nd_cache_set_due(cache, store(ids, addresses), now_ms + ids);
    UNIT_REQUIRE(store(ids++, MOST_ADDRESSES));
    size_t grown = unit_measure_heap().held_bytes - before;
    ck_assert_uint_le(grown, BUDGET + SPARE);
    ck_assert_uint_ge(grown, BUDGET / 2); /* otherwise the measurement is broken */

    /* Entries that were moved are still found, are intact, and come due in the right order. */
    size_t found = 0;
    for (unsigned id = 0; id + 1 < ids; id++) {
        struct nd_entry *entry = find(id);
        if (!entry)
            continue;
        UNIT_REQUIRE(id_of(entry) == id && nd_cache_due(cache, ND_NEVER - 1) == entry);
        nd_cache_set_due(cache, entry, ND_NEVER);
        found++;
    }
    ck_assert_uint_eq(found + 1, nd_cache_usage(cache).entries);
    nd_cache_free(cache);
}
END_TEST

static struct nd_provenance provenance_of(uint32_t server, uint64_t fetched_ms)
{
    return (struct nd_provenance){ fetched_ms, nd_addr_from_bytes(AF_INET, &server), false };
}

START_TEST(servers_keep_their_numbers_and_are_unknown_once_those_run_out)
{
    struct nd_server_numbers numbers = { 0 };
    uint32_t most = (1 << ND_SERVER_NUMBER_BITS) - 1;
    for (uint32_t n = 0; n < 2 * (most + 10); n++) {
        uint32_t server = n % (most + 10);
        struct nd_provenance given = provenance_of(server, now_ms);
        struct nd_provenance got =
            nd_provenance_unpack(&numbers, nd_provenance_pack(&numbers, &given, now_ms), now_ms);
        UNIT_REQUIRE(server < most ? nd_addr_equal(&got.server, &given.server)
                                   : got.server.sa.sa_family == AF_UNSPEC);
    }
    nd_server_numbers_deinit(&numbers);
}
END_TEST

START_TEST(the_time_of_a_fetch_outlasts_a_move_of_the_expiry_and_the_wrap_of_its_bits)
{
    struct nd_server_numbers numbers = { 0 };
    for (uint64_t at_ms = now_ms; at_ms < now_ms + 200000000; at_ms += 99991) {
        struct nd_provenance given = provenance_of(1, at_ms);
        struct nd_packed_provenance packed = nd_provenance_pack(&numbers, &given, at_ms + 3600000);
        for (uint64_t expires_ms = at_ms - 5000; expires_ms < at_ms + 7200000; expires_ms += 999999)
            UNIT_REQUIRE(nd_provenance_unpack(&numbers, packed, expires_ms).fetched_ms / 1000 ==
                         at_ms / 1000);
        UNIT_REQUIRE(!nd_provenance_pack(&numbers, &given, at_ms + 86400000).has_time);
    }
    nd_server_numbers_deinit(&numbers);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("cache");
    TCase *tcase = unit_case(suite, "cache");
    UNIT_ADD_ROWS(tcase, the_cache_follows_a_model_within_its_budget, budgets);
    tcase_add_test(tcase, an_answer_too_large_leaves_no_older_one);
    tcase_add_test(tcase, a_lowered_budget_is_reached_in_steps);
    tcase_add_test(tcase, a_scan_evicts_no_name_in_use);
    tcase_add_test(tcase, a_walk_misses_nothing_while_the_cache_changes);
    tcase_add_test(tcase, a_typical_entry_costs_at_most_100_bytes);
    tcase_add_test(tcase, memory_stays_near_the_budget_as_answers_grow);

    tcase = unit_case(suite, "provenance");
    tcase_add_test(tcase, servers_keep_their_numbers_and_are_unknown_once_those_run_out);
    tcase_add_test(tcase,
                   the_time_of_a_fetch_outlasts_a_move_of_the_expiry_and_the_wrap_of_its_bits);
    return suite;
}
