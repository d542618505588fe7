/* The daemon's metrics and health probes over HTTP. They are served by a separate thread that never
 * waits long for the event loop, so they can report that the loop is stuck. Call these functions
 * from the loop's thread. */
#pragma once

#include <stdbool.h>

#include "stats/report.h"

#define ND_HEARTBEAT_MS 100

struct nd_http;

/* Called on the HTTP thread: asks the loop to call nd_http_publish soon. Must not block. */
typedef void nd_http_wake_fn(void *ctx);

/* Serves HTTP on a listening socket, and takes ownership of it even on failure. Another process may
 * share the socket. At first /livez succeeds and /readyz fails. Returns 0 or a negative errno. */
int nd_http_new(int fd, nd_http_wake_fn *wake, void *ctx, struct nd_http **out);

/* Stops accepting connections, but still answers the clients that are connected. */
void nd_http_quiesce(struct nd_http *http);

/* Closes the socket without shutting it down, so another process can go on using it. Accepts
 * NULL. */
void nd_http_free(struct nd_http *http);

/* The loop's heartbeat. Call it every ND_HEARTBEAT_MS. `ready` decides whether /readyz succeeds. */
void nd_http_beat(struct nd_http *http, bool ready);

/* Takes ownership of the report. A scrape that gets no new report in time is given the previous
 * one. */
void nd_http_publish(struct nd_http *http, struct nd_report *report);
