#include "http/http.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "http/metrics.h"
#include "http/server.h"
#include "util/macro.h"

#define DEAD_AFTER_MS 1000 /* a heartbeat that is this late fails the probes */
#define REPORT_WAIT_MS 100

struct nd_http {
    struct nd_http_server *server;
    nd_http_wake_fn *wake;
    void *ctx;
    _Atomic uint64_t beat_ms;
    atomic_bool ready;

    pthread_mutex_t lock; /* held only to pass a report, so a scrape cannot stall the loop */
    pthread_cond_t published;
    struct nd_report *incoming;
    bool closing; /* the loop is waiting for the HTTP thread, and will publish nothing */

    struct nd_report *report; /* the latest report; only the HTTP thread uses it */
};

/* This clock stops during a suspend, so a suspend does not look like a stalled loop. */
static uint64_t monotonic_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * UINT64_C(1000) + now.tv_nsec / 1000000;
}

static void init_monotonic_cond(pthread_cond_t *cond)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(cond, &attributes);
    pthread_condattr_destroy(&attributes);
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

/* Asks the loop for a new report, and waits briefly for it unless the loop is already stalled. */
static void update_report(struct nd_http *http)
{
    uint64_t end_ms = monotonic_ms() + (late_ms(http) > DEAD_AFTER_MS ? 0 : REPORT_WAIT_MS);
    struct timespec end = { end_ms / 1000, end_ms % 1000 * 1000000 };

    pthread_mutex_lock(&http->lock);
    take_incoming(http);
    http->wake(http->ctx);
    for (int error = 0; !http->incoming && !http->closing && !error;)
        error = pthread_cond_timedwait(&http->published, &http->lock, &end);
    take_incoming(http);
    pthread_mutex_unlock(&http->lock);
}

/* A failing upstream does not fail any probe. A restart would not mend the upstream, and would
 * interrupt the cache that is still answering. */
static enum nd_http_status write_page(void *ctx, const char *path, FILE *body)
{
    struct nd_http *http = ctx;
    if (strcmp(path, "/metrics") == 0) {
        update_report(http);
        if (!http->report)
            return nd_http_say(body, ND_HTTP_UNAVAILABLE,
                               "no metrics yet: the event loop has not reported any\n");
        nd_metrics_write(body, http->report, late_ms(http));
        return ND_HTTP_OK;
    }

    bool is_readiness = strcmp(path, "/readyz") == 0;
    if (!is_readiness && strcmp(path, "/livez") != 0 && strcmp(path, "/health") != 0)
        return nd_http_say(body, ND_HTTP_NOT_FOUND,
                           "no such page; try /metrics, /livez, /readyz or /health\n");
    if (late_ms(http) > DEAD_AFTER_MS)
        return nd_http_say(body, ND_HTTP_UNAVAILABLE, "the event loop is stalled\n");
    if (is_readiness && !http->ready)
        return nd_http_say(body, ND_HTTP_UNAVAILABLE, "the daemon is not serving queries\n");
    return nd_http_say(body, ND_HTTP_OK, "OK");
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
    };
    init_monotonic_cond(&http->published);

    int ret = nd_http_server_new(fd, write_page, http, &http->server);
    if (ret < 0)
        free(http);
    else
        *out = http;
    return ret;
}

void nd_http_quiesce(struct nd_http *http)
{
    nd_http_server_quiesce(http->server);
}

void nd_http_free(struct nd_http *http)
{
    if (!http)
        return;

    pthread_mutex_lock(&http->lock);
    http->closing = true;
    pthread_cond_signal(&http->published);
    pthread_mutex_unlock(&http->lock);

    nd_http_server_free(http->server);
    nd_report_free(http->incoming);
    nd_report_free(http->report);
    free(http);
}

void nd_http_beat(struct nd_http *http, bool ready)
{
    http->beat_ms = monotonic_ms();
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
