#include "upstream_rig.h"

#include <dirent.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>

uv_loop_t loop;
struct nd_upstream *upstream;
struct results results;

static uint64_t clock_ms = 1000000;
static int sockets_at_start;

/* Replaces libc's function, for libuv and c-ares too. Only pass_ms() moves this clock, so a busy
 * machine cannot change an outcome. */
int clock_gettime(ND_UNUSED clockid_t id, struct timespec *now) /* NOLINT(readability-incons*) */
{
    *now = (struct timespec){ .tv_sec = clock_ms / 1000, .tv_nsec = clock_ms % 1000 * 1000000 };
    return 0;
}

void turn(void)
{
    uv_run(&loop, UV_RUN_NOWAIT);
}

void pass_ms(unsigned ms)
{
    turn();
    for (; ms >= 100; ms -= 100) {
        clock_ms += 100;
        turn();
    }
}

/* Counts only sockets, since some builds of c-ares also keep /dev/urandom open for each channel. */
int count_sockets(void)
{
    DIR *dir = opendir("/proc/self/fd");
    ck_assert_ptr_nonnull(dir);
    int count = 0;
    struct stat file;
    for (const struct dirent *entry; (entry = readdir(dir));)
        count += fstatat(dirfd(dir), entry->d_name, &file, 0) == 0 && S_ISSOCK(file.st_mode);
    closedir(dir);
    return count - sockets_at_start;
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

void await_results(unsigned count)
{
    for (int i = 0; i < 2000 && results.count < count; i++) {
        turn();
        if (results.count < count)
            usleep(1000);
    }
    ck_assert_uint_eq(results.count, count);
}

void await_readable(int fd)
{
    for (int i = 0; i < 2000; i++) {
        turn();
        if (poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 1) > 0)
            return;
    }
    ck_abort_msg("nothing reached the server");
}

bool is_readable(int fd)
{
    return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0) > 0;
}

static void setup(void)
{
    unit_enter_network();
    setenv("RES_OPTIONS", "use-vc attempts:3 timeout:1", 1);
    ck_assert_int_eq(uv_loop_init(&loop), 0);
    ck_assert_int_eq(nd_upstream_new(&loop, on_result, NULL, &upstream), 0);
    sockets_at_start = count_sockets();
}

static void teardown(void)
{
    unsigned count = results.count;
    nd_upstream_free(upstream);
    turn();
    ck_assert_uint_eq(results.count, count);
    ck_assert_int_eq(uv_loop_close(&loop), 0);
}

struct server no_server(const char *text, bool tcp)
{
    struct server server = { .tcp = tcp, .fd = -1, .peer = -1 };
    ck_assert_int_eq(nd_addr_parse(text, ND_DNS_PORT, &server.addr), 0);
    return server;
}

struct server start_server(const char *text, bool tcp)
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

void accept_connection(struct server *server)
{
    await_readable(server->fd);
    server->peer = accept(server->fd, NULL, NULL);
}

struct nd_exchange exchange_with(const struct server *server, uint32_t serial)
{
    struct nd_exchange exchange = { .server = server->addr, .tcp = server->tcp, .serial = serial };
    nd_key_init(&exchange.key, (const uint8_t *)"\2db\7example", ND_TYPE_A, ND_CLASS_IN);
    return exchange;
}

void ask(const struct server *server, uint32_t serial)
{
    struct nd_exchange exchange = exchange_with(server, serial);
    nd_upstream_send(upstream, &exchange);
}

void ask_afresh(const struct server *server, uint32_t serial)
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

struct query receive(struct server *server)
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
        ssize_t len = recvfrom(query.fd, query.msg, sizeof(query.msg), 0, &query.from.sa, &size);
        ck_assert_int_ge(len, 0);
        query.len = len;
    }
    return query;
}

void write_all(int fd, const uint8_t *bytes, size_t len)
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

void send_back(const struct query *query, const uint8_t *msg, size_t len)
{
    if (query->from.sa.sa_family) {
        sendto(query->fd, msg, len, 0, &query->from.sa, nd_addr_size(&query->from));
    } else {
        write_all(query->fd, (uint8_t[]){ len >> 8, len }, 2);
        write_all(query->fd, msg, len);
    }
}

void answer(struct query query)
{
    nd_put16(query.msg + ND_AT_FLAGS, ND_FLAG_QR);
    send_back(&query, query.msg, query.len);
}

struct query round_trip(struct server *server)
{
    ask(server, 0);
    struct query query = receive(server);
    unsigned replies = results.replies;
    answer(query);
    await_results(results.count + 1);
    ck_assert_uint_eq(results.replies, replies + 1);
    return query;
}

TCase *upstream_case(Suite *suite)
{
    TCase *tcase = unit_case(suite, "upstream");
    tcase_add_checked_fixture(tcase, setup, teardown);
    return tcase;
}
