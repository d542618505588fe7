/* Tests upstream connections over TCP: how they are shared, replaced and closed. */
#include <string.h>

#include "upstream_rig.h"

static void ask_on(const struct server *server, uint8_t connection, uint32_t zone_id)
{
    struct nd_exchange exchange = exchange_with(server, connection);
    exchange.connection = connection;
    exchange.zone_id = zone_id;
    nd_upstream_send(upstream, &exchange);
}

static bool is_closed(int fd)
{
    return recv(fd, (char[1]){ 0 }, 1, MSG_DONTWAIT | MSG_PEEK) == 0;
}

START_TEST(replies_come_in_any_order_and_any_pieces)
{
    struct server server = start_server("127.0.0.1", TCP);
    struct query queries[3];
    for (int i = 0; i < 3; i++) {
        ask(&server, i);
        queries[i] = receive(&server);
    }

    send_back(&queries[0], queries[0].msg, 0);
    for (int i = 2; i >= 0; i--) {
        uint8_t frame[2 + ND_QUERY_WRITE_MAX];
        memcpy(nd_put16(frame, queries[i].len), queries[i].msg, queries[i].len);
        nd_put16(frame + 2 + ND_AT_FLAGS, ND_FLAG_QR);
        for (size_t at = 0; at < 2 + queries[i].len; at++) {
            turn();
            write_all(server.peer, frame + at, 1);
        }
        await_results(3 - i);
        ck_assert_uint_eq(results.exchange.serial, i);
        ck_assert_mem_eq(results.msg, frame + 2, queries[i].len);
    }
    ck_assert(!is_readable(server.fd));
}
END_TEST

START_TEST(queries_wait_for_a_slow_reader)
{
    FILE *limits = fopen("/proc/sys/net/ipv4/tcp_wmem", "we");
    ck_assert_ptr_nonnull(limits);
    fputs("4096 4096 4096", limits);
    ck_assert_int_eq(fclose(limits), 0);

    struct server server = start_server("127.0.0.1", TCP);
    for (int i = 0; i < 10000; i++)
        ask(&server, i);
    pass_ms(200);

    /* The server replies only after it has read everything, so that only room to write can wake the
     * sender. */
    static struct query queries[10000];
    for (int i = 0; i < 10000; i++)
        queries[i] = receive(&server);

    static bool id_is_taken[UINT16_MAX + 1];
    for (int i = 0; i < 10000; i++) {
        if (id_is_taken[nd_get16(queries[i].msg)])
            ck_abort_msg("two outstanding queries have the same ID");
        id_is_taken[nd_get16(queries[i].msg)] = true;
        answer(queries[i]);
    }
    await_results(10000);
    ck_assert_uint_eq(results.replies, 10000);
}
END_TEST

START_TEST(renew_takes_a_new_connection_and_drains_the_old)
{
    struct server server = start_server("127.0.0.1", TCP);
    ask(&server, 1);
    struct query old = receive(&server);

    ask_afresh(&server, 2);
    ask(&server, 3);
    accept_connection(&server);
    answer(receive(&server));
    answer(receive(&server));
    await_results(2);
    ck_assert(!is_readable(server.fd));

    answer(old);
    await_results(3);
    ck_assert_uint_eq(results.replies, 3);
    await_readable(old.fd);
    ck_assert_int_eq(read(old.fd, old.msg, 1), 0);
}
END_TEST

START_TEST(oldest_replaced_connection_is_closed_with_a_result)
{
    struct server server = start_server("127.0.0.1", TCP);
    round_trip(&server);
    ask(&server, 0);
    for (unsigned i = 1; i < 50; i++) {
        ask_afresh(&server, i);
        turn();
        ck_assert_int_le(count_sockets(), 2 + 4);
        ck_assert_uint_eq(results.count, i < 4 ? 1 : i - 2);
        if (i >= 4) {
            ck_assert_uint_eq(results.exchange.serial, i - 4);
            ck_assert_int_eq(results.result.error, i == 4 ? -EAGAIN : -ENOBUFS);
        }
    }
}
END_TEST

START_TEST(zones_share_the_connection_that_an_exchange_names)
{
    struct server server = start_server("127.0.0.1", TCP);
    int peers[ND_CONNECTIONS_MAX];
    for (uint32_t zone_id = 1; zone_id <= 2; zone_id++) {
        for (int i = 0; i < ND_CONNECTIONS_MAX; i++) {
            ask_on(&server, i, zone_id);
            server.peer = zone_id == 1 ? -1 : peers[i];
            answer(receive(&server));
            peers[i] = server.peer;
            await_results(results.count + 1);
            ck_assert_uint_eq(results.exchange.connection, i);
        }
    }
    ck_assert_uint_eq(results.replies, results.count);
    ck_assert(!is_readable(server.fd));

    pass_ms(3000);
    for (int i = 0; i < ND_CONNECTIONS_MAX; i++)
        ck_assert_int_eq(is_closed(peers[i]), i > 0);
    pass_ms(8000);
    ck_assert(is_closed(peers[0]));
}
END_TEST

START_TEST(old_connection_is_replaced_only_when_it_owes_nothing)
{
    struct server server = start_server("127.0.0.1", TCP);
    ask(&server, 0);
    struct query owed = receive(&server);
    for (int s = 0; s < 30; s++) {
        pass_ms(1000);
        ask(&server, 0);
        struct query next = receive(&server);
        answer(owed);
        owed = next;
    }
    ck_assert(!is_readable(server.fd));

    answer(owed);
    await_results(31);
    ck_assert_uint_eq(results.replies, 31);
    server.peer = -1;
    round_trip(&server);
    ck_assert(is_closed(owed.fd));
}
END_TEST

static const struct {
    bool answered, reset;
    int want;
} endings[] = {
    { false, false, -ECONNRESET },
    { false, true, -ECONNRESET },
    { true, false, -EAGAIN },
    { true, true, -EAGAIN },
};

START_TEST(end_of_a_connection_fails_what_is_pending)
{
    struct server server = start_server("127.0.0.1", TCP);
    ask(&server, 1);
    ask(&server, 2);
    struct query first = receive(&server);
    receive(&server);

    if (endings[_i].answered)
        answer(first);
    struct linger linger = { .l_onoff = endings[_i].reset };
    setsockopt(server.peer, SOL_SOCKET, SO_LINGER, &linger, sizeof(linger));
    close(server.peer);
    server.peer = -1;

    ask(&server, 3); /* this write finds the connection closed before any read does */
    await_results(3);
    ck_assert_uint_eq(results.replies, endings[_i].answered);
    ck_assert_int_eq(results.result.error, endings[_i].want);
    round_trip(&server);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("upstream_tcp");
    TCase *tcase = upstream_case(suite);
    tcase_add_test(tcase, replies_come_in_any_order_and_any_pieces);
    tcase_add_test(tcase, queries_wait_for_a_slow_reader);
    tcase_add_test(tcase, renew_takes_a_new_connection_and_drains_the_old);
    tcase_add_test(tcase, oldest_replaced_connection_is_closed_with_a_result);
    tcase_add_test(tcase, zones_share_the_connection_that_an_exchange_names);
    tcase_add_test(tcase, old_connection_is_replaced_only_when_it_owes_nothing);
    UNIT_ADD_ROWS(tcase, end_of_a_connection_fails_what_is_pending, endings);
    return suite;
}
