/* Tests that a zone keeps its share of sockets and memory, whatever other zones and servers do. */
#include "upstream_rig.h"

enum {
    LIVE_ZONE = 100000,
    MIB = 1 << 20,
};

static void ask_for_zone(const struct server *server, uint32_t zone_id, bool renew)
{
    struct nd_exchange exchange = exchange_with(server, 0);
    exchange.zone_id = zone_id;
    exchange.renew = renew;
    nd_upstream_send(upstream, &exchange);
}

static void drain(const struct server *server)
{
    while (recv(server->fd, (char[1]){ 0 }, 1, MSG_DONTWAIT) >= 0)
        continue;
}

/* Probes a fifth of the servers, two to a zone. They are addresses of one socket on port 1000. */
static void probe_silent_servers(unsigned count, unsigned step)
{
    struct server silent = no_server("127.0.0.1:1000", UDP);
    for (unsigned n = step % 5; n < count; n += 5) {
        silent.addr.in.sin_addr.s_addr = htonl(INADDR_LOOPBACK + n);
        ask_for_zone(&silent, n / 2, true);
    }
}

static const struct {
    unsigned servers;
    int sockets_at_most;
    size_t mib_at_most, mib_at_end;
} outages[] = {
    { 100, 300, 28, 16 },
    { 1000, 512, 56, 18 },
};

/* Each silent server is probed twice a second. The live one takes 1.5 s over every tenth query. */
START_TEST(silent_zones_do_not_harm_a_live_one)
{
    start_server("0.0.0.0:1000", UDP);
    struct server live = start_server("127.0.0.1", UDP);
    size_t bytes_before = unit_measure_heap().used_bytes, most_bytes = 0;
    int most_sockets = 0;
    struct query slow;

    for (unsigned step = 0; step < 160; step++) {
        ask_for_zone(&live, LIVE_ZONE, false);
        probe_silent_servers(outages[_i].servers, step);
        if (step % 20 == 0)
            slow = receive(&live);
        else
            answer(receive(&live));
        if (step % 20 == 15)
            answer(slow);
        pass_ms(100);
        most_bytes = ND_MAX(most_bytes, unit_measure_heap().used_bytes - bytes_before);
        most_sockets = ND_MAX(most_sockets, count_sockets() - 2);
    }
    ck_assert_uint_eq(results.replies, 160);
    ck_assert_uint_eq(results.count, 160);
    ck_assert_int_le(most_sockets, outages[_i].sockets_at_most);
    ck_assert_int_le(count_sockets() - 2, 128 + 16);
    ck_assert_uint_le(most_bytes, outages[_i].mib_at_most * MIB);
    ck_assert_uint_le(unit_measure_heap().used_bytes - bytes_before, outages[_i].mib_at_end * MIB);
}
END_TEST

START_TEST(dead_server_holds_few_sockets_and_is_heard_when_it_returns_slow)
{
    struct server server = start_server("127.0.0.1", UDP);
    for (int i = 0; i < 24; i++) {
        ask_afresh(&server, 0);
        receive(&server);
        pass_ms(500);
    }

    /* Each reply takes 2.5 s, and a socket has about one chance in four of staying open that
     * long. */
    struct query queries[200];
    for (size_t i = 0; i < ND_LEN(queries) && results.replies == 0; i++) {
        ck_assert_int_le(count_sockets(), 1 + 4);
        ask_afresh(&server, 0);
        queries[i] = receive(&server);
        if (i >= 5)
            answer(queries[i - 5]);
        pass_ms(500);
    }
    ck_assert_uint_gt(results.replies, 0);
}
END_TEST

static const struct {
    unsigned zones, per_step;
} floods[] = { { 1, 50 }, { 1, 500 }, { 16, 20 } };

/* The server answers one name of each flooded zone in every step of 100 ms, and none of the rest.
 * Another zone of the same server has a single query, whose reply takes 7 s. */
START_TEST(flood_of_unanswered_names_starves_nobody)
{
    struct server server = start_server("127.0.0.1", UDP);
    struct query slow;

    for (unsigned step = 0; step < 90; step++) {
        if (step == 15) {
            ask_for_zone(&server, LIVE_ZONE, false);
            slow = receive(&server);
        }
        for (unsigned zone = 0; zone < floods[_i].zones; zone++) {
            for (unsigned i = 0; i < floods[_i].per_step; i++)
                ask_for_zone(&server, zone, i % 2);
            turn();
            drain(&server);
            ask_for_zone(&server, zone, false);
            answer(receive(&server));
        }
        if (step == 85)
            answer(slow);
        pass_ms(100);
        ck_assert_int_le(count_sockets(), 1 + 80 * floods[_i].zones + 1);
    }
    ck_assert_uint_eq(results.no_room, 0);
    ck_assert_uint_eq(results.replies, 90 * floods[_i].zones + 1);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("upstream_shares");
    TCase *tcase = upstream_case(suite);
    UNIT_ADD_ROWS(tcase, silent_zones_do_not_harm_a_live_one, outages);
    tcase_add_test(tcase, dead_server_holds_few_sockets_and_is_heard_when_it_returns_slow);
    UNIT_ADD_ROWS(tcase, flood_of_unanswered_names_starves_nobody, floods);
    return suite;
}
