#include "http/http.h"

#include <errno.h>
#include <microhttpd.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>

#include "http/metrics.h"
#include "http/seats.h"
#include "util/macro.h"

#define DEAD_AFTER_MS 1000 /* of lateness */
#define REPORT_WAIT_MS 100

#define MAX_CONNECTIONS (ND_HTTP_SEATS + 16) /* one that is cut off takes a moment to go */
#define IDLE_TIMEOUT_S 5

struct nd_http {
    struct MHD_Daemon *server;
    int quiesced_fd; /* which libmicrohttpd may use until it stops; or -1 */
    nd_http_wake_fn *wake;
    void *ctx;
    _Atomic uint64_t beat_ms;
    atomic_bool ready;

    pthread_mutex_t lock; /* held only to pass a report, so the loop never waits for a scrape */
    pthread_cond_t published;
    struct nd_report *incoming;
    bool closing; /* the loop is waiting for the HTTP thread, and will publish nothing */

    /* The HTTP thread's own. */
    struct nd_report *report;
    struct nd_seats seats;
};

/* A clock that stops in a suspend, when the loop is not at fault. */
static uint64_t monotonic_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * UINT64_C(1000) + now.tv_nsec / 1000000;
}

static uint64_t late_ms(const struct nd_http *http)
{
    uint64_t due_ms = http->beat_ms + ND_HEARTBEAT_MS, now_ms = monotonic_ms();
    return now_ms > due_ms ? now_ms - due_ms : 0;
}

static void take_incoming(struct nd_http *http)
{
    if (http->incoming) {
        nd_report_free(http->report);
        http->report = ND_MOVE(http->incoming);
    }
}

static void update_report(struct nd_http *http)
{
    uint64_t end_ms = monotonic_ms() + (late_ms(http) > DEAD_AFTER_MS ? 0 : REPORT_WAIT_MS);
    struct timespec end = { end_ms / 1000, end_ms % 1000 * 1000000 };

    pthread_mutex_lock(&http->lock);
    take_incoming(http);
    http->wake(http->ctx);
    for (int error = 0; !http->incoming && !http->closing && !error;)
        error = pthread_cond_clockwait(&http->published, &http->lock, CLOCK_MONOTONIC, &end);
    take_incoming(http);
    pthread_mutex_unlock(&http->lock);
}

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status, const char *text,
                               const char *type)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;

    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result say(struct MHD_Connection *connection, unsigned status, const char *text)
{
    return respond(connection, status, text, "text/plain; charset=utf-8");
}

static enum MHD_Result serve_metrics(struct nd_http *http, struct MHD_Connection *connection)
{
    update_report(http);

    char *text = NULL;
    size_t len;
    FILE *out = http->report ? open_memstream(&text, &len) : NULL;
    if (!out)
        return say(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "no figures yet\n");

    nd_metrics_write(out, http->report, late_ms(http));
    bool failed = ferror(out);
    failed |= fclose(out) != 0 || !text;
    enum MHD_Result result =
        failed ? MHD_NO
               : respond(connection, MHD_HTTP_OK, text, "text/plain; version=0.0.4; charset=utf-8");
    free(text);
    return result;
}

/* Upstream trouble fails no probe: a restart would only lose the cache that hides it.
 *
 * Answering at the first call makes libmicrohttpd read no body and close the connection, so no
 * client holds a seat between requests, or stays with a daemon that has handed over. */
static enum MHD_Result on_request(void *ctx, struct MHD_Connection *connection, const char *path,
                                  const char *method, ND_UNUSED const char *version,
                                  ND_UNUSED const char *body, ND_UNUSED size_t *body_len,
                                  ND_UNUSED void **request)
{
    struct nd_http *http = ctx;
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return say(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "only GET and HEAD\n");
    if (strcmp(path, "/metrics") == 0)
        return serve_metrics(http, connection);

    bool is_readiness = strcmp(path, "/readyz") == 0;
    if (!is_readiness && strcmp(path, "/livez") != 0 && strcmp(path, "/health") != 0)
        return say(connection, MHD_HTTP_NOT_FOUND, "try /metrics, /livez, /readyz or /health\n");
    if (late_ms(http) > DEAD_AFTER_MS)
        return say(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "the event loop is stalled\n");
    if (is_readiness && !http->ready)
        return say(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "not serving\n");
    return say(connection, MHD_HTTP_OK, "OK");
}

static void on_connection(void *ctx, struct MHD_Connection *connection, ND_UNUSED void **state,
                          enum MHD_ConnectionNotificationCode event)
{
    struct nd_http *http = ctx;
    int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    if (event == MHD_CONNECTION_NOTIFY_STARTED)
        nd_seats_take(&http->seats, fd);
    else
        nd_seats_leave(&http->seats, fd);
}

/* 0 if fd is not open. */
static ino_t inode_of(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? status.st_ino : 0;
}

static struct MHD_Daemon *start_server(struct nd_http *http, int fd)
{
    ino_t inode = inode_of(fd);

    /* Without ITC, stopping would shut the socket down, also for a process that shares it. */
    struct MHD_Daemon *server =
        MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, on_request,
                         http, MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_NOTIFY_CONNECTION,
                         on_connection, http, MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
                         MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_S, MHD_OPTION_END);

    /* libmicrohttpd closes the socket on some failures only; not when descriptors run out. */
    if (!server && inode_of(fd) == inode)
        close(fd);
    return server;
}

int nd_http_new(int fd, nd_http_wake_fn *wake, void *ctx, struct nd_http **out)
{
    struct nd_http *http = malloc(sizeof(*http));
    if (!http) {
        close(fd);
        return -ENOMEM;
    }
    *http = (struct nd_http){
        .quiesced_fd = -1,
        .wake = wake,
        .ctx = ctx,
        .beat_ms = monotonic_ms(),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .published = PTHREAD_COND_INITIALIZER,
    };

    nd_seats_init(&http->seats);

    http->server = start_server(http, fd);
    if (!http->server) {
        free(http);
        return -EIO;
    }
    *out = http;
    return 0;
}

void nd_http_quiesce(struct nd_http *http)
{
    http->quiesced_fd = MHD_quiesce_daemon(http->server);
}

void nd_http_free(struct nd_http *http)
{
    if (!http)
        return;

    pthread_mutex_lock(&http->lock);
    http->closing = true;
    pthread_cond_signal(&http->published);
    pthread_mutex_unlock(&http->lock);

    MHD_stop_daemon(http->server);
    nd_closep(&http->quiesced_fd);
    nd_report_free(http->incoming);
    nd_report_free(http->report);
    free(http);
}

void nd_http_beat(struct nd_http *http)
{
    http->beat_ms = monotonic_ms();
}

void nd_http_set_ready(struct nd_http *http, bool ready)
{
    http->ready = ready;
}

void nd_http_publish(struct nd_http *http, struct nd_report *report)
{
    pthread_mutex_lock(&http->lock);
    struct nd_report *unread = http->incoming;
    http->incoming = report;
    pthread_cond_signal(&http->published);
    pthread_mutex_unlock(&http->lock);
    nd_report_free(unread);
}
