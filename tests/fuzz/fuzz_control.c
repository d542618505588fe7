/* Fuzzes the control socket and the daemon's real commands. The input is all that a client
 * sends. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/un.h>

#include "config/scope.h"
#include "daemon/daemon.h"
#include "fixture.h"
#include "fuzz.h"
#include "util/clock.h"

#define MAX_BYTES (2 * ND_CONTROL_REQUEST_MAX)
#define MAX_TURNS (4 * MAX_BYTES)

#define MAX_FDS 128

static char folder[] = "/tmp/neardns-fuzz.XXXXXX";
static struct sockaddr_un control = { .sun_family = AF_UNIX };

static void remove_folder(void)
{
    unlink(control.sun_path);
    rmdir(folder);
}

static void prepare_process(void)
{
    REQUIRE(mkdtemp(folder));
    snprintf(control.sun_path, sizeof(control.sun_path), "%s/control", folder);
    atexit(remove_folder);

    /* libuv opens a pipe with its first loop, and never closes it. */
    REQUIRE(uv_default_loop());
}

static size_t count_fds(void)
{
    size_t count = 0;
    for (int fd = 0; fd < MAX_FDS; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

static void fill_cache(struct nd_daemon *daemon)
{
    struct fixture fixture;
    fixture_init(&fixture, nd_now_ms());
    fixture_fill(&fixture);
    fixture_copy(&fixture, daemon->resolver);
    fixture_deinit(&fixture);
}

static int stay_unconfined(ND_UNUSED void *ctx)
{
    return 0;
}

/* Starts a daemon that has no upstream, reads no files, and opens only the control socket. */
static struct nd_daemon *start_daemon(void)
{
    static union nd_addr listen;
    static struct nd_zone_options root;
    static struct nd_config config;
    REQUIRE(nd_addr_parse("127.0.0.1", ND_DNS_PORT, &listen) == 0);
    root = core_zone(".");
    nd_scopes_release(config.settings);
    config = (struct nd_config){ .listen = &listen,
                                 .listen_count = 1,
                                 .zones = &root,
                                 .zone_count = 1,
                                 .cache_bytes = 1 << 20,
                                 .history_bytes = 64 << 10,
                                 .max_udp_size = ND_UDP_MAX,
                                 .user = "root",
                                 .control_path = control.sun_path };
    REQUIRE(nd_scopes_create(&config) == 0);

    struct nd_daemon *daemon = allocate(sizeof(*daemon));
    daemon->config = &config;
    REQUIRE(nd_daemon_start(daemon) == 0);
    nd_reload_stop(&daemon->reload);
    daemon->restart.has_listeners = true;
    daemon->restart.life.cx.io.confine = stay_unconfined;
    fill_cache(daemon);
    while (daemon->restart.life.phase == ND_TAKING_OVER)
        uv_run(&daemon->loop, UV_RUN_NOWAIT);
    REQUIRE(daemon->restart.life.phase == ND_SERVING);
    return daemon;
}

/* Blank lines do not count, nor does what follows a line that is too long. */
static size_t count_requests(struct input input)
{
    size_t count = 0, len = 0;
    for (bool blank = true; input.len && len < ND_CONTROL_REQUEST_MAX;) {
        uint8_t byte = input_byte(&input);
        len = byte == '\n' ? 0 : len + 1;
        bool is_space = byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
        count += blank && (!is_space || len == ND_CONTROL_REQUEST_MAX);
        blank = byte == '\n' || (blank && is_space);
    }
    return count;
}

/* Each line is a JSON object and ends a reply, except for the rows of `show` and `settings`. */
static size_t count_replies(const char *output, size_t len)
{
    size_t count = 0;
    for (const char *line = output, *end; line < output + len; line = end + 1) {
        end = memchr(line, '\n', output + len - line);
        REQUIRE(end);
        json_auto_t *reply = json_loadb(line, end - line, JSON_REJECT_DUPLICATES, NULL);
        REQUIRE(json_is_object(reply));
        count += !json_object_get(reply, "records") && !json_object_get(reply, "setting");
    }
    return count;
}

static bool has_endless_call(const struct nd_daemon *daemon)
{
    return !nd_list_empty(&daemon->commands.tops) || !nd_list_empty(&daemon->commands.traces) ||
           daemon->reload.call_count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static char output[4 << 20];
    struct input input = { data, ND_MIN(size, MAX_BYTES) };
    if (!control.sun_path[0])
        prepare_process();
    size_t fds_before = count_fds();
    struct nd_daemon *daemon = start_daemon();

    int client = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    REQUIRE(client >= 0 && connect(client, (struct sockaddr *)&control, sizeof(control)) == 0);
    REQUIRE(write(client, input.bytes, input.len) == (ssize_t)input.len &&
            shutdown(client, SHUT_WR) == 0);

    size_t len = 0;
    bool ended = false;
    for (int turns = 0; !ended && !has_endless_call(daemon); turns++) {
        REQUIRE(turns < MAX_TURNS && len < sizeof(output));
        uv_run(&daemon->loop, UV_RUN_NOWAIT);
        ssize_t got = read(client, output + len, sizeof(output) - len);
        ended = got == 0 || (got < 0 && errno != EAGAIN);
        len += ND_MAX(got, 0);
    }

    size_t replies = count_replies(output, len), requests = count_requests(input);
    REQUIRE(ended ? replies == requests : replies <= requests);
    close(client);
    nd_reload_pass_on(&daemon->reload);
    nd_daemon_deinit(daemon);
    nd_cache_free(daemon->cache);
    free(daemon);
    REQUIRE(count_fds() == fds_before);
    return 0;
}
