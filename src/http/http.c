#include "http/http.h"

#include <errno.h>
#include <microhttpd.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "http/metrics.h"
#include "util/macro.h"

#define DEAD_AFTER_MS 1000 /* of lateness */
#define REPORT_WAIT_MS 100

#define MAX_CONNECTIONS 128
#define MAX_CONNECTIONS_PER_ADDRESS 32
#define IDLE_TIMEOUT_S 5

struct nd_http {
    struct MHD_Daemon *server;
    nd_http_wake_fn *wake;
    void *ctx;
    _Atomic uint64_t beat_ms;
    atomic_bool ready;

    pthread_mutex_t lock; /* held only to pass a report, so the loop never waits for a scrape */
    pthread_cond_t published;
    struct nd_report *incoming;

    struct nd_report *report; /* the HTTP thread's */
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
    for (int error = 0; !http->incoming && !error;)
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

/* Upstream trouble fails no probe: a restart would only lose the cache that hides it. */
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

int nd_http_new(int fd, nd_http_wake_fn *wake, void *ctx, struct nd_http **out)
{
    struct nd_http *http = malloc(sizeof(*http));
    if (!http) {
        close(fd);
        return -ENOMEM;
    }
    *http = (struct nd_http){
        .wake = wake,
        .ctx = ctx,
        .beat_ms = monotonic_ms(),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .published = PTHREAD_COND_INITIALIZER,
    };

    /* Without ITC, stopping would shut the socket down, also for a process that shares it. */
    http->server = MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
                                    on_request, http, MHD_OPTION_LISTEN_SOCKET, fd,
                                    MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
                                    MHD_OPTION_PER_IP_CONNECTION_LIMIT, MAX_CONNECTIONS_PER_ADDRESS,
                                    MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_S, MHD_OPTION_END);
    if (!http->server) {
        free(http);
        return -EIO;
    }
    *out = http;
    return 0;
}

void nd_http_free(struct nd_http *http)
{
    if (!http)
        return;
    MHD_stop_daemon(http->server);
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
