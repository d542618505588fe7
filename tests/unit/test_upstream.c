/* Exchanges with mock servers on loopback. Each test plays the server itself, between turns of the
 * loop, and moves the clock instead of waiting. */
#include <dirent.h>
#include <errno.h>
#include <linux/ipv6.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "unit.h"
#include "upstream/upstream.h"
#include "util/macro.h"

enum {
    UDP,
    TCP,
    TRANSPORTS
};

struct server {
    union nd_addr addr;
    bool tcp;
    int fd;
    int peer; /* where queries are read: the last connection accepted, or else fd */
};

/* A query as a server received it. */
struct query {
    int fd;
    union nd_addr from;
    size_t len;
    uint8_t msg[ND_QUERY_WRITE_MAX];
};

static uv_loop_t loop;
static struct nd_upstream *upstream;
static uint64_t skipped_ms;
static int descriptors_at_start;

static struct {
    unsigned count, replies, no_room;
    bool resend;

    /* Of the latest. */
    struct nd_exchange exchange;
    struct nd_result result;
    uint8_t msg[ND_MESSAGE_MAX];
} results;

/* Stands in for libc's, so libuv and c-ares read it too. */
int clock_gettime(clockid_t id, struct timespec *now) /* NOLINT(readability-inconsistent-*) */
{
    int ret = syscall(SYS_clock_gettime, id, now);
    uint64_t ns = now->tv_nsec + skipped_ms * 1000000;
    now->tv_sec += ns / 1000000000;
    now->tv_nsec = ns % 1000000000;
    return ret;
}

static void turn(void)
{
    uv_run(&loop, UV_RUN_NOWAIT);
}

static void pass_ms(unsigned ms)
{
    turn();
    for (; ms >= 100; ms -= 100) {
        skipped_ms += 100;
        turn();
    }
}

static int count_descriptors(void)
{
    DIR *dir = opendir("/proc/self/fd");
    ck_assert_ptr_nonnull(dir);
    int count = 0;
    while (readdir(dir))
        count++;
    closedir(dir);
    return count - descriptors_at_start;
}

static void on_result(ND_UNUSED void *ctx, const struct nd_exchange *exchange,
                      const struct nd_result *result)
{
    results.count++;
    results.no_room += result->error == -ENOBUFS;
    results.exchange = *exchange;
    results.result = *result;
    if (result->error == 0) {
        results.replies++;
        memcpy(results.msg, result->msg, result->len);
    }
    if (results.resend)
        nd_upstream_send(upstream, exchange);
}

static void await_results(unsigned count)
{
    for (int i = 0; i < 2000 && results.count < count; i++) {
        turn();
        if (results.count < count)
            usleep(1000);
    }
    ck_assert_uint_eq(results.count, count);
}

static void await_readable(int fd)
{
    for (int i = 0; i < 2000; i++) {
        turn();
        if (poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 1) > 0)
            return;
    }
    ck_abort_msg("nothing reached the server");
}

static bool is_readable(int fd)
{
    return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0) > 0;
}

static void setup(void)
{
    unit_enter_network();
    setenv("RES_OPTIONS", "use-vc attempts:3 timeout:1", 1);
    ck_assert_int_eq(uv_loop_init(&loop), 0);
    ck_assert_int_eq(nd_upstream_new(&loop, on_result, NULL, &upstream), 0);
    descriptors_at_start = count_descriptors();
}

static void teardown(void)
{
    unsigned count = results.count;
    nd_upstream_free(upstream);
    turn();
    ck_assert_uint_eq(results.count, count);
    ck_assert_int_eq(uv_loop_close(&loop), 0);
}

static struct server no_server(const char *text, bool tcp)
{
    struct server server = { .tcp = tcp, .fd = -1, .peer = -1 };
    ck_assert_int_eq(nd_addr_parse(text, ND_DNS_PORT, &server.addr), 0);
    return server;
}

static struct server start_server(const char *text, bool tcp)
{
    struct server server = no_server(text, tcp);
    server.fd = socket(server.addr.sa.sa_family, tcp ? SOCK_STREAM : SOCK_DGRAM, 0);

    /* A new IPv6 address takes a moment to become usable. */
    for (int i = 0; bind(server.fd, &server.addr.sa, nd_addr_size(&server.addr)) < 0; i++) {
        ck_assert_msg(i < 1000, "cannot bind %s: %s", text, strerror(errno));
        usleep(1000);
    }
    if (tcp) {
        setsockopt(server.fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
        ck_assert_int_eq(listen(server.fd, 64), 0);
    } else {
        server.peer = server.fd;
    }
    return server;
}

static void accept_connection(struct server *server)
{
    await_readable(server->fd);
    server->peer = accept(server->fd, NULL, NULL);
}

static struct nd_exchange exchange_with(const struct server *server, uint32_t serial)
{
    struct nd_exchange exchange = { .server = server->addr, .tcp = server->tcp, .serial = serial };
    nd_key_init(&exchange.key, (const uint8_t *)"\2db\7example", ND_TYPE_A, ND_CLASS_IN);
    return exchange;
}

static void ask(const struct server *server, uint32_t serial)
{
    struct nd_exchange exchange = exchange_with(server, serial);
    nd_upstream_send(upstream, &exchange);
}

static void ask_afresh(const struct server *server, uint32_t serial)
{
    struct nd_exchange exchange = exchange_with(server, serial);
    exchange.renew = true;
    nd_upstream_send(upstream, &exchange);
}

static void read_exactly(int fd, uint8_t *out, size_t len)
{
    while (len > 0) {
        await_readable(fd);
        ssize_t got = read(fd, out, len);
        if (got <= 0)
            ck_abort_msg("the connection ended");
        out += got;
        len -= got;
    }
}

static struct query receive(struct server *server)
{
    if (server->peer < 0)
        accept_connection(server);

    struct query query = { .fd = server->peer };
    socklen_t size = sizeof(query.from);
    if (server->tcp) {
        read_exactly(query.fd, query.msg, 2);
        query.len = nd_get16(query.msg);
        if (query.len > sizeof(query.msg))
            ck_abort_msg("a frame of %zu bytes", query.len);
        read_exactly(query.fd, query.msg, query.len);
    } else {
        await_readable(query.fd);
        query.len = recvfrom(query.fd, query.msg, sizeof(query.msg), 0, &query.from.sa, &size);
    }
    return query;
}

static void write_all(int fd, const uint8_t *bytes, size_t len)
{
    while (len > 0) {
        ssize_t sent = send(fd, bytes, len, MSG_DONTWAIT);
        if (sent < 0) {
            ck_assert_int_eq(errno, EAGAIN);
            turn();
            continue;
        }
        bytes += sent;
        len -= sent;
    }
}

static void send_back(const struct query *query, const uint8_t *msg, size_t len)
{
    if (query->from.sa.sa_family) {
        sendto(query->fd, msg, len, 0, &query->from.sa, nd_addr_size(&query->from));
    } else {
        write_all(query->fd, (uint8_t[]){ len >> 8, len }, 2);
        write_all(query->fd, msg, len);
    }
}

static void answer(struct query query)
{
    nd_put16(query.msg + ND_AT_FLAGS, ND_FLAG_QR);
    send_back(&query, query.msg, query.len);
}

static struct query round_trip(struct server *server)
{
    ask(server, 0);
    struct query query = receive(server);
    unsigned replies = results.replies;
    answer(query);
    await_results(results.count + 1);
    ck_assert_uint_eq(results.replies, replies + 1);
    return query;
}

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
    { "half a question", false, BYTES("\200\0" NO_RECORDS "\2db") },
    { "half a header", false, BYTES("\200\2\0\0") },
};

START_TEST(odd_reply_crosses_or_is_ignored_and_harms_nothing)
{
    size_t row = _i / TRANSPORTS;
    struct server server = start_server("127.0.0.1", _i % TRANSPORTS);

    /* More queries than ports, and the odd reply goes to the last, so it has a neighbour. */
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

START_TEST(scoped_ipv6_server_on_any_port_is_reached)
{
    struct in6_ifreq request = {
        .ifr6_addr = no_server("fe80::1", UDP).addr.in6.sin6_addr,
        .ifr6_prefixlen = 64,
        .ifr6_ifindex = if_nametoindex("lo"),
    };
    ND_AUTO(nd_closep) int fd = socket(AF_INET6, SOCK_DGRAM, 0);
    ck_assert_int_eq(ioctl(fd, SIOCSIFADDR, &request), 0);

    struct server server = start_server("[fe80::1%lo]:5301", _i);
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
    pass_ms(4000);
    answer(query);
    await_results(201);
    ck_assert_uint_ge(results.result.elapsed_us, 4000000);
    ck_assert_uint_lt(results.result.elapsed_us, 5000000);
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

/* Ports */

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

/* TCP */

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

    /* No reply until all is read, so that only room to write can wake the sender. */
    static struct query queries[10000];
    for (int i = 0; i < 10000; i++)
        queries[i] = receive(&server);
    for (int i = 0; i < 10000; i++)
        answer(queries[i]);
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
    ask_afresh(&server, 3);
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

START_TEST(connections_to_one_server_are_bounded)
{
    struct server server = start_server("127.0.0.1", TCP);
    for (int i = 0; i < 50; i++) {
        ask_afresh(&server, i);
        turn();
    }
    ck_assert_int_eq(count_descriptors(), 1 + 8);
    ck_assert_uint_eq(results.count, 0);
}
END_TEST

START_TEST(busy_connection_is_closed_within_30_s)
{
    struct server server = start_server("127.0.0.1", TCP);
    int first = round_trip(&server).fd;
    for (int s = 0; s < 29; s++) {
        ask(&server, s);
        turn();
        if (is_readable(server.fd))
            accept_connection(&server);
        struct query query = receive(&server);
        pass_ms(1000);
        answer(query);
    }
    await_results(30);
    ck_assert_uint_eq(results.replies, 30);
    ck_assert_int_eq(recv(first, (char[1]){ 0 }, 1, MSG_DONTWAIT), 0);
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

    ask(&server, 3); /* its write meets the end before any read does */
    await_results(3);
    ck_assert_uint_eq(results.replies, endings[_i].answered);
    ck_assert_int_eq(results.result.error, endings[_i].want);
    round_trip(&server);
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
    ck_assert_int_eq(count_descriptors(), 0);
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
    ck_assert_int_le(count_descriptors() - SERVERS, 256 + SERVERS);

    pass_ms(ND_UPSTREAM_TIMEOUT_MS + 1000);
    ck_assert_int_eq(count_descriptors(), SERVERS);
}
END_TEST

Suite *unit_suite(void)
{
    TCase *tests = tcase_create("upstream");
    tcase_add_checked_fixture(tests, setup, teardown);
    tcase_set_timeout(tests, 30);

    tcase_add_loop_test(tests, any_query_crosses_unchanged, 0, ND_LEN(questions) * TRANSPORTS);
    tcase_add_loop_test(tests, odd_reply_crosses_or_is_ignored_and_harms_nothing, 0,
                        ND_LEN(replies) * TRANSPORTS);
    tcase_add_test(tests, reply_with_wrong_id_or_source_is_ignored);
    tcase_add_loop_test(tests, large_reply_arrives_whole_or_with_tc, 0, ND_LEN(sizes));
    tcase_add_loop_test(tests, scoped_ipv6_server_on_any_port_is_reached, 0, TRANSPORTS);

    tcase_add_loop_test(tests, slow_reply_is_heard_from_a_fast_server, 0, TRANSPORTS);
    tcase_add_loop_test(tests, silence_gives_no_result_and_no_retry, 0, TRANSPORTS);

    tcase_add_test(tests, light_traffic_varies_ports_and_ids);
    tcase_add_test(tests, one_burst_uses_sixteen_ports);
    tcase_add_test(tests, ports_are_renewed_by_age);
    tcase_add_test(tests, ports_are_renewed_by_count);

    tcase_add_test(tests, replies_come_in_any_order_and_any_pieces);
    tcase_add_test(tests, queries_wait_for_a_slow_reader);
    tcase_add_test(tests, renew_takes_a_new_connection_and_drains_the_old);
    tcase_add_test(tests, connections_to_one_server_are_bounded);
    tcase_add_test(tests, busy_connection_is_closed_within_30_s);
    tcase_add_loop_test(tests, end_of_a_connection_fails_what_is_pending, 0, ND_LEN(endings));

    tcase_add_loop_test(tests, refusal_is_reported_at_once, 0, TRANSPORTS);
    tcase_add_loop_test(tests, resending_to_no_route_does_not_starve_the_loop, 0, TRANSPORTS);
    tcase_add_loop_test(tests, lack_of_descriptors_is_not_blamed_on_the_server, 0, TRANSPORTS);
    tcase_add_test(tests, dead_servers_leave_room_for_a_live_one);
    tcase_add_test(tests, hundreds_of_servers_share_the_descriptors);

    Suite *suite = suite_create("upstream");
    suite_add_tcase(suite, tests);
    return suite;
}
