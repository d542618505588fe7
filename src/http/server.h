/* Serves pages of text over HTTP, on a thread of its own. */
#pragma once

#include <stdio.h>

enum nd_http_status {
    ND_HTTP_OK = 200,
    ND_HTTP_NOT_FOUND = 404,
    ND_HTTP_UNAVAILABLE = 503
};

struct nd_http_server;

/* Writes the page for a GET or HEAD request, on the server's thread. The page /metrics is sent with
 * Prometheus's content type, and all others as plain text. */
typedef enum nd_http_status nd_http_page_fn(void *ctx, const char *path, FILE *body);

/* Serves HTTP on a listening socket, and takes ownership of it even on failure. Another process may
 * share the socket. Returns 0 or a negative errno. */
int nd_http_server_new(int fd, nd_http_page_fn *page, void *ctx, struct nd_http_server **out);

/* Stops accepting connections, but still answers the clients that are connected. */
void nd_http_server_quiesce(struct nd_http_server *server);

/* Waits for the thread to end. Closes the socket without shutting it down, so another process can
 * go on using it. Accepts NULL. */
void nd_http_server_free(struct nd_http_server *server);

/* Writes `text` as the whole page, and returns `status`. */
static inline enum nd_http_status nd_http_say(FILE *body, enum nd_http_status status,
                                              const char *text)
{
    fputs(text, body);
    return status;
}
