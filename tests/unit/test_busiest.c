/* Tests the table that finds the most frequent keys in a stream, against exact counts. */
#include <string.h>

#include "daemon/commands/busiest.h"
#include "unit.h"

#define RANKS 10

static struct nd_busiest table;
static const struct nd_busy_row *ranked[RANKS];

static struct nd_busy_row *add(uint32_t key, uint32_t queries)
{
    static const struct nd_secret secret = { 1, 2 };
    return nd_busiest_add(&table, &secret, &key, sizeof(key), queries);
}

static uint32_t key_of(const struct nd_busy_row *row)
{
    uint32_t key;
    memcpy(&key, row->key, sizeof(key));
    return key;
}

START_TEST(few_keys_are_counted_exactly_and_ranked)
{
    ck_assert_uint_eq(nd_busiest_rank(&table, ranked, RANKS), 0);

    for (uint32_t key = 1; key <= 100; key++) {
        add(key, 1);
        add(key, key);
    }
    ck_assert_uint_eq(nd_busiest_rank(&table, ranked, RANKS), RANKS);
    for (uint32_t i = 0; i < RANKS; i++) {
        ck_assert_uint_eq(key_of(ranked[i]), 100 - i);
        ck_assert_uint_eq(ranked[i]->queries, 101 - i);
    }
}
END_TEST

/* The busy keys appear only once the table is full, and the rarest has one query in 200. */
START_TEST(busy_keys_are_found_in_a_scan_and_never_overcounted)
{
    uint32_t truth[RANKS] = { 0 };
    for (uint32_t n = 0; n < 200000; n++) {
        add(RANKS + n, 1);
        uint32_t key = n % RANKS;
        if (n >= 20000 && n % 200 < RANKS) {
            add(key, RANKS - key);
            truth[key] += RANKS - key;
        }
    }

    ck_assert_uint_eq(nd_busiest_rank(&table, ranked, RANKS), RANKS);
    for (uint32_t key = 0; key < RANKS; key++) {
        ck_assert_uint_eq(key_of(ranked[key]), key);
        ck_assert_uint_le(ranked[key]->queries, truth[key]);
        ck_assert_uint_ge(ranked[key]->queries, truth[key] * 95 / 100);
    }
}
END_TEST

START_TEST(a_newcomer_shows_nothing_of_the_key_it_replaces)
{
    for (uint32_t key = 0; key < 10 * ND_BUSIEST_ROWS; key++) {
        struct nd_busy_row *row = add(key, 1);
        UNIT_REQUIRE(row->queries == 1 && row->misses == 0 && row->max_us == 0);
        row->misses = row->max_us = 1;
    }
}
END_TEST

static void empty_table(void)
{
    memset(&table, 0, sizeof(table));
}

Suite *unit_suite(void)
{
    Suite *suite = suite_create("busiest");
    TCase *tcase = unit_case(suite, "busiest");
    tcase_add_checked_fixture(tcase, empty_table, NULL);
    tcase_add_test(tcase, few_keys_are_counted_exactly_and_ranked);
    tcase_add_test(tcase, busy_keys_are_found_in_a_scan_and_never_overcounted);
    tcase_add_test(tcase, a_newcomer_shows_nothing_of_the_key_it_replaces);
    return suite;
}
