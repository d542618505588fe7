/* Tests which socket a query leaves from, and that its port and ID are hard for a forger to
 * guess. */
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
    ck_assert_int_le(count_sockets(), 1 + 16);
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
    ck_assert_int_le(count_sockets(), 1 + 16);
}
END_TEST

/* Opens all sixteen sockets, and notes their ports. */
static void warm_up(struct server *server, struct tally *ports)
{
    for (int i = 0; i < 16; i++) {
        struct query query = round_trip(server);
        note(ports, nd_addr_port(&query.from));
    }
}

START_TEST(renew_replaces_one_socket_and_keeps_the_rest)
{
    static struct tally ports;
    struct server server = start_server("127.0.0.1", UDP);
    warm_up(&server, &ports);

    for (int i = 0; i < 8; i++) {
        ask_afresh(&server, 0);
        struct query query = receive(&server);
        note(&ports, nd_addr_port(&query.from));
        answer(query);
        await_results(results.count + 1);
        ck_assert_int_eq(count_sockets(), 1 + 16);
    }
    ck_assert_uint_ge(ports.distinct, 16 + 6); /* the kernel may hand out an old port again */

    for (int i = 0; i < 10; i++)
        warm_up(&server, &ports);
    ck_assert_uint_le(ports.distinct, 16 + 8);
}
END_TEST

START_TEST(many_renewals_open_few_sockets_and_never_repeat_the_last)
{
    static struct tally ports;
    struct server server = start_server("127.0.0.1", UDP);
    warm_up(&server, &ports);

    struct query last = round_trip(&server);
    for (int i = 0; i < 1000; i++) {
        ask_afresh(&server, 0);
        struct query query = receive(&server);
        ck_assert_uint_ne(nd_addr_port(&query.from), nd_addr_port(&last.from));
        note(&ports, nd_addr_port(&query.from));
        answer(query);
        last = query;
    }
    ck_assert_uint_le(ports.distinct, 16 + 16);
}
END_TEST

/* As behind a load balancer with a dead member, the server never answers one port in four. */
START_TEST(silent_sockets_get_no_more_queries)
{
    static struct tally later;
    struct server server = start_server("127.0.0.1", UDP);
    unsigned lost = 0;

    for (int step = 0; step < 100; step++) {
        for (int i = 0; i < 20; i++) {
            ask(&server, 0);
            struct query query = receive(&server);
            if (nd_addr_port(&query.from) % 4 == 0) {
                lost += step >= 90;
                continue;
            }
            if (step >= 80)
                note(&later, nd_addr_port(&query.from));
            answer(query);
        }
        pass_ms(100);
    }
    ck_assert_uint_eq(lost, 0);
    ck_assert_uint_ge(later.distinct, 14);
}
END_TEST

/* With so few queries, most old sockets are never used, so they cannot be found silent one by
 * one. */
START_TEST(silence_of_the_server_costs_light_traffic_one_query)
{
    static struct tally tied;
    struct server server = start_server("127.0.0.1", UDP);
    warm_up(&server, &tied);
    ask(&server, 0);
    receive(&server);
    pass_ms(400);

    unsigned lost = 0;
    for (int i = 0; i < 16; i++) {
        struct query query = round_trip(&server);
        lost += tied.seen[nd_addr_port(&query.from)];
    }
    ck_assert_uint_le(lost, 2); /* the kernel may hand out an old port again */
}
END_TEST

START_TEST(refusal_of_one_socket_leaves_the_others_alone)
{
    struct server server = start_server("127.0.0.1", UDP);
    struct query queries[8];
    for (size_t i = 0; i < ND_LEN(queries); i++) {
        ask(&server, i);
        queries[i] = receive(&server);
    }

    /* While the server's socket is connected to one port, the kernel refuses all others. */
    ck_assert_int_eq(connect(server.fd, &queries[0].from.sa, nd_addr_size(&queries[0].from)), 0);
    ask_afresh(&server, 100);
    await_results(1);
    ck_assert_uint_eq(results.exchange.serial, 100);
    ck_assert_int_eq(results.result.error, -ECONNREFUSED);

    for (size_t i = 0; i < ND_LEN(queries); i++)
        answer(queries[i]);
    await_results(1 + ND_LEN(queries));
    ck_assert_uint_eq(results.replies, ND_LEN(queries));
    ck_assert_int_eq(count_sockets(), 1 + ND_LEN(queries));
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
    tcase_add_test(tcase, renew_replaces_one_socket_and_keeps_the_rest);
    tcase_add_test(tcase, many_renewals_open_few_sockets_and_never_repeat_the_last);
    tcase_add_test(tcase, silent_sockets_get_no_more_queries);
    tcase_add_test(tcase, silence_of_the_server_costs_light_traffic_one_query);
    tcase_add_test(tcase, refusal_of_one_socket_leaves_the_others_alone);
    return suite;
}
