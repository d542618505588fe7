/* Source ports and IDs, which a forger must guess. */
#include "upstream_rig.h"

/* The number of different values among those noted. */
struct tally {
    bool seen[UINT16_MAX + 1];
    unsigned distinct;
};

static void note(struct tally *tally, uint16_t value)
{
    tally->distinct += !tally->seen[value];
    tally->seen[value] = true;
}

START_TEST(light_traffic_varies_ports_and_ids)
{
    static struct tally ports, ids, steps;
    struct server server = start_server("127.0.0.1", UDP);
    struct query last = { 0 };

    for (unsigned i = 1; i <= 200; i++) {
        struct query query = round_trip(&server);
        ck_assert_uint_ne(nd_addr_port(&query.from), nd_addr_port(&last.from));
        note(&ports, nd_addr_port(&query.from));
        note(&ids, nd_get16(query.msg));
        note(&steps, nd_get16(query.msg) - nd_get16(last.msg));
        ck_assert_uint_ge(ports.distinct, ND_MIN(i, 16));
        last = query;
    }
    ck_assert_uint_gt(ids.distinct, 190);
    ck_assert_uint_gt(steps.distinct, 190);
}
END_TEST

START_TEST(one_burst_uses_sixteen_ports)
{
    static struct tally ports;
    struct server server = start_server("127.0.0.1", UDP);
    for (int i = 0; i < 100; i++)
        ask(&server, i);
    for (int i = 0; i < 100; i++) {
        struct query query = receive(&server);
        note(&ports, nd_addr_port(&query.from));
    }
    ck_assert_uint_eq(ports.distinct, 16);
}
END_TEST

START_TEST(ports_are_renewed_by_age)
{
    static struct tally before, all;
    struct server server = start_server("127.0.0.1", UDP);

    for (unsigned ms = 0; ms < 35000; ms += 100) {
        for (int i = 0; i < 16; i++) {
            struct query query = round_trip(&server);
            if (ms == 0)
                note(&before, nd_addr_port(&query.from));
            if (ms == 0 || ms >= 30000)
                note(&all, nd_addr_port(&query.from));
        }
        pass_ms(100);
    }
    /* The kernel may hand out an old port again. */
    ck_assert_uint_ge(all.distinct, before.distinct + 14);
    ck_assert_int_le(count_descriptors(), 1 + 16);
}
END_TEST

START_TEST(ports_are_renewed_by_count)
{
    static struct tally ports;
    struct server server = start_server("127.0.0.1", UDP);

    for (int burst = 0; burst < 1000; burst++) {
        for (int i = 0; i < 100; i++)
            ask(&server, i);
        turn();
        for (int i = 0; i < 100; i++) {
            struct query query = receive(&server);
            note(&ports, nd_addr_port(&query.from));
            answer(query);
        }
    }
    await_results(100000);
    turn();
    ck_assert_uint_gt(ports.distinct, 24);
    ck_assert_int_le(count_descriptors(), 1 + 16);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("upstream_udp");
    TCase *tcase = upstream_case(suite);
    tcase_add_test(tcase, light_traffic_varies_ports_and_ids);
    tcase_add_test(tcase, one_burst_uses_sixteen_ports);
    tcase_add_test(tcase, ports_are_renewed_by_age);
    tcase_add_test(tcase, ports_are_renewed_by_count);
    return suite;
}
