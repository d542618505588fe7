/* Starts, moves and stops the HTTP server to follow the `http` setting. DNS never depends on it: if
 * the HTTP port is taken, the daemon serves DNS anyway and keeps trying to open the port. */
#pragma once

#include <stdint.h>
#include <uv.h>

#include "daemon/monitor.h"
#include "daemon/restart/sockets.h"
#include "http/http.h"
#include "life/phase.h"

struct nd_web {
    struct nd_monitor *monitor;
    struct nd_sockets *sockets;

    struct nd_http *http; /* or NULL */
    union nd_addr addr;   /* the address that was last tried */
    uint64_t retry_ms;

    /* After a hand-over, the server moves here to finish the requests that it had accepted. */
    struct nd_http *leaving;
    uint64_t leaving_until_ms;

    uv_async_t wake;
};

void nd_web_init(struct nd_web *web, uv_loop_t *loop, struct nd_monitor *monitor,
                 struct nd_sockets *sockets);
void nd_web_deinit(struct nd_web *web);

/* Call this at each heartbeat, and on entering a phase. `addr` is the `http` setting. */
void nd_web_beat(struct nd_web *web, enum nd_phase phase, const union nd_addr *addr);
