/* The listener, driven through real sockets in a private network. */
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include <linux/ipv6.h>

#include "listen/internal.h"
#include "loop.h"
#include "unit.h"
#include "util/clock.h"
#include "wire/frame.h"
#include "wire/query.h"

#define HOME "127.0.0.1"

/* The first byte of a message tells the stand-in resolver what to do. Any other is echoed. */
enum {
    HOLD = 'h',
    IGNORE = 'i',
    LARGE = 'l',  /* reply with the largest message */
    LENGTH = 'n', /* reply with the query's length */
};

static uv_loop_t loop;
static struct nd_stats stats;
static struct nd_listen *listener;
static struct nd_client held[2 * ND_TCP_MAX_IN_FLIGHT];
static size_t held_count, query_count;
static uint8_t large[ND_MESSAGE_MAX];

static bool on_query(ND_UNUSED void *ctx, const struct nd_client *client, const uint8_t *msg,
                     size_t len)
{
    uint8_t length[2];
    query_count++;

    switch (len > 0 ? msg[0] : IGNORE) {
    case IGNORE:
        return false;
    case HOLD:
        held[held_count++] = *client;
        return true;
    case LARGE:
        nd_listen_reply(listener, client, large, sizeof(large));
        return true;
    case LENGTH:
        nd_put16(length, len);
        nd_listen_reply(listener, client, length, sizeof(length));
        return true;
    default:
        nd_listen_reply(listener, client, msg, len);
        return true;
    }
}

static void reply(const struct nd_client *client, const char *text)
{
    nd_listen_reply(listener, client, (const uint8_t *)text, strlen(text));
}

static union nd_addr address(const char *text)
{
    union nd_addr addr;
    ck_assert_int_eq(nd_addr_parse(text, ND_DNS_PORT, &addr), 0);
    return addr;
}

static void allow(const char *first, const char *second)
{
    static struct nd_cidr ranges[2];
    ck_assert_int_eq(nd_cidr_parse(first, &ranges[0]), 0);
    ck_assert_int_eq(nd_cidr_parse(second, &ranges[1]), 0);
    nd_listen_allow(listener, ranges, ND_LEN(ranges));
}

static void serve(const char *text)
{
    union nd_addr addr = address(text);
    ck_assert_int_eq(nd_listen_add(listener, nd_listen_open(&addr, SOCK_DGRAM)), 0);
    ck_assert_int_eq(nd_listen_add(listener, nd_listen_open(&addr, SOCK_STREAM)), 0);
}

static void stop_serving(const char *text)
{
    union nd_addr addr = address(text);
    nd_listen_remove(listener, &addr);
}

static void add_ipv6_address(const char *text)
{
    struct in6_ifreq request = {
        .ifr6_addr = address(text).in6.sin6_addr,
        .ifr6_prefixlen = 64,
        .ifr6_ifindex = if_nametoindex("lo"),
    };
    ND_AUTO(nd_closep) int fd = socket(AF_INET6, SOCK_DGRAM, 0);
    ck_assert_int_eq(ioctl(fd, SIOCSIFADDR, &request), 0);

    /* The kernel holds a new address as tentative for a moment. */
    union nd_addr addr = address(text);
    RUN_UNTIL(bind(fd, &addr.sa, nd_addr_size(&addr)) == 0);
}

static void set_up(void)
{
    unit_enter_network();
    stats = (struct nd_stats){ 0 };
    held_count = query_count = 0;
    ck_assert_int_eq(uv_loop_init(&loop), 0);
    ck_assert_int_eq(nd_listen_new(&loop, &stats, on_query, NULL, &listener), 0);
    allow("0.0.0.0/0", "::/0");
    serve(HOME);
}

static void tear_down(void)
{
    nd_listen_free(listener);
    uv_run(&loop, UV_RUN_DEFAULT);
    ck_assert_int_eq(uv_loop_close(&loop), 0);
    ck_assert_uint_eq(stats.tcp_clients, 0);
}

/* Clients. A connected UDP socket takes replies only from the address that it asked. */

static int dial_from(const char *source, const char *server, int type)
{
    union nd_addr addr = address(server);
    int fd = socket(addr.sa.sa_family, type, 0);
    if (source) {
        union nd_addr from = address(source);
        ck_assert_int_eq(bind(fd, &from.sa, nd_addr_size(&from)), 0);
    }
    ck_assert_int_eq(connect(fd, &addr.sa, nd_addr_size(&addr)), 0);
    ck_assert_int_eq(fcntl(fd, F_SETFL, O_NONBLOCK), 0);
    if (type == SOCK_STREAM)
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    return fd;
}

static int dial(int type)
{
    return dial_from(NULL, HOME, type);
}

static void put(int fd, const void *bytes, size_t len)
{
    size_t done = 0;
    ssize_t sent;
    RUN_UNTIL((sent = send(fd, (const char *)bytes + done, len - done, MSG_NOSIGNAL)) >= 0 &&
              (done += sent) == len);
}

static void get(int fd, void *bytes, size_t len)
{
    size_t done = 0;
    ssize_t got;
    RUN_UNTIL((got = recv(fd, (char *)bytes + done, len - done, 0)) > 0 && (done += got) == len);
}

static void put_datagram(int fd, const char *text)
{
    put(fd, text, strlen(text));
}

static void expect_datagram(int fd, const char *want)
{
    char got[ND_UDP_MAX] = "";
    RUN_UNTIL(recv(fd, got, sizeof(got) - 1, 0) >= 0);
    ck_assert_str_eq(got, want);
}

/* In one write. */
static void put_frames(int fd, const char *text, size_t count)
{
    ND_AUTO(nd_buffer_deinit) struct nd_buffer stream = { 0 };
    for (size_t i = 0; i < count; i++)
        nd_frame_put(&stream, (const uint8_t *)text, strlen(text));
    put(fd, stream.data, stream.end);
}

static size_t get_frame(int fd, void *msg)
{
    uint8_t prefix[2];
    get(fd, prefix, sizeof(prefix));
    get(fd, msg, nd_get16(prefix));
    return nd_get16(prefix);
}

static void expect_frame(int fd, const char *want)
{
    static char got[ND_MESSAGE_MAX + 1];
    got[get_frame(fd, got)] = '\0';
    ck_assert_str_eq(got, want);
}

static void expect_served(int fd)
{
    put_frames(fd, "echo", 1);
    expect_frame(fd, "echo");
}

static bool is_silent(int fd)
{
    return recv(fd, &(char){ 0 }, 1, MSG_PEEK) < 0 && errno == EAGAIN;
}

static void expect_closed(int fd)
{
    RUN_UNTIL(!is_silent(fd));
    ck_assert_int_le(recv(fd, &(char){ 0 }, 1, 0), 0);
}

/* Framing */

START_TEST(frames_survive_any_split)
{
    static const uint8_t bytes[] = "\0\3one\0\0\0\5three\0\4fo";
    ND_AUTO(nd_buffer_deinit) struct nd_buffer stream = { 0 };
    char got[32] = "", *at = got;

    for (size_t done = 0, step; (step = ND_MIN((size_t)_i, sizeof(bytes) - 1 - done));) {
        memcpy(nd_buffer_reserve(&stream, step), bytes + done, step);
        stream.end += step;
        done += step;

        size_t len;
        for (const uint8_t *msg; (msg = nd_frame_take(&stream, &len));)
            at += sprintf(at, "[%.*s]", (int)len, msg);
    }
    ck_assert_str_eq(got, "[one][][three]");
    ck_assert_uint_eq(nd_frame_missing(&stream), 2);
}
END_TEST

/* Sockets */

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

/* UDP */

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
    nd_listen_reply(listener, &held[0], large, ND_UDP_MAX + 1);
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

/* Access */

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

/* TCP */

START_TEST(tcp_replies_overtake_each_other)
{
    int fd = dial(SOCK_STREAM);
    put(fd, "\0\4hold\0\0\0\6ignore\0\4echo", 22);
    expect_frame(fd, "echo");
    ck_assert(held[0].tcp);
    reply(&held[0], "slow");
    expect_frame(fd, "slow");
    ck_assert_uint_eq(stats.tcp_queries, 4);
    ck_assert_uint_eq(stats.tcp_clients, 1);
}
END_TEST

/* By every socket in this network. */
static unsigned long segments_sent(void)
{
    ND_AUTO(nd_fclosep) FILE *file = fopen("/proc/net/snmp", "re");
    ck_assert_ptr_nonnull(file);

    char line[1024], out_segs[32] = "";
    while (fgets(line, sizeof(line), file))
        sscanf(line, "Tcp: %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %31s", out_segs);
    return strtoul(out_segs, NULL, 10);
}

START_TEST(tcp_replies_share_a_segment)
{
    int fd = dial(SOCK_STREAM);
    put_frames(fd, "echo", 100);
    for (int i = 0; i < 100; i++)
        expect_frame(fd, "echo");

    /* A handshake, the queries, the replies, and some acknowledgements. */
    ck_assert_uint_ge(segments_sent(), 5);
    ck_assert_uint_lt(segments_sent(), 10);
}
END_TEST

START_TEST(a_tcp_query_may_come_byte_by_byte)
{
    int fd = dial(SOCK_STREAM);
    for (size_t i = 0; i < 6; i++) {
        put(fd, &"\0\4echo"[i], 1);
        run_for(&loop, 2);
    }
    expect_frame(fd, "echo");
}
END_TEST

START_TEST(the_largest_message_crosses_tcp)
{
    static uint8_t frame[2 + ND_MESSAGE_MAX] = { 0xff, 0xff, 'e' }, got[ND_MESSAGE_MAX];
    for (size_t i = 3; i < sizeof(frame); i++)
        frame[i] = i % 251;

    int fd = dial(SOCK_STREAM);
    put(fd, frame, sizeof(frame));
    ck_assert_uint_eq(get_frame(fd, got), ND_MESSAGE_MAX);
    ck_assert(memcmp(got, frame + 2, sizeof(got)) == 0);
    ck_assert_uint_eq(listener->tcp.grown_bytes, 0);
}
END_TEST

START_TEST(a_half_closed_stream_gets_every_reply)
{
    int fd = dial(SOCK_STREAM);
    put(fd, "\0\4hold\0\6ignore\0\4echo\0\4cu", 24);
    shutdown(fd, SHUT_WR);
    expect_frame(fd, "echo");
    ck_assert_uint_lt(run_for(&loop, 50), 10);

    reply(&held[0], "slow");
    expect_frame(fd, "slow");
    expect_closed(fd);
}
END_TEST

START_TEST(queries_in_flight_are_bounded)
{
    int fd = dial(SOCK_STREAM);
    put_frames(fd, "hold", ND_TCP_MAX_IN_FLIGHT + 5);
    shutdown(fd, SHUT_WR);
    ck_assert_uint_lt(run_for(&loop, 50), 10);
    ck_assert_uint_eq(held_count, ND_TCP_MAX_IN_FLIGHT);

    for (size_t i = 0; i < ND_TCP_MAX_IN_FLIGHT + 5; i++) {
        reply(&held[i], "done");
        expect_frame(fd, "done");
    }
    expect_closed(fd);
}
END_TEST

START_TEST(a_client_that_does_not_read_is_not_read)
{
    int fd = dial(SOCK_STREAM);
    put_frames(fd, "large", 100);
    shutdown(fd, SHUT_WR);
    ck_assert_uint_lt(run_for(&loop, 50), 30);
    ck_assert_uint_lt(query_count, 20);
    expect_served(dial(SOCK_STREAM));

    for (int i = 0; i < 100; i++)
        ck_assert_uint_eq(get_frame(fd, large), ND_MESSAGE_MAX);
    expect_closed(fd);
    ck_assert_uint_eq(stats.unsent_replies, 0);
}
END_TEST

START_TEST(one_client_may_be_owed_the_most_of_everything)
{
    int fd = dial(SOCK_STREAM);
    put_frames(fd, "hold", ND_TCP_MAX_IN_FLIGHT);
    RUN_UNTIL(held_count == ND_TCP_MAX_IN_FLIGHT);

    for (size_t i = 0; i < held_count; i++)
        nd_listen_reply(listener, &held[i], large, sizeof(large));
    for (size_t i = 0; i < held_count; i++)
        ck_assert_uint_eq(get_frame(fd, large), ND_MESSAGE_MAX);
}
END_TEST

START_TEST(the_largest_holder_pays_for_a_memory_shortage)
{
    listener->tcp.limits.grown_bytes = 3 * ND_MESSAGE_MAX;
    int greedy = dial(SOCK_STREAM), modest = dial(SOCK_STREAM);
    put_frames(greedy, "hold", 2);
    RUN_UNTIL(held_count == 2);
    put_frames(modest, "hold", 1);
    RUN_UNTIL(held_count == 3);

    for (size_t i = 0; i < held_count; i++)
        nd_listen_reply(listener, &held[i], large, sizeof(large));
    expect_closed(greedy);
    ck_assert_uint_eq(get_frame(modest, large), ND_MESSAGE_MAX);
    ck_assert_uint_eq(stats.tcp_evictions, 1);
    ck_assert_uint_eq(stats.unsent_replies, 2);
}
END_TEST

START_TEST(a_client_may_be_evicted_by_its_own_reply)
{
    listener->tcp.limits.grown_bytes = 0;
    int fd = dial(SOCK_STREAM);
    put_frames(fd, "large", 3);
    expect_closed(fd);
    ck_assert_uint_eq(query_count, 1);
}
END_TEST

START_TEST(a_late_reply_reaches_no_other_connection)
{
    int gone = dial(SOCK_STREAM);
    put_frames(gone, "hold", 1);
    RUN_UNTIL(held_count == 1);
    setsockopt(gone, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 }, sizeof(struct linger));
    close(gone);
    RUN_UNTIL(stats.tcp_clients == 0);

    /* The next connection takes the same descriptor, and the same place in the table. */
    listener->tcp.last_id += ND_LEN(listener->tcp.by_id) - 1;
    int next = dial(SOCK_STREAM);
    RUN_UNTIL(stats.tcp_clients == 1);
    reply(&held[0], "private");
    expect_served(next);
    ck_assert_uint_eq(stats.unsent_replies, 1);
}
END_TEST

START_TEST(writing_to_a_closed_peer_raises_no_signal)
{
    int fd = dial(SOCK_STREAM);
    put_frames(fd, "hold", 3);
    RUN_UNTIL(held_count == 3);
    close(fd);

    for (size_t i = 0; i < held_count; i++) {
        run_for(&loop, 5);
        reply(&held[i], "unwanted");
    }
    ck_assert_uint_eq(stats.tcp_clients, 0);
}
END_TEST

START_TEST(the_longest_idle_client_makes_room)
{
    listener->tcp.limits.clients = 3;
    int waiting = dial(SOCK_STREAM), recent = dial(SOCK_STREAM), idle = dial(SOCK_STREAM);
    put_frames(waiting, "hold", 1);
    RUN_UNTIL(held_count == 1);
    expect_served(idle);
    expect_served(recent);

    expect_served(dial(SOCK_STREAM));
    expect_closed(idle);
    expect_served(recent);
    expect_served(waiting);
    ck_assert_uint_eq(stats.tcp_evictions, 1);
    ck_assert_uint_eq(stats.tcp_clients, 3);
}
END_TEST

START_TEST(an_idle_client_times_out)
{
    listener->tcp.limits.stuck_ms = 50;
    listener->tcp.limits.idle_ms = 300;
    int fd = dial(SOCK_STREAM);
    run_for(&loop, 100);

    uint64_t asked_ms = nd_now_ms();
    expect_served(fd);
    expect_closed(fd);
    ck_assert_uint_ge(nd_now_ms() - asked_ms, 290);
}
END_TEST

START_TEST(stuck_clients_time_out_sooner)
{
    listener->tcp.limits.stuck_ms = 100;
    int idle = dial(SOCK_STREAM), deaf = dial(SOCK_STREAM), slow = dial(SOCK_STREAM);
    put_frames(deaf, "large", 100);
    RUN_UNTIL(stats.tcp_clients == 3);

    /* The bytes of a very long query keep coming. */
    RUN_UNTIL(send(slow, "\xff", 1, MSG_NOSIGNAL) < 0);
    RUN_UNTIL(stats.tcp_clients == 1);
    expect_served(idle);
}
END_TEST

/* Returns the limit as it was. */
static struct rlimit use_up_descriptors(void)
{
    struct rlimit before;
    getrlimit(RLIMIT_NOFILE, &before);
    int lowest_free = dup(STDERR_FILENO);
    close(lowest_free);
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ lowest_free, before.rlim_max }), 0);
    return before;
}

START_TEST(without_descriptors_an_idle_client_makes_room)
{
    int idle = dial(SOCK_STREAM);
    expect_served(idle);
    int next = dial(SOCK_STREAM);

    struct rlimit before = use_up_descriptors();
    expect_served(next);
    expect_closed(idle);
    ck_assert_uint_eq(stats.tcp_evictions, 1);
    setrlimit(RLIMIT_NOFILE, &before);
}
END_TEST

START_TEST(without_descriptors_the_loop_does_not_spin)
{
    int tcp = dial(SOCK_STREAM), udp = dial(SOCK_DGRAM);

    struct rlimit before = use_up_descriptors();
    ck_assert_uint_lt(run_for(&loop, 150), 10);
    put_datagram(udp, "echo");
    expect_datagram(udp, "echo");

    setrlimit(RLIMIT_NOFILE, &before);
    expect_served(tcp);
}
END_TEST

static TCase *add_case_with_listener(Suite *suite, const char *name)
{
    TCase *tcase = tcase_create(name);
    tcase_add_checked_fixture(tcase, set_up, tear_down);
    suite_add_tcase(suite, tcase);
    return tcase;
}

Suite *unit_suite(void)
{
    Suite *suite = suite_create("listen");

    TCase *tcase = tcase_create("framing");
    tcase_add_loop_test(tcase, frames_survive_any_split, 1, 19);
    suite_add_tcase(suite, tcase);

    tcase = add_case_with_listener(suite, "sockets");
    tcase_add_loop_test(tcase, a_taken_port_is_an_error, 0, ND_LEN(socket_types));
    tcase_add_test(tcase, an_address_may_appear_later);
    tcase_add_test(tcase, tcp_accepts_only_once_it_is_served);
    tcase_add_test(tcase, removing_an_address_frees_it_and_keeps_its_connections);
    tcase_add_test(tcase, queued_replies_are_sent_at_the_end);

    tcase = add_case_with_listener(suite, "udp");
    tcase_add_loop_test(tcase, a_wildcard_replies_from_the_address_asked, 0,
                        ND_LEN(wildcard_routes));
    tcase_add_loop_test(tcase, udp_takes_long_queries, 0, 2);
    tcase_add_test(tcase, udp_says_who_asked_and_when);
    tcase_add_test(tcase, a_udp_flood_yields_to_other_work);
    tcase_add_test(tcase, late_udp_replies_leave_by_their_own_sockets);
    tcase_add_test(tcase, a_failed_send_loses_no_other_reply);
    tcase_add_test(tcase, the_loop_does_not_sleep_on_a_reply);

    tcase = add_case_with_listener(suite, "access");
    tcase_add_test(tcase, a_stranger_is_refused_over_udp);
    tcase_add_test(tcase, a_stranger_is_closed_over_tcp);

    tcase = add_case_with_listener(suite, "tcp");
    tcase_add_test(tcase, tcp_replies_overtake_each_other);
    tcase_add_test(tcase, tcp_replies_share_a_segment);
    tcase_add_test(tcase, a_tcp_query_may_come_byte_by_byte);
    tcase_add_test(tcase, the_largest_message_crosses_tcp);
    tcase_add_test(tcase, a_half_closed_stream_gets_every_reply);
    tcase_add_test(tcase, queries_in_flight_are_bounded);
    tcase_add_test(tcase, a_client_that_does_not_read_is_not_read);
    tcase_add_test(tcase, one_client_may_be_owed_the_most_of_everything);
    tcase_add_test(tcase, the_largest_holder_pays_for_a_memory_shortage);
    tcase_add_test(tcase, a_client_may_be_evicted_by_its_own_reply);
    tcase_add_test(tcase, a_late_reply_reaches_no_other_connection);
    tcase_add_test(tcase, writing_to_a_closed_peer_raises_no_signal);
    tcase_add_test(tcase, the_longest_idle_client_makes_room);
    tcase_add_test(tcase, an_idle_client_times_out);
    tcase_add_test(tcase, stuck_clients_time_out_sooner);
    tcase_add_test(tcase, without_descriptors_an_idle_client_makes_room);
    tcase_add_test(tcase, without_descriptors_the_loop_does_not_spin);
    return suite;
}
