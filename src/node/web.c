#include "node/web.h"

#include <errno.h>
#include <microhttpd.h>
#include <string.h>

#include "util/log.h"

#define MAX_CONNECTIONS 32
#define IDLE_TIMEOUT_S 5

#define HEADING(name, type, help) \
    "# HELP neardns_node_" name " " help "\n# TYPE neardns_node_" name " " type "\n"
#define METRIC(name, type, help) HEADING(name, type, help) "neardns_node_" name " %u\n"

static void write_metrics(FILE *out, const struct nd_status *status)
{
    static const char *const reasons[ND_STATE_COUNT] = {
        [ND_SETUP] = "setup",         [ND_PAUSED] = "paused",     [ND_FIREWALL] = "firewall",
        [ND_NO_DAEMON] = "no_daemon", [ND_NO_REPLY] = "no_reply", [ND_BAD_REPLY] = "bad_reply",
    };
    enum nd_state state = status->state;

    fprintf(out, METRIC("intercepting", "gauge", "Whether DNS traffic goes to neardnsd."),
            state == ND_INTERCEPTING);
    fputs(HEADING("not_intercepting", "gauge", "1 for the reason why it does not."), out);
    for (enum nd_state reason = ND_INTERCEPTING + 1; reason < ND_STATE_COUNT; reason++)
        fprintf(out, "neardns_node_not_intercepting{reason=\"%s\"} %d\n", reasons[reason],
                state == reason);
    fprintf(out, METRIC("fail_opens_total", "counter", "Times that interception stopped."),
            (unsigned)status->fail_opens);
    fprintf(out, METRIC("setup_errors_total", "counter", "Failed checks of routes and rules."),
            (unsigned)status->setup_errors);
}

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned code, const char *text)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;

    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, "text/plain; version=0.0.4");
    enum MHD_Result result = MHD_queue_response(connection, code, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result on_request(void *status, struct MHD_Connection *connection, const char *path,
                                  ND_UNUSED const char *method, ND_UNUSED const char *version,
                                  ND_UNUSED const char *body, ND_UNUSED size_t *body_len,
                                  ND_UNUSED void **request)
{
    if (strcmp(path, "/livez") == 0)
        return respond(connection, MHD_HTTP_OK, "OK");
    if (strcmp(path, "/metrics") != 0)
        return respond(connection, MHD_HTTP_NOT_FOUND, "try /metrics or /livez\n");

    char text[2048];
    FILE *out = fmemopen(text, sizeof(text), "w");
    if (!out)
        return MHD_NO;
    write_metrics(out, status);
    return fclose(out) == 0 ? respond(connection, MHD_HTTP_OK, text) : MHD_NO;
}

struct MHD_Daemon *nd_web_start(const union nd_addr *addr, struct nd_status *status)
{
    unsigned flags = MHD_USE_POLL_INTERNAL_THREAD;
    if (addr->sa.sa_family == AF_INET6)
        flags |= MHD_USE_DUAL_STACK;

    struct MHD_Daemon *server = MHD_start_daemon(
        flags, nd_addr_port(addr), NULL, NULL, on_request, status, MHD_OPTION_SOCK_ADDR, &addr->sa,
        MHD_OPTION_LISTENING_ADDRESS_REUSE, 1, MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_S, MHD_OPTION_END);
    if (!server)
        nd_log("cannot serve HTTP on %s: %s", nd_addr_text(addr).s, strerror(errno));
    return server;
}

void nd_web_stop(struct MHD_Daemon *server)
{
    if (server)
        MHD_stop_daemon(server);
}
