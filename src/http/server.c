#include "http/server.h"

#include <errno.h>
#include <microhttpd.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

#include "util/macro.h"

#define MAX_CLIENTS 128
/* A connection that was shut down takes a moment to close. */
#define MAX_CONNECTIONS (MAX_CLIENTS + 16)
#define IDLE_TIMEOUT_S 5

struct nd_http_server {
    struct MHD_Daemon *mhd;
    int quiesced_fd; /* the listening socket once quiesced, or -1; MHD uses it until it stops */
    nd_http_page_fn *page;
    void *ctx;

    int clients[MAX_CLIENTS]; /* a ring of sockets in order of arrival; -1 where free */
    size_t next_client;
};

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status, const char *text,
                               bool is_metrics)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;

    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                            is_metrics ? "text/plain; version=0.0.4; charset=utf-8"
                                       : "text/plain; charset=utf-8");
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

/* This responds at libmicrohttpd's first call for a request. The library then reads no request body
 * and closes the connection. So no client stays connected between requests, or stays with an old
 * daemon after a hand-over. */
static enum MHD_Result on_request(void *ctx, struct MHD_Connection *connection, const char *path,
                                  const char *method, ND_UNUSED const char *version,
                                  ND_UNUSED const char *upload, ND_UNUSED size_t *upload_len,
                                  ND_UNUSED void **request)
{
    struct nd_http_server *server = ctx;
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return respond(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "only GET and HEAD are supported\n",
                       false);

    char *text = NULL;
    size_t len;
    FILE *body = open_memstream(&text, &len);
    if (!body)
        return MHD_NO;

    enum nd_http_status status = server->page(server->ctx, path, body);
    bool is_metrics = status == ND_HTTP_OK && strcmp(path, "/metrics") == 0;
    bool failed = ferror(body);
    failed |= fclose(body) != 0 || !text;
    enum MHD_Result result = failed ? MHD_NO : respond(connection, status, text, is_metrics);
    free(text);
    return result;
}

/* Limits the number of open connections by shutting down the oldest. If the newest were refused
 * instead, stuck clients could make a liveness probe fail, which would restart the process. A limit
 * for each address would not help, because the kubelet shares its address with the whole node. */
static void on_connection(void *ctx, struct MHD_Connection *connection, ND_UNUSED void **state,
                          enum MHD_ConnectionNotificationCode event)
{
    struct nd_http_server *server = ctx;
    int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        int *oldest = &server->clients[server->next_client++ % MAX_CLIENTS];
        if (*oldest >= 0)
            shutdown(*oldest, SHUT_RDWR);
        *oldest = fd;
        return;
    }
    for (size_t i = 0; i < MAX_CLIENTS; i++)
        if (server->clients[i] == fd)
            server->clients[i] = -1;
}

/* Returns 0 if fd is not open. */
static ino_t inode_of(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? status.st_ino : 0;
}

int nd_http_server_new(int fd, nd_http_page_fn *page, void *ctx, struct nd_http_server **out)
{
    struct nd_http_server *server = malloc(sizeof(*server));
    if (!server) {
        close(fd);
        return -ENOMEM;
    }
    *server = (struct nd_http_server){ .quiesced_fd = -1, .page = page, .ctx = ctx };
    memset(server->clients, -1, sizeof(server->clients));

    /* Without MHD_USE_ITC, libmicrohttpd stops its thread by shutting the socket down, which would
     * also break the socket for a process that shares it. */
    ino_t inode = inode_of(fd);
    server->mhd =
        MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, on_request,
                         server, MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_NOTIFY_CONNECTION,
                         on_connection, server, MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
                         MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_S, MHD_OPTION_END);
    if (!server->mhd) {
        /* libmicrohttpd closes the socket after some failures, but not when descriptors have run
         * out. The inode shows whether fd is still the same socket. */
        if (inode_of(fd) == inode)
            close(fd);
        free(server);
        return -EIO;
    }
    *out = server;
    return 0;
}

void nd_http_server_quiesce(struct nd_http_server *server)
{
    server->quiesced_fd = MHD_quiesce_daemon(server->mhd);
}

void nd_http_server_free(struct nd_http_server *server)
{
    if (!server)
        return;
    MHD_stop_daemon(server->mhd);
    nd_closep(&server->quiesced_fd);
    free(server);
}
