/* Tests what must hold for an upstream exchange over both UDP and TCP. */
#include <netinet/in.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include <linux/ipv6.h>

#include "upstream/question.h"
#include "upstream_rig.h"

/* Messages */

#define TIMES_15(s) s s s s s s s s s s s s s s s
#define LONGEST_NAME(c)                                                                       \
    "\77" TIMES_15(c c c c) c c c "\77" TIMES_15(c c c c) c c c "\77" TIMES_15(c c c c) c c c \
        "\75" TIMES_15(c c c c) c

static const struct {
    const char *label, *name;
    uint16_t type, class;
    uint8_t bits;
    bool plain;
} questions[] = {
    { "host", "\2db\7example", ND_TYPE_A, ND_CLASS_IN, 0, false },
    { "without EDNS", "\2db\7example", ND_TYPE_A, ND_CLASS_IN, 0, true },
    { "DO and CD", "\2db\7example", ND_TYPE_A, ND_CLASS_IN, ND_KEY_BITS, false },
    { "root", "", ND_TYPE_NS, ND_CLASS_IN, 0, false },
    { "space and UTF-8", "\7caf\303\251 1\4_ipp\7example", ND_TYPE_TXT, ND_CLASS_IN, 0, false },
    { "dot in a label", "\3a.b\7example", ND_TYPE_A, ND_CLASS_IN, 0, false },
    { "onion", "\1a\5onion", ND_TYPE_A, ND_CLASS_IN, 0, false },
    { "longest name", LONGEST_NAME("a"), ND_TYPE_A, ND_CLASS_IN, 0, false },
    { "longest binary name", LONGEST_NAME("\377"), ND_TYPE_A, ND_CLASS_IN, 0, false },
    { "unknown class", "\7example", ND_TYPE_A, 4242, 0, false },
    { "class CH", "\7example", ND_TYPE_A, ND_CLASS_CH, 0, false },
    { "class HS", "\7example", ND_TYPE_A, 4, 0, false },
    { "class NONE", "\7example", ND_TYPE_A, 254, 0, false },
    { "class ANY", "\7example", ND_TYPE_A, 255, 0, false },
    { "longest name of dots", LONGEST_NAME("."), ND_TYPE_A, ND_CLASS_IN, 0, false },
    { "type 0", "\7example", 0, ND_CLASS_IN, 0, false },
    { "type OPT", "\7example", ND_TYPE_OPT, ND_CLASS_IN, 0, false },
    { "last type", "\7example", 65535, ND_CLASS_IN, 0, false },
};

START_TEST(any_query_crosses_unchanged)
{
    size_t row = _i / TRANSPORTS;
    struct server server = start_server("127.0.0.1", _i % TRANSPORTS);
    struct nd_exchange exchange = exchange_with(&server, 7);
    nd_key_init(&exchange.key, (const uint8_t *)questions[row].name, questions[row].type,
                questions[row].class);
    exchange.key.bits = questions[row].bits;
    exchange.plain = questions[row].plain;
    nd_upstream_send(upstream, &exchange);

    struct query query = receive(&server);
    uint8_t want[ND_QUERY_WRITE_MAX];
    size_t len = nd_query_write(&exchange.key, nd_get16(query.msg), !exchange.plain, want);
    ck_assert_msg(query.len == len && !memcmp(query.msg, want, len), "%s", questions[row].label);

    answer(query);
    await_results(1);
    ck_assert_int_eq(results.result.error, 0);
    ck_assert_uint_eq(results.exchange.serial, 7);
}
END_TEST

static const struct {
    const char *label, *name;
    uint16_t class;
    bool real;
} shown[] = {
    { "host", "\4db-1\7example", ND_CLASS_IN, true },
    { "service", "\4_ipp\4_tcp\7example", ND_CLASS_IN, true },
    { "wildcard and slash", "\1*\0040/25\7example", ND_CLASS_IN, true },
    { "class CH", "\7version\4bind", ND_CLASS_CH, true },
    { "space", "\3a b\7example", ND_CLASS_IN, false },
    { "unknown class", "\7example", 4242, false },
};

START_TEST(ares_gets_the_real_question_unless_it_would_refuse)
{
    struct nd_key key;
    nd_key_init(&key, (const uint8_t *)shown[_i].name, ND_TYPE_TXT, shown[_i].class);
    uint8_t msg[ND_QUERY_WRITE_MAX];
    size_t len = nd_question_write(&key, 1, 0, &(struct nd_secret){ 0 }, msg);
    ck_assert_msg(nd_key_matches(&key, msg, len) == shown[_i].real, "%s", shown[_i].label);
}
END_TEST

/* c-ares accepts only some bytes in a name, so it is given a stand-in for a name with other
 * bytes. */
START_TEST(reply_is_matched_by_its_question_whatever_bytes_the_name_has)
{
    struct server server = start_server("127.0.0.1", UDP);
    for (unsigned byte = 0; byte <= UINT8_MAX; byte++) {
        struct nd_exchange exchange = exchange_with(&server, 0);
        exchange.key.question[1] = nd_lower(byte);
        nd_upstream_send(upstream, &exchange);

        struct query query = receive(&server), other_name = query, other_type = query;
        other_name.msg[ND_HEADER_SIZE + 1] ^= 1;
        other_type.msg[ND_HEADER_SIZE + exchange.key.len - 3] ^= 2;
        query.msg[ND_HEADER_SIZE + 2] = 'B';
        answer(other_name);
        answer(other_type);
        answer(query);
        await_results(byte + 1);
        ck_assert_uint_eq(results.replies, byte + 1);
        ck_assert_mem_eq(results.msg + ND_HEADER_SIZE, query.msg + ND_HEADER_SIZE,
                         exchange.key.len);
    }
}
END_TEST

/* Replies from the flags onwards, to the question of exchange_with. */
#define BYTES(s) s, sizeof(s) - 1
#define QUESTION "\2db\7example\0\0\1\0\1"
#define NO_RECORDS "\0\1\0\0\0\0\0\0"
#define NOTHING "\0\0\0\0\0\0\0\0"
#define ONE_RECORD(type) "\0\1\0\1\0\0\0\0" QUESTION "\300\14" type "\0\1\0\0\0\74"

static const struct {
    const char *label;
    bool accepted;
    const char *bytes;
    size_t len;
} replies[] = {
    { "other letter case", true, BYTES("\200\0" NO_RECORDS "\2Db\7EXAMPLE\0\0\1\0\1") },
    { "CAA without a value", true, BYTES("\200\0" ONE_RECORD("\1\1") "\0\7\0\5issue") },
    { "binary HINFO", true, BYTES("\200\0" ONE_RECORD("\0\15") "\0\4\1\377\1\376") },
    { "TXT without data", true, BYTES("\200\0" ONE_RECORD("\0\20") "\0\0") },
    { "TC inside a record", true, BYTES("\202\0" ONE_RECORD("\0\1") "\0\4\300") },
    { "Z bit and unknown rcode", true, BYTES("\200\114" NO_RECORDS QUESTION) },
    { "FORMERR without OPT", true, BYTES("\200\1" NO_RECORDS QUESTION) },
    { "SERVFAIL", true, BYTES("\200\2" NO_RECORDS QUESTION) },
    { "REFUSED without question", true, BYTES("\200\5" NOTHING) },
    { "FORMERR cut after the header", true, BYTES("\200\1" NO_RECORDS) },
    { "TC without question", true, BYTES("\202\0" NOTHING) },

    { "NOERROR without question", false, BYTES("\200\0" NOTHING) },
    { "NXDOMAIN without question", false, BYTES("\200\3" NOTHING) },
    { "a query", false, BYTES("\0\0" NO_RECORDS QUESTION) },
    { "other name", false, BYTES("\200\0" NO_RECORDS "\2dc\7example\0\0\1\0\1") },
    { "error for another name", false, BYTES("\200\2" NO_RECORDS "\2dc\7example\0\0\1\0\1") },
    { "other type", false, BYTES("\200\0" NO_RECORDS "\2db\7example\0\0\2\0\1") },
    { "other class", false, BYTES("\200\0" NO_RECORDS "\2db\7example\0\0\1\20\1") },
    { "name that c-ares refuses", false, BYTES("\200\0" NO_RECORDS "\2d \7example\0\0\1\0\1") },
    { "two questions", false, BYTES("\200\0\0\2\0\0\0\0\0\0" QUESTION QUESTION) },
    { "half a question", false, BYTES("\200\0" NO_RECORDS "\2db") },
    { "half a header", false, BYTES("\200\2\0\0") },
};

START_TEST(odd_reply_crosses_or_is_ignored_and_harms_nothing)
{
    size_t row = _i / TRANSPORTS;
    struct server server = start_server("127.0.0.1", _i % TRANSPORTS);

    /* There are more queries than ports, so the last query, which gets the odd reply, shares its
     * port. */
    struct query queries[20];
    for (size_t i = 0; i < ND_LEN(queries); i++) {
        ask(&server, i);
        queries[i] = receive(&server);
    }
    const struct query *last = &queries[ND_LEN(queries) - 1];

    uint8_t msg[128] = { last->msg[0], last->msg[1] };
    size_t len = 2 + replies[row].len;
    memcpy(msg + 2, replies[row].bytes, replies[row].len);
    send_back(last, msg, len);
    pass_ms(200);
    ck_assert_msg(results.count == replies[row].accepted, "%s", replies[row].label);
    if (replies[row].accepted) {
        ck_assert_uint_eq(results.result.len, len);
        ck_assert_mem_eq(results.msg, msg, len);
    }

    for (size_t i = 0; i < ND_LEN(queries); i++)
        answer(queries[i]);
    pass_ms(200);
    ck_assert_uint_eq(results.count, ND_LEN(queries));
    ck_assert_uint_eq(results.replies, ND_LEN(queries));
    ck_assert_msg(!is_readable(server.peer), "%s: asked again", replies[row].label);
}
END_TEST

START_TEST(reply_with_wrong_id_or_source_is_ignored)
{
    struct server server = start_server("127.0.0.1", UDP);
    ask(&server, 0);
    struct query query = receive(&server), wrong_id = query, wrong_port = query, wrong_host = query;

    wrong_id.msg[0] ^= 0x80;
    wrong_port.fd = start_server("127.0.0.1:54", UDP).fd;
    wrong_host.fd = start_server("127.0.0.2", UDP).fd;
    answer(wrong_id);
    send_back(&query,
              (uint8_t[ND_HEADER_SIZE]){ wrong_id.msg[0], wrong_id.msg[1], 0x80, ND_FORMERR },
              ND_HEADER_SIZE);
    answer(wrong_port);
    answer(wrong_host);
    send_back(&query, query.msg, 0);
    pass_ms(200);
    ck_assert_uint_eq(results.count, 0);

    answer(query);
    await_results(1);
    ck_assert_int_eq(results.result.error, 0);
}
END_TEST

static const struct {
    bool tcp;
    size_t sent, kept;
} sizes[] = {
    { UDP, 1233, 1233 }, { UDP, 4096, 4096 }, { UDP, 4097, 4096 }, { TCP, 65535, 65535 }
};

START_TEST(large_reply_arrives_whole_or_with_tc)
{
    struct server server = start_server("127.0.0.1", sizes[_i].tcp);
    ask(&server, 0);
    struct query query = receive(&server);

    static uint8_t msg[ND_MESSAGE_MAX];
    for (size_t i = 0; i < sizeof(msg); i++)
        msg[i] = i < query.len ? query.msg[i] : i % 251;
    nd_put16(msg + ND_AT_FLAGS, ND_FLAG_QR);
    send_back(&query, msg, sizes[_i].sent);
    await_results(1);

    if (sizes[_i].kept < sizes[_i].sent)
        nd_put16(msg + ND_AT_FLAGS, ND_FLAG_QR | ND_FLAG_TC);
    ck_assert_uint_eq(results.result.len, sizes[_i].kept);
    ck_assert_int_eq(memcmp(results.msg, msg, sizes[_i].kept), 0);
}
END_TEST

/* c-ares 1.34 drops both kinds of address when it reads them from text. */
static const struct {
    const char *host, *server;
} local_addresses[] = { { "fe80::1", "[fe80::1%lo]:5301" }, { "fec0::1", "[fec0::1]:5301" } };

START_TEST(link_or_site_local_server_on_any_port_is_reached)
{
    size_t row = _i / TRANSPORTS;
    struct in6_ifreq request = {
        .ifr6_addr = no_server(local_addresses[row].host, UDP).addr.in6.sin6_addr,
        .ifr6_prefixlen = 64,
        .ifr6_ifindex = if_nametoindex("lo"),
    };
    ND_AUTO(nd_closep) int fd = socket(AF_INET6, SOCK_DGRAM, 0);
    ck_assert_int_eq(ioctl(fd, SIOCSIFADDR, &request), 0);

    struct server server = start_server(local_addresses[row].server, _i % TRANSPORTS);
    round_trip(&server);
    ck_assert(nd_addr_equal(&results.exchange.server, &server.addr));
}
END_TEST

/* Time */

START_TEST(slow_reply_is_heard_from_a_fast_server)
{
    struct server server = start_server("127.0.0.1", _i);
    for (int i = 0; i < 200; i++)
        round_trip(&server);

    ask(&server, 0);
    struct query query = receive(&server);
    pass_ms(9900);
    answer(query);
    await_results(201);
    ck_assert_uint_eq(results.result.elapsed_us, 9900000);
}
END_TEST

START_TEST(silence_gives_no_result_and_no_retry)
{
    struct server server = start_server("127.0.0.1", _i);
    ask(&server, 0);
    struct query query = receive(&server);
    pass_ms(ND_UPSTREAM_TIMEOUT_MS + 1000);
    ck_assert_int_le(recv(server.peer, (char[1]){ 0 }, 1, MSG_DONTWAIT), 0);

    if (!server.tcp)
        answer(query);
    pass_ms(10000);
    ck_assert_uint_eq(results.count, 0);
    ck_assert_msg(!uv_loop_alive(&loop), "a socket or the timer is left");

    if (server.tcp)
        server.peer = -1;
    round_trip(&server);
}
END_TEST

/* c-ares 1.34.6 and later give up a socket after a timeout, while its other queries still wait. */
START_TEST(socket_with_a_timeout_drains_and_takes_no_more)
{
    struct server server = start_server("127.0.0.1", _i);
    static bool has_timed_out[UINT16_MAX + 1];
    struct query late[32];

    for (size_t round = 0; round < 2; round++) {
        for (size_t i = 0; i < ND_LEN(late); i++) {
            ask(&server, i);
            late[i] = receive(&server);
            has_timed_out[nd_addr_port(&late[i].from)] |= round == 0;
        }
        pass_ms(round == 0 ? 1500 : ND_UPSTREAM_TIMEOUT_MS - 800);
    }

    server.peer = server.tcp ? -1 : server.fd;
    unsigned reused = 0;
    for (int i = 0; i < 16; i++) {
        struct query query = round_trip(&server);
        reused += !server.tcp && has_timed_out[nd_addr_port(&query.from)];
    }
    ck_assert_uint_le(reused, 4); /* the kernel may hand out an old port again */

    for (size_t i = 0; i < ND_LEN(late); i++)
        answer(late[i]);
    await_results(16 + ND_LEN(late));
    pass_ms(15000);
    ck_assert_msg(!uv_loop_alive(&loop), "a socket or the timer is left");
}
END_TEST

/* Failures and bounds */

START_TEST(refusal_is_reported_at_once)
{
    struct server server = no_server("127.0.0.1", _i);
    for (int i = 0; i < 100; i++)
        ask(&server, i);
    ck_assert_uint_eq(results.count, 0);
    await_results(100);
    ck_assert_int_eq(results.result.error, -ECONNREFUSED);

    server = start_server("127.0.0.1", _i);
    round_trip(&server);
}
END_TEST

START_TEST(resending_to_no_route_does_not_starve_the_loop)
{
    struct server server = no_server("192.0.2.1", _i);
    results.resend = true;
    ask(&server, 0);
    for (unsigned i = 1; i <= 100; i++) {
        turn();
        ck_assert_uint_eq(results.count, i);
        ck_assert_int_eq(results.result.error, -ENETUNREACH);
    }
    ck_assert_int_eq(count_sockets(), 0);
}
END_TEST

START_TEST(lack_of_descriptors_is_not_blamed_on_the_server)
{
    struct server server = start_server("127.0.0.1", _i);
    struct rlimit usual;
    getrlimit(RLIMIT_NOFILE, &usual);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ server.fd + 1, usual.rlim_max });
    ask(&server, 0);
    turn();
    setrlimit(RLIMIT_NOFILE, &usual);

    ck_assert_uint_eq(results.no_room, 1);
    round_trip(&server);
}
END_TEST

static struct server start_nth_server(unsigned n)
{
    char text[32];
    snprintf(text, sizeof(text), "127.0.0.1:%u", 1000 + n);
    return start_server(text, UDP);
}

START_TEST(dead_servers_leave_room_for_a_live_one)
{
    for (int n = 0; n < 8; n++) {
        struct server dead = start_nth_server(n);
        for (int i = 0; i < 20000; i++)
            ask(&dead, i);
        turn();
    }
    ck_assert_uint_le(8 * 20000 - results.no_room, 65536);

    struct server live = start_server("127.0.0.1", UDP);
    results.count = 0;
    for (int i = 0; i < 100; i++)
        ask(&live, i);
    turn();
    ck_assert_uint_eq(results.count, 0);
    answer(receive(&live));
    await_results(1);
}
END_TEST

START_TEST(hundreds_of_servers_share_the_descriptors)
{
    enum {
        SERVERS = 300
    };
    for (int n = 0; n < SERVERS; n++) {
        struct server dead = start_nth_server(n);
        for (int i = 0; i < 20; i++)
            ask(&dead, i);
        turn();
    }
    ck_assert_uint_eq(results.count, 0);
    ck_assert_int_le(count_sockets() - SERVERS, 512);

    pass_ms(ND_UPSTREAM_TIMEOUT_MS + 1000);
    ck_assert_int_eq(count_sockets(), SERVERS);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("upstream");
    TCase *tcase = upstream_case(suite);
    tcase_add_loop_test(tcase, any_query_crosses_unchanged, 0, ND_LEN(questions) * TRANSPORTS);
    tcase_add_loop_test(tcase, odd_reply_crosses_or_is_ignored_and_harms_nothing, 0,
                        ND_LEN(replies) * TRANSPORTS);
    UNIT_ADD_ROWS(tcase, ares_gets_the_real_question_unless_it_would_refuse, shown);
    tcase_add_test(tcase, reply_is_matched_by_its_question_whatever_bytes_the_name_has);
    tcase_add_test(tcase, reply_with_wrong_id_or_source_is_ignored);
    UNIT_ADD_ROWS(tcase, large_reply_arrives_whole_or_with_tc, sizes);
    tcase_add_loop_test(tcase, link_or_site_local_server_on_any_port_is_reached, 0,
                        ND_LEN(local_addresses) * TRANSPORTS);
    tcase_add_loop_test(tcase, slow_reply_is_heard_from_a_fast_server, 0, TRANSPORTS);
    tcase_add_loop_test(tcase, silence_gives_no_result_and_no_retry, 0, TRANSPORTS);
    tcase_add_loop_test(tcase, socket_with_a_timeout_drains_and_takes_no_more, 0, TRANSPORTS);
    tcase_add_loop_test(tcase, refusal_is_reported_at_once, 0, TRANSPORTS);
    tcase_add_loop_test(tcase, resending_to_no_route_does_not_starve_the_loop, 0, TRANSPORTS);
    tcase_add_loop_test(tcase, lack_of_descriptors_is_not_blamed_on_the_server, 0, TRANSPORTS);
    tcase_add_test(tcase, dead_servers_leave_room_for_a_live_one);
    tcase_add_test(tcase, hundreds_of_servers_share_the_descriptors);
    return suite;
}
