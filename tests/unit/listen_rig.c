#include "listen_rig.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/ioctl.h>

#include <linux/ipv6.h>

#include "wire/frame.h"

uv_loop_t loop;
struct nd_stats stats;
struct nd_listen *listener;
struct nd_client held[2 * ND_TCP_MAX_IN_FLIGHT];
size_t held_count, query_count;
uint8_t large[ND_MESSAGE_MAX];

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

void reply(const struct nd_client *client, const char *text)
{
    nd_listen_reply(listener, client, (const uint8_t *)text, strlen(text));
}

union nd_addr address(const char *text)
{
    union nd_addr addr;
    ck_assert_int_eq(nd_addr_parse(text, ND_DNS_PORT, &addr), 0);
    return addr;
}

void allow(const char *first, const char *second)
{
    static struct nd_cidr ranges[2];
    ck_assert_int_eq(nd_cidr_parse(first, &ranges[0]), 0);
    ck_assert_int_eq(nd_cidr_parse(second, &ranges[1]), 0);
    nd_listen_allow(listener, ranges, ND_LEN(ranges));
}

void serve(const char *text)
{
    union nd_addr addr = address(text);
    ck_assert_int_eq(nd_listen_add(listener, nd_listen_open(&addr, SOCK_DGRAM)), 0);
    ck_assert_int_eq(nd_listen_add(listener, nd_listen_open(&addr, SOCK_STREAM)), 0);
}

void stop_serving(const char *text)
{
    union nd_addr addr = address(text);
    nd_listen_remove(listener, &addr);
}

void add_ipv6_address(const char *text)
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

int dial_from(const char *source, const char *server, int type)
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

int dial(int type)
{
    return dial_from(NULL, HOME, type);
}

void put(int fd, const void *bytes, size_t len)
{
    size_t done = 0;
    ssize_t sent;
    RUN_UNTIL((sent = send(fd, (const char *)bytes + done, len - done, MSG_NOSIGNAL)) >= 0 &&
              (done += sent) == len);
}

void get(int fd, void *bytes, size_t len)
{
    size_t done = 0;
    ssize_t got;
    RUN_UNTIL((got = recv(fd, (char *)bytes + done, len - done, 0)) > 0 && (done += got) == len);
}

void put_datagram(int fd, const char *text)
{
    put(fd, text, strlen(text));
}

void expect_datagram(int fd, const char *want)
{
    char got[ND_UDP_MAX] = "";
    RUN_UNTIL(recv(fd, got, sizeof(got) - 1, 0) >= 0);
    ck_assert_str_eq(got, want);
}

void put_frames(int fd, const char *text, size_t count)
{
    ND_AUTO(nd_buffer_deinit) struct nd_buffer stream = { 0 };
    for (size_t i = 0; i < count; i++)
        nd_frame_put(&stream, (const uint8_t *)text, strlen(text));
    put(fd, stream.data, stream.end);
}

size_t get_frame(int fd, void *msg)
{
    uint8_t prefix[2];
    get(fd, prefix, sizeof(prefix));
    get(fd, msg, nd_get16(prefix));
    return nd_get16(prefix);
}

void expect_frame(int fd, const char *want)
{
    static char got[ND_MESSAGE_MAX + 1];
    got[get_frame(fd, got)] = '\0';
    ck_assert_str_eq(got, want);
}

void expect_served(int fd)
{
    put_frames(fd, "echo", 1);
    expect_frame(fd, "echo");
}

bool is_silent(int fd)
{
    return recv(fd, &(char){ 0 }, 1, MSG_PEEK) < 0 && errno == EAGAIN;
}

void expect_closed(int fd)
{
    RUN_UNTIL(!is_silent(fd));
    ck_assert_int_le(recv(fd, &(char){ 0 }, 1, 0), 0);
}

TCase *listener_case(Suite *suite)
{
    TCase *tcase = unit_case(suite, "listener");
    tcase_add_checked_fixture(tcase, set_up, tear_down);
    return tcase;
}
