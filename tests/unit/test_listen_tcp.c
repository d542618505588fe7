/* Tests how the listener serves TCP clients, and how it limits what they can hold. */
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>

#include "listen_rig.h"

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

/* Returns how many TCP segments all sockets in this network namespace have sent. */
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

    /* The buffers have been given back. */
    listener->tcp.limits.held_bytes = ND_MESSAGE_MAX;
    expect_served(fd);
    ck_assert_uint_lt(listener->tcp.held_bytes, ND_BUFFER_SMALL);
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

/* Connects a client whose receive buffer holds only a few kilobytes. */
static int dial_narrow(void)
{
    union nd_addr server = address(HOME);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){ 4096 }, sizeof(int));
    ck_assert_int_eq(connect(fd, &server.sa, nd_addr_size(&server)), 0);
    fcntl(fd, F_SETFL, O_NONBLOCK);
    return fd;
}

static void expect_reset(int fd)
{
    RUN_UNTIL(recv(fd, large, sizeof(large), 0) < 0 && errno == ECONNRESET);
}

START_TEST(the_largest_holder_pays_for_a_memory_shortage)
{
    listener->tcp.limits.held_bytes = 3 * ND_MESSAGE_MAX;
    int greedy = dial_narrow(), modest = dial_narrow();
    put_frames(greedy, "hold", 2);
    RUN_UNTIL(held_count == 2);
    put_frames(modest, "hold", 1);
    RUN_UNTIL(held_count == 3);

    for (size_t i = 0; i < held_count; i++)
        nd_listen_reply(listener, &held[i], large, sizeof(large));
    expect_reset(greedy);
    ck_assert_uint_eq(get_frame(modest, large), ND_MESSAGE_MAX);
    ck_assert_uint_eq(stats.tcp_evictions, 1);
    ck_assert_uint_eq(stats.unsent_replies, 2);
}
END_TEST

START_TEST(a_client_that_reads_outlasts_one_that_holds_less)
{
    int reader = dial_narrow(), deaf = dial_narrow();
    put_frames(reader, "large", 20);
    for (int i = 0; i < 20; i++)
        get_frame(reader, large);
    put_frames(reader, "hold", 2);
    RUN_UNTIL(held_count == 2);
    put_frames(deaf, "hold", 1);
    RUN_UNTIL(held_count == 3);

    for (size_t i = 0; i < held_count; i++)
        nd_listen_reply(listener, &held[i], large, sizeof(large));
    run_for(&loop, 5);
    listener->tcp.limits.held_bytes = 5 * ND_MESSAGE_MAX;
    for (int i = 0; i < 2; i++)
        put_frames(dial_narrow(), "large", 1);
    expect_reset(deaf);
    for (int i = 0; i < 2; i++)
        ck_assert_uint_eq(get_frame(reader, large), ND_MESSAGE_MAX);
}
END_TEST

START_TEST(replies_that_were_read_count_against_nobody)
{
    listener->tcp.limits.held_bytes = 4 * ND_MESSAGE_MAX;
    for (int i = 0; i < 20; i++) {
        int fd = dial(SOCK_STREAM);
        put_frames(fd, "large", 1);
        ck_assert_uint_eq(get_frame(fd, large), ND_MESSAGE_MAX);
    }
    ck_assert_uint_eq(stats.tcp_evictions, 0);
}
END_TEST

START_TEST(a_half_closed_client_counts_until_it_has_read)
{
    int fd = dial_narrow();

    /* The kernel takes all of this reply, but the client has room for only a part. */
    put_frames(fd, "hold", 1);
    RUN_UNTIL(held_count == 1);
    nd_listen_reply(listener, &held[0], large, 15000);
    shutdown(fd, SHUT_WR);
    ck_assert_uint_lt(run_for(&loop, 50), 30);
    ck_assert_uint_eq(stats.tcp_clients, 1);

    ck_assert_uint_eq(get_frame(fd, large), 15000);
    expect_closed(fd);
    RUN_UNTIL(stats.tcp_clients == 0);
}
END_TEST

START_TEST(a_client_may_be_evicted_by_its_own_reply)
{
    listener->tcp.limits.held_bytes = 0;
    int fd = dial_narrow();
    put_frames(fd, "large", 3);
    expect_reset(fd);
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

/* Leaves the process without a free descriptor, and returns the previous limit. */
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

Suite *unit_suite(void)
{
    Suite *suite = suite_create("listen_tcp");
    TCase *tcase = listener_case(suite);
    tcase_add_test(tcase, tcp_replies_overtake_each_other);
    tcase_add_test(tcase, tcp_replies_share_a_segment);
    tcase_add_test(tcase, a_tcp_query_may_come_byte_by_byte);
    tcase_add_test(tcase, the_largest_message_crosses_tcp);
    tcase_add_test(tcase, a_half_closed_stream_gets_every_reply);
    tcase_add_test(tcase, queries_in_flight_are_bounded);
    tcase_add_test(tcase, a_client_that_does_not_read_is_not_read);
    tcase_add_test(tcase, one_client_may_be_owed_the_most_of_everything);
    tcase_add_test(tcase, the_largest_holder_pays_for_a_memory_shortage);
    tcase_add_test(tcase, a_client_that_reads_outlasts_one_that_holds_less);
    tcase_add_test(tcase, replies_that_were_read_count_against_nobody);
    tcase_add_test(tcase, a_half_closed_client_counts_until_it_has_read);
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
