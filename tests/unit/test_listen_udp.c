/* Tests how the listener reads UDP queries, and which socket and address its replies leave from. */
#include "listen_rig.h"

static const struct {
    const char *source, *asked;
} wildcard_routes[] = {
    { "127.0.0.1:999", "127.0.0.77:54" },
    { "[::1]:999", "[2001:db8::53]:54" },
    { "[2001:db8::53]:999", "[fe80::53%lo]:54" },
};

START_TEST(a_wildcard_replies_from_the_address_asked)
{
    add_ipv6_address("2001:db8::53");
    add_ipv6_address("fe80::53%lo");
    serve("0.0.0.0:54");
    serve("[::]:54");

    int fd = dial_from(wildcard_routes[_i].source, wildcard_routes[_i].asked, SOCK_DGRAM);
    put_datagram(fd, "hold");
    put_datagram(fd, "echo");
    expect_datagram(fd, "echo");
    reply(&held[0], "later");
    expect_datagram(fd, "later");
}
END_TEST

START_TEST(udp_takes_long_queries)
{
    static const uint8_t query[ND_UDP_QUERY_MAX + 1] = { LENGTH };
    uint8_t length[2];
    int fd = dial(SOCK_DGRAM);

    put(fd, query, ND_UDP_QUERY_MAX + _i);
    get(fd, length, sizeof(length));
    ck_assert_uint_eq(nd_get16(length), 4096);
}
END_TEST

START_TEST(udp_says_who_asked_and_when)
{
    uint64_t before_us = nd_now_us();
    put_datagram(dial_from("127.0.0.9:999", HOME, SOCK_DGRAM), "hold");
    RUN_UNTIL(held_count == 1);

    ck_assert_str_eq(nd_addr_text(&held[0].addr).s, "127.0.0.9:999");
    ck_assert(!held[0].tcp);
    ck_assert_uint_ge(held[0].received_us, before_us);
    ck_assert_uint_le(held[0].received_us, nd_now_us());
}
END_TEST

START_TEST(a_udp_flood_yields_to_other_work)
{
    size_t per_turn = ND_UDP_BATCH * ND_UDP_BATCHES_PER_TURN;
    int fd = dial(SOCK_DGRAM);
    for (size_t i = 0; i < per_turn + 10; i++)
        put_datagram(fd, "ignore");

    RUN_UNTIL(query_count > 0);
    ck_assert_uint_le(query_count, per_turn);
    RUN_UNTIL(query_count == per_turn + 10);
}
END_TEST

START_TEST(late_udp_replies_leave_by_their_own_sockets)
{
    enum {
        EACH = 2 * ND_UDP_BATCH + 1
    };
    serve("::1");
    int fds[] = { dial(SOCK_DGRAM), dial_from(NULL, "::1", SOCK_DGRAM) };
    for (size_t i = 0; i < 2 * EACH; i++) {
        put_datagram(fds[i / EACH], "hold");
        RUN_UNTIL(held_count == i + 1);
    }

    for (size_t i = 0; i < 2 * EACH; i++)
        reply(&held[i], i < EACH ? "four" : "six");
    for (size_t i = 0; i < 2 * EACH; i++)
        expect_datagram(fds[i / EACH], i < EACH ? "four" : "six");
}
END_TEST

START_TEST(a_failed_send_loses_no_other_reply)
{
    int fd = dial(SOCK_DGRAM);
    put_datagram(fd, "hold");
    RUN_UNTIL(held_count == 1);
    struct nd_client portless = held[0];
    portless.addr.in.sin_port = 0;

    reply(&portless, "lost");
    reply(&held[0], "first");
    reply(&portless, "lost");
    nd_listen_reply(listener, &held[0], large, sizeof(large));
    reply(&held[0], "second");

    expect_datagram(fd, "first");
    expect_datagram(fd, "second");
    ck_assert_uint_eq(stats.unsent_replies, 3);
}
END_TEST

static void reply_just_before_sleep(uv_prepare_t *prepare)
{
    reply(&held[0], "just in time");
    uv_close((uv_handle_t *)prepare, NULL);
}

START_TEST(the_loop_does_not_sleep_on_a_reply)
{
    int fd = dial(SOCK_DGRAM);
    put_datagram(fd, "hold");
    RUN_UNTIL(held_count == 1);

    uv_prepare_t prepare;
    uv_prepare_init(&loop, &prepare);
    uv_prepare_start(&prepare, reply_just_before_sleep);
    uv_run(&loop, UV_RUN_NOWAIT);
    ck_assert_int_eq(uv_backend_timeout(&loop), 0);

    expect_datagram(fd, "just in time");
    ck_assert_uint_lt(run_for(&loop, 50), 10);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("listen_udp");
    TCase *tcase = listener_case(suite);
    UNIT_ADD_ROWS(tcase, a_wildcard_replies_from_the_address_asked, wildcard_routes);
    tcase_add_loop_test(tcase, udp_takes_long_queries, 0, 2);
    tcase_add_test(tcase, udp_says_who_asked_and_when);
    tcase_add_test(tcase, a_udp_flood_yields_to_other_work);
    tcase_add_test(tcase, late_udp_replies_leave_by_their_own_sockets);
    tcase_add_test(tcase, a_failed_send_loses_no_other_reply);
    tcase_add_test(tcase, the_loop_does_not_sleep_on_a_reply);
    return suite;
}
