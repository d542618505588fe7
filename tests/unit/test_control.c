/* Tests the control socket with real clients, in a temporary directory. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "control/control.h"
#include "loop.h"
#include "unit.h"
#include "util/clock.h"

#define PATH "control"
#define PING "{\"command\":\"echo\",\"value\":1}\n"
#define PONG "{\"value\":1}"
#define HOLD "{\"command\":\"hold\"}\n"
#define COUNT "{\"command\":\"count\"}\n"

enum {
    COUNT_LINES = 50000,
    COUNT_SLICE_BYTES = 8192,
};

static char directory[32];
static uv_loop_t loop;
static struct nd_control *control;
static struct nd_control_call *held[ND_CONTROL_MAX_CLIENTS];
static int held_count, closed_count, counted;

/* Commands */

static void run_echo(ND_UNUSED void *ctx, struct nd_control_call *call, const json_t *request)
{
    nd_control_reply(call, json_pack("{sO}", "value", json_object_get(request, "value")));
}

static void note_closed(void *count, ND_UNUSED struct nd_control_call *call)
{
    ++*(int *)count;
}

static void run_hold(void *ctx, struct nd_control_call *call, ND_UNUSED const json_t *request)
{
    held[held_count++] = call;
    nd_control_watch(call, &(struct nd_control_watcher){ .closed = note_closed, .ctx = ctx });
}

static void count_more(ND_UNUSED void *ctx, struct nd_control_call *call)
{
    while (counted < COUNT_LINES && nd_control_unsent(call) < COUNT_SLICE_BYTES)
        nd_control_send(call, json_pack("{si}", "n", counted++));
    if (counted == COUNT_LINES)
        nd_control_finish(call);
}

static void stop_counting(void *ctx, struct nd_control_call *call)
{
    note_closed(ctx, call);
    nd_control_finish(call);
}

static void run_count(void *ctx, struct nd_control_call *call, ND_UNUSED const json_t *request)
{
    nd_control_watch(call, &(struct nd_control_watcher){ count_more, stop_counting, ctx });
    count_more(ctx, call);
}

static void run_quit(ND_UNUSED void *ctx, struct nd_control_call *call,
                     ND_UNUSED const json_t *request)
{
    nd_control_reply(call, json_object());
    nd_control_free(ND_MOVE(control));
}

static const struct nd_control_command commands[] = {
    { "echo", run_echo }, { "hold", run_hold }, { "count", run_count }, { "quit", run_quit }, { 0 },
};

static int start(const char *path, struct nd_control **out)
{
    return nd_control_new(&loop, path, -1, commands, &closed_count, out);
}

static void set_up(void)
{
    snprintf(directory, sizeof(directory), "/tmp/neardns-control-XXXXXX");
    ck_assert_ptr_nonnull(mkdtemp(directory));
    ck_assert_int_eq(chdir(directory), 0);

    held_count = closed_count = counted = 0;
    ck_assert_int_eq(uv_loop_init(&loop), 0);
    ck_assert_int_eq(start(PATH, &control), 0);
}

static void tear_down(void)
{
    nd_control_free(ND_MOVE(control));
    uv_run(&loop, UV_RUN_DEFAULT);
    ck_assert_int_eq(uv_loop_close(&loop), 0);
    ck_assert_msg(rmdir(directory) == 0, "a file was left behind");
}

/* Clients */

static const struct sockaddr_un address = { AF_UNIX, PATH };

static void put(int fd, const char *text)
{
    ck_assert_int_eq(send(fd, text, strlen(text), MSG_NOSIGNAL), strlen(text));
}

static int ask(const char *text)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    ck_assert_int_eq(connect(fd, (const struct sockaddr *)&address, sizeof(address)), 0);
    put(fd, text);
    return fd;
}

/* Reads a line, and returns it without its newline. The result lasts until the next call. */
static const char *get_line(int fd)
{
    static char line[256];
    char *newline = NULL;
    ssize_t got;
    RUN_UNTIL((got = recv(fd, line, sizeof(line), MSG_PEEK)) > 0 &&
              (newline = memchr(line, '\n', got)));

    recv(fd, line, newline + 1 - line, 0);
    *newline = '\0';
    return line;
}

static void expect_line(int fd, const char *want)
{
    ck_assert_str_eq(get_line(fd), want);
}

static void expect_error(int fd, const char *words)
{
    json_auto_t *line = json_loads(get_line(fd), 0, NULL);
    const char *error = json_string_value(json_object_get(line, "error"));
    ck_assert_msg(error && strstr(error, words), "got \"%s\", want \"%s\"", error ?: "", words);
}

static void expect_closed(int fd)
{
    ssize_t got;
    RUN_UNTIL((got = recv(fd, &(char){ 0 }, 1, 0)) >= 0 || errno != EAGAIN);
    ck_assert_int_le(got, 0);
}

/* The socket file */

static const mode_t umasks[] = { 0, 0077 };

START_TEST(the_socket_has_its_mode_under_any_umask)
{
    struct nd_control *other;
    struct stat file;
    umask(umasks[_i]);
    ck_assert_int_eq(start("run/neardns/control", &other), 0);
    ck_assert_int_eq(stat("run/neardns/control", &file), 0);
    ck_assert_uint_eq(file.st_mode, S_IFSOCK | 0660);

    nd_control_free(other);
    ck_assert_int_eq(rmdir("run/neardns"), 0);
    ck_assert_int_eq(rmdir("run"), 0);
}
END_TEST

START_TEST(a_live_socket_is_left_alone)
{
    struct nd_control *other;
    ck_assert_int_eq(start(PATH, &other), -EADDRINUSE);
    expect_line(ask(PING), PONG);
}
END_TEST

START_TEST(a_leftover_socket_is_replaced)
{
    nd_control_free(ND_MOVE(control));
    int dead = socket(AF_UNIX, SOCK_STREAM, 0);
    ck_assert_int_eq(bind(dead, (const struct sockaddr *)&address, sizeof(address)), 0);
    close(dead);

    ck_assert_int_eq(start(PATH, &control), 0);
    expect_line(ask(PING), PONG);
}
END_TEST

START_TEST(other_files_are_never_removed)
{
    struct nd_control *other;
    close(creat("file", 0600));
    ck_assert_int_eq(symlink("nowhere", "link"), 0);

    ck_assert_int_eq(start("file", &other), -ENOTSOCK);
    ck_assert_int_eq(start("link", &other), -ENOTSOCK);
    ck_assert_int_eq(start("file/control", &other), -ENOTDIR);
    ck_assert_int_eq(unlink("file"), 0);
    ck_assert_int_eq(unlink("link"), 0);
}
END_TEST

START_TEST(a_successors_socket_is_not_removed)
{
    struct nd_control *old = control;
    ck_assert_int_eq(unlink(PATH), 0);
    ck_assert_int_eq(start(PATH, &control), 0);
    nd_control_free(old);
    expect_line(ask(PING), PONG);
}
END_TEST

START_TEST(an_impossible_path_is_an_error)
{
    struct nd_control *other;
    char path[sizeof(address.sun_path) + 1] = "";
    ck_assert_int_eq(start(path, &other), -ENOENT);
    memset(path, 'x', sizeof(path) - 1);
    ck_assert_int_eq(start(path, &other), -ENAMETOOLONG);
}
END_TEST

/* Requests */

static const struct {
    const char *request, *error;
} bad_requests[] = {
    { "stats\n", "not JSON" },
    { "\"\xff\"\n", "not JSON" },
    { "{\"command\":\"echo\"} {}\n", "not JSON" },
    { "{\"command\":\"echo\",\"command\":\"hold\"}\n", "duplicate" },
    { "[\"echo\"]\n", "a request is an object" },
    { "{\"command\":7}\n", "a request is an object" },
    { "{\"command\":\"dance\"}\n", "unknown command \"dance\"" },
    { "{\"command\":\"echo\"}\n", "cannot send the reply" },
};

START_TEST(a_bad_request_gets_an_error_and_harms_no_other)
{
    int fd = ask(bad_requests[_i].request);
    put(fd, PING);
    expect_error(fd, bad_requests[_i].error);
    expect_line(fd, PONG);
}
END_TEST

START_TEST(requests_may_be_split_and_spaced_and_lack_the_last_newline)
{
    int fd = ask("\r\n\n{\"command\":");
    run_for(&loop, 5);
    put(fd, "\"echo\",\"value\":1}\r\n{\"command\":\"echo\",\"value\":2}");
    shutdown(fd, SHUT_WR);
    expect_line(fd, PONG);
    expect_line(fd, "{\"value\":2}");
    expect_closed(fd);
}
END_TEST

START_TEST(the_size_of_a_request_is_bounded)
{
    char request[ND_CONTROL_REQUEST_MAX + 2];
    snprintf(request, sizeof(request), "%*s", ND_CONTROL_REQUEST_MAX, PING);
    int fd = ask(request);
    expect_line(fd, PONG);

    snprintf(request, sizeof(request), "%*s", ND_CONTROL_REQUEST_MAX + 1, PING);
    put(fd, request);
    expect_error(fd, "longer than 4096 bytes");
    expect_closed(fd);
}
END_TEST

START_TEST(a_late_answer_keeps_its_place_and_outlasts_a_half_close)
{
    int fd = ask(HOLD PING);
    shutdown(fd, SHUT_WR);
    ck_assert_uint_lt(run_for(&loop, 50), 10);
    ck_assert_int_eq(closed_count, 0);

    nd_control_fail(held[0], "no file %s", "caf\xe9");
    expect_error(fd, "no file caf?");
    expect_line(fd, PONG);
    expect_closed(fd);
}
END_TEST

START_TEST(a_call_outlives_its_client_and_is_told)
{
    int fd = ask(HOLD);
    shutdown(fd, SHUT_WR);
    run_for(&loop, 10);
    close(fd);
    RUN_UNTIL(closed_count == 1);

    run_for(&loop, 5);
    ck_assert_int_eq(nd_control_send(held[0], json_object()), -EPIPE);
    nd_control_reply(ND_MOVE(held[0]), json_object());
}
END_TEST

START_TEST(a_call_outlives_the_socket_and_is_told)
{
    int fd = ask(HOLD);
    RUN_UNTIL(held_count == 1);
    nd_control_free(ND_MOVE(control));
    ck_assert_int_eq(closed_count, 1);

    uv_run(&loop, UV_RUN_DEFAULT);
    expect_closed(fd);
    nd_control_finish(ND_MOVE(held[0]));
}
END_TEST

START_TEST(a_command_may_close_the_socket)
{
    int fd = ask("{\"command\":\"quit\"}\n" PING);
    expect_line(fd, "{}");
    expect_closed(fd);
}
END_TEST

START_TEST(a_stream_goes_at_its_readers_pace)
{
    int fd = ask(COUNT);
    shutdown(fd, SHUT_WR);
    ck_assert_uint_lt(run_for(&loop, 100), 100);
    ck_assert_int_lt(counted, COUNT_LINES);
    expect_line(ask(PING), PONG);

    for (int i = 0; i < COUNT_LINES; i++) {
        char want[32];
        snprintf(want, sizeof(want), "{\"n\":%d}", i);
        if (strcmp(get_line(fd), want) != 0)
            ck_abort_msg("line %d is wrong", i);
    }
    expect_closed(fd);
    ck_assert_int_eq(closed_count, 0);
}
END_TEST

START_TEST(a_stream_stops_when_its_reader_goes)
{
    int fd = ask(COUNT);
    expect_line(fd, "{\"n\":0}");
    close(fd);
    RUN_UNTIL(closed_count == 1);
    ck_assert_int_lt(counted, COUNT_LINES);
}
END_TEST

START_TEST(output_is_bounded_with_room_left_for_an_error)
{
    int fd = ask(HOLD), lines = 0, ret;
    RUN_UNTIL(held_count == 1);
    while ((ret = nd_control_send(held[0], json_pack("{ss}", "pad", PING PING PING))) == 0)
        lines++;
    ck_assert_int_eq(ret, -ENOBUFS);
    ck_assert_uint_le(nd_control_unsent(held[0]), ND_CONTROL_REPLY_MAX);
    ck_assert_uint_gt(nd_control_unsent(held[0]), ND_CONTROL_REPLY_MAX - 256);

    nd_control_fail(held[0], "%200s", "too slow");
    while (lines-- > 0)
        get_line(fd);
    expect_error(fd, "too slow");
}
END_TEST

START_TEST(idle_clients_make_room_and_busy_ones_stay)
{
    int idle = ask(PING), busy = ask(HOLD);
    expect_line(idle, PONG);
    for (int i = 1; i < ND_CONTROL_MAX_CLIENTS; i++) {
        RUN_UNTIL(held_count == i);
        ask(HOLD);
    }
    RUN_UNTIL(held_count == ND_CONTROL_MAX_CLIENTS);
    expect_closed(idle);
    expect_error(ask(PING), "too many");

    for (int i = 0; i < held_count; i++)
        nd_control_reply(held[i], json_object());
    expect_line(busy, "{}");
    ck_assert_int_eq(closed_count, 0);
}
END_TEST

START_TEST(a_client_keeps_its_place_while_the_kernel_holds_its_answer)
{
    int deaf = ask(HOLD);
    shutdown(deaf, SHUT_WR);
    RUN_UNTIL(held_count == 1);
    for (int i = 0; i < 2000; i++)
        nd_control_send(held[0], json_pack("{si}", "value", 1));
    nd_control_finish(held[0]);
    ck_assert_uint_lt(run_for(&loop, 50), 10);

    for (int i = 0; i < ND_CONTROL_MAX_CLIENTS; i++)
        expect_line(ask(PING), PONG);
    ck_assert_int_eq(poll(&(struct pollfd){ .fd = deaf }, 1, 0), 0); /* no hang-up */

    for (int i = 0; i < 2000; i++)
        expect_line(deaf, PONG);
    expect_closed(deaf);
}
END_TEST

START_TEST(without_descriptors_the_loop_does_not_spin)
{
    int fd = ask(PING);
    struct rlimit before;
    getrlimit(RLIMIT_NOFILE, &before);
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ fd, before.rlim_max }), 0);
    ck_assert_uint_lt(run_for(&loop, 150), 10);

    setrlimit(RLIMIT_NOFILE, &before);
    expect_line(fd, PONG);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("control");
    TCase *tcase = unit_case(suite, "control");
    tcase_add_checked_fixture(tcase, set_up, tear_down);

    UNIT_ADD_ROWS(tcase, the_socket_has_its_mode_under_any_umask, umasks);
    tcase_add_test(tcase, a_live_socket_is_left_alone);
    tcase_add_test(tcase, a_leftover_socket_is_replaced);
    tcase_add_test(tcase, other_files_are_never_removed);
    tcase_add_test(tcase, a_successors_socket_is_not_removed);
    tcase_add_test(tcase, an_impossible_path_is_an_error);

    UNIT_ADD_ROWS(tcase, a_bad_request_gets_an_error_and_harms_no_other, bad_requests);
    tcase_add_test(tcase, requests_may_be_split_and_spaced_and_lack_the_last_newline);
    tcase_add_test(tcase, the_size_of_a_request_is_bounded);
    tcase_add_test(tcase, a_late_answer_keeps_its_place_and_outlasts_a_half_close);
    tcase_add_test(tcase, a_call_outlives_its_client_and_is_told);
    tcase_add_test(tcase, a_call_outlives_the_socket_and_is_told);
    tcase_add_test(tcase, a_command_may_close_the_socket);
    tcase_add_test(tcase, a_stream_goes_at_its_readers_pace);
    tcase_add_test(tcase, a_stream_stops_when_its_reader_goes);
    tcase_add_test(tcase, output_is_bounded_with_room_left_for_an_error);
    tcase_add_test(tcase, idle_clients_make_room_and_busy_ones_stay);
    tcase_add_test(tcase, a_client_keeps_its_place_while_the_kernel_holds_its_answer);
    tcase_add_test(tcase, without_descriptors_the_loop_does_not_spin);
    return suite;
}
