/* Keeps the HTTP server in step with the `http` setting. DNS never depends on it: while its port is
 * taken, the daemon serves without it and keeps trying. */
#pragma once

#include <stdint.h>
#include <uv.h>

#include "http/http.h"

struct nd_daemon;

struct nd_web {
    struct nd_http *http; /* or NULL */
    union nd_addr addr;   /* the one last tried */
    uint64_t retry_ms;

    /* After a hand-over, it finishes the requests that it had accepted. */
    struct nd_http *leaving;
    uint64_t leaving_until_ms;

    uv_async_t wake;
};

void nd_web_init(struct nd_daemon *daemon);
void nd_web_deinit(struct nd_daemon *daemon);

/* Call at each heartbeat, and when the daemon starts or stops serving. */
void nd_web_beat(struct nd_daemon *daemon);
