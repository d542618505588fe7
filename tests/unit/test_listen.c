/* Tests the listener's addresses, and which clients it admits. */
#include "listen_rig.h"

static const int socket_types[] = { SOCK_DGRAM, SOCK_STREAM };

START_TEST(a_taken_port_is_an_error)
{
    union nd_addr same = address(HOME), wildcard = address("0.0.0.0");
    ck_assert_int_eq(nd_listen_open(&same, socket_types[_i]), -EADDRINUSE);
    ck_assert_int_eq(nd_listen_open(&wildcard, socket_types[_i]), -EADDRINUSE);
}
END_TEST

START_TEST(an_address_may_appear_later)
{
    serve("192.0.2.1");
    serve("2001:db8::53");
    add_ipv6_address("[2001:db8::53]:5300");
    expect_served(dial_from(NULL, "2001:db8::53", SOCK_STREAM));
}
END_TEST

START_TEST(tcp_accepts_only_once_it_is_served)
{
    union nd_addr addr = address("127.0.0.2");
    int fd = nd_listen_open(&addr, SOCK_STREAM);
    ck_assert_int_eq(connect(socket(AF_INET, SOCK_STREAM, 0), &addr.sa, sizeof(addr.in)), -1);

    ck_assert_int_eq(nd_listen_add(listener, fd), 0);
    expect_served(dial_from(NULL, "127.0.0.2", SOCK_STREAM));
}
END_TEST

START_TEST(removing_an_address_frees_it_and_keeps_its_connections)
{
    int tcp = dial(SOCK_STREAM), udp = dial(SOCK_DGRAM);
    expect_served(tcp);
    put_datagram(udp, "hold");
    put_datagram(udp, "hold");
    RUN_UNTIL(held_count == 2);

    reply(&held[0], "in time");
    stop_serving(HOME);
    serve(HOME);
    reply(&held[1], "too late");

    expect_datagram(udp, "in time");
    expect_served(tcp);
    ck_assert(is_silent(udp));
    ck_assert_uint_eq(stats.unsent_replies, 1);
}
END_TEST

START_TEST(queued_replies_are_sent_at_the_end)
{
    int tcp = dial(SOCK_STREAM), udp = dial(SOCK_DGRAM);
    put_frames(tcp, "hold", 1);
    put_datagram(udp, "hold");
    RUN_UNTIL(held_count == 2);

    reply(&held[0], "bye");
    reply(&held[1], "bye");
    nd_listen_free(ND_MOVE(listener));
    expect_datagram(udp, "bye");
    expect_frame(tcp, "bye");
    expect_closed(tcp);
}
END_TEST

START_TEST(a_stranger_is_refused_over_udp)
{
    struct nd_key key;
    uint8_t query[ND_QUERY_WRITE_MAX], got[ND_UDP_MAX];
    nd_key_init(&key, (const uint8_t *)"\7example", ND_TYPE_A, ND_CLASS_IN);
    allow("127.0.0.1", "::1");

    int fd = dial_from("127.0.0.9:999", HOME, SOCK_DGRAM);
    put(fd, query, nd_query_write(&key, 0x1234, true, query));
    ssize_t len;
    RUN_UNTIL((len = recv(fd, got, sizeof(got), 0)) > 0);
    ck_assert_uint_eq(nd_get16(got + ND_AT_ID), 0x1234);
    ck_assert_uint_eq(nd_get16(got + ND_AT_FLAGS) & ND_RCODE_MASK, ND_REFUSED);
    ck_assert_uint_eq(nd_get16(got + len - 2), ND_EDE_PROHIBITED);

    /* Two servers must not bounce refusals between them. */
    put(fd, got, len);
    RUN_UNTIL(stats.access_refusals == 2);
    run_for(&loop, 10);
    ck_assert(is_silent(fd));
    ck_assert_uint_eq(query_count, 0);
}
END_TEST

START_TEST(a_stranger_is_closed_over_tcp)
{
    int earlier = dial_from("127.0.0.9:998", HOME, SOCK_STREAM);
    expect_served(earlier);
    allow("::1", "127.0.0.1");

    expect_closed(dial_from("127.0.0.9:999", HOME, SOCK_STREAM));
    put_frames(earlier, "echo", 1);
    expect_closed(earlier);
    expect_served(dial(SOCK_STREAM));
    ck_assert_uint_eq(stats.access_refusals, 2);
}
END_TEST

static const struct {
    const char *source, *asked;
    bool remote;
} origins[] = {
    { "127.0.0.9:999", "127.0.0.1:54", false },
    { "[::1]:999", "[2001:db8::53]:54", false },
    { "[2001:db8::53]:999", "[2001:db8::53]:54", false },
    { "[2001:db8::53]:999", "[2001:db8::53]:55", false },
    { "[fe80::53%lo]:999", "[fe80::53%lo]:54", false },
    { "[2001:db8::1]:999", "[2001:db8::53]:54", true },
    { "[2001:db8::1]:999", "[2001:db8::53]:55", true },
};

START_TEST(a_client_is_remote_unless_it_shares_our_loopback)
{
    add_ipv6_address("2001:db8::1");
    add_ipv6_address("2001:db8::53");
    add_ipv6_address("fe80::53%lo");
    serve("0.0.0.0:54");
    serve("[::]:54");
    serve("[2001:db8::53]:55");

    put_datagram(dial_from(origins[_i].source, origins[_i].asked, SOCK_DGRAM), "hold");
    put_frames(dial_from(origins[_i].source, origins[_i].asked, SOCK_STREAM), "hold", 1);
    RUN_UNTIL(held_count == 2);
    ck_assert_int_eq(held[0].remote, origins[_i].remote);
    ck_assert_int_eq(held[1].remote, origins[_i].remote);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("listen");
    TCase *tcase = listener_case(suite);
    UNIT_ADD_ROWS(tcase, a_taken_port_is_an_error, socket_types);
    tcase_add_test(tcase, an_address_may_appear_later);
    tcase_add_test(tcase, tcp_accepts_only_once_it_is_served);
    tcase_add_test(tcase, removing_an_address_frees_it_and_keeps_its_connections);
    tcase_add_test(tcase, queued_replies_are_sent_at_the_end);
    tcase_add_test(tcase, a_stranger_is_refused_over_udp);
    tcase_add_test(tcase, a_stranger_is_closed_over_tcp);
    UNIT_ADD_ROWS(tcase, a_client_is_remote_unless_it_shares_our_loopback, origins);
    return suite;
}
