/* Tests which clients count as failing, even when there are more clients than rows in the table. */
#include <string.h>

#include "daemon/commands/failing.h"
#include "unit.h"
#include "util/macro.h"

#define START_MS 1000000
#define MOST 3

static struct nd_failing table;
static struct nd_failing_client worst[MOST];

static union nd_addr address_of(uint32_t client)
{
    return nd_addr_from_bytes(AF_INET, &(uint32_t){ htonl(0x0a000000 + client) });
}

static void note(uint32_t client, enum nd_rcode rcode, uint32_t count, uint64_t at_ms)
{
    union nd_addr addr = address_of(client);
    nd_failing_note(&table,
                    &(struct nd_event){ &addr, .rcode = rcode, .count = count, .last_ms = at_ms });
}

static size_t find(uint64_t now_ms)
{
    return nd_failing_worst(&table, now_ms, true, worst, MOST);
}

static const struct {
    uint32_t answers, nxdomain, errors;
    size_t failing;
} mixes[] = {
    { 100, 300, 0, 0 }, /* a pod's walks */
    { 100, 800, 0, 0 }, /* with five more suffixes */
    { 100, 900, 0, 1 }, { 0, 63, 0, 0 }, { 0, 64, 0, 1 }, { 100, 0, 100, 0 }, { 100, 300, 101, 1 },
};

START_TEST(a_search_list_excuses_nxdomain_but_not_errors)
{
    note(1, ND_NOERROR, mixes[_i].answers, START_MS);
    note(1, ND_NXDOMAIN, mixes[_i].nxdomain, START_MS);
    note(1, ND_SERVFAIL, mixes[_i].errors, START_MS);
    ck_assert_uint_eq(find(START_MS), mixes[_i].failing);
}
END_TEST

START_TEST(replies_count_for_10_to_15_seconds)
{
    note(1, ND_NOERROR, 1000, START_MS);
    note(1, ND_NXDOMAIN, 50, START_MS + 5000);
    note(1, ND_NXDOMAIN, 50, START_MS + 14999);
    ck_assert_uint_eq(find(START_MS + 14999), 0);
    ck_assert_uint_eq(find(START_MS + 15000), 1);
    ck_assert_uint_eq(worst[0].counts.replies, 100);
    ck_assert_uint_eq(find(START_MS + 20000), 0);
}
END_TEST

START_TEST(the_worst_are_found_among_very_many_clients_that_walk)
{
    for (uint32_t client = 100; client < 100000; client++) {
        note(client, ND_NXDOMAIN, 3, START_MS);
        note(client, ND_NOERROR, 1, START_MS);
        for (uint32_t bad = 1; bad <= 5 && client % 100 == 0; bad++)
            note(bad, ND_NXDOMAIN, 4 * bad, START_MS);
    }

    ck_assert_uint_eq(find(START_MS), MOST);
    for (uint32_t i = 0; i < MOST; i++) {
        union nd_addr expected = address_of(5 - i);
        ck_assert(nd_addr_same_host(&worst[i].addr, &expected));
    }
}
END_TEST

static void deny(const char *text, uint32_t count)
{
    union nd_addr addr = address_of(1);
    struct nd_name name;
    ck_assert_int_eq(nd_name_parse(text, &name), 0);
    nd_failing_note(&table, &(struct nd_event){ &addr, .question = name.wire, .rcode = ND_NXDOMAIN,
                                                .count = count, .last_ms = START_MS });
}

START_TEST(the_example_is_the_name_that_fails_most_without_its_search_suffix)
{
    deny("x", 5);
    for (int i = 0; i < 10; i++) {
        deny("typo.prod.shop.svc.cluster.local", 10);
        deny("typo.prod", 10);
        deny("typo.prod.cluster.local", 10);
        deny("y", 1);
    }
    ck_assert_uint_eq(find(START_MS), 1);
    struct nd_name_text example = nd_name_text(worst[0].example);
    ck_assert_str_eq(example.s, "typo.prod.");
}
END_TEST

static void empty_table(void)
{
    memset(&table, 0, sizeof(table));
}

Suite *unit_suite(void)
{
    Suite *suite = suite_create("failing");
    TCase *tcase = unit_case(suite, "failing");
    tcase_add_checked_fixture(tcase, empty_table, NULL);
    tcase_add_loop_test(tcase, a_search_list_excuses_nxdomain_but_not_errors, 0, ND_LEN(mixes));
    tcase_add_test(tcase, replies_count_for_10_to_15_seconds);
    tcase_add_test(tcase, the_worst_are_found_among_very_many_clients_that_walk);
    tcase_add_test(tcase, the_example_is_the_name_that_fails_most_without_its_search_suffix);
    return suite;
}
