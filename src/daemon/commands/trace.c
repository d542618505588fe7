/* The `trace` command, which sends a line for each reply. If the client reads too slowly, lines are
 * dropped, so that queries never wait for it. */
#include "daemon/commands/commands.h"

#include "daemon/commands/filter.h"
#include "daemon/commands/json.h"
#include "daemon/commands/walks.h"
#include "util/clock.h"

#define UNSENT_BYTES (256 * 1024)

struct trace {
    struct nd_list link;
    struct nd_control_call *call;
    struct nd_filter filter;
    json_int_t lost;

    bool folds;
    struct nd_walks walks;
    uv_timer_t timer; /* runs only if `folds` is set */
};

static json_t *describe(const struct nd_event *event, const struct nd_reply *reply)
{
    uint64_t inside_us = event->total_us - reply->client->queued_us;
    uint64_t slot_us = ND_MIN(reply->slot_ms * UINT64_C(1000), inside_us);

    /* clang-format off */
    json_auto_t *more = json_pack("{ss sb si so so so}",
        "client", nd_addr_text(event->client).s,
        "tcp", reply->client->tcp,
        "bytes", (int)reply->len,
        "socket_ms", nd_json_ms(reply->client->queued_us),
        "slot_ms", nd_json_ms(slot_us),
        "upstream_ms", nd_json_ms(reply->waited ? inside_us - slot_us : 0));
    /* clang-format on */

    json_t *line = nd_json_event(event);
    json_object_update(line, more);
    return line;
}

/* Once a line has been lost, no line is sent until the client has caught up and has been told how
 * many it lost. */
static bool is_behind(const struct trace *trace)
{
    return nd_control_unsent(trace->call) > (trace->lost ? 0 : UNSENT_BYTES);
}

static void send_line(void *ctx, json_t *line)
{
    struct trace *trace = ctx;
    trace->lost += is_behind(trace) || nd_control_send(trace->call, json_incref(line)) < 0;
    json_decref(line);
}

static void note_reply(struct trace *trace, const struct nd_event *event,
                       const struct nd_reply *reply)
{
    if (!nd_filter_matches_any_rcode(&trace->filter, event))
        return;

    /* A reply with an unwanted rcode gets no line. It must still reach nd_walks_note, because it
     * may end a walk, whose earlier steps are then not shown. */
    json_t *line = NULL;
    if (nd_filter_matches(&trace->filter, event)) {
        line = is_behind(trace) ? NULL : describe(event, reply);
        trace->lost += !line;
    }

    if (trace->folds)
        nd_walks_note(&trace->walks, event, line);
    else if (line)
        send_line(trace, line);
}

void nd_trace_reply(struct nd_list *traces, const struct nd_event *event,
                    const struct nd_reply *reply)
{
    ND_LIST_FOR_EACH (struct trace, trace, traces, link)
        note_reply(trace, event, reply);
}

static void on_timer(uv_timer_t *timer)
{
    nd_walks_expire(&ND_CONTAINER(timer, struct trace, timer)->walks, nd_now_ms());
}

static void free_trace(uv_handle_t *timer)
{
    free(ND_CONTAINER(timer, struct trace, timer));
}

static void on_drained(void *ctx, struct nd_control_call *call)
{
    struct trace *trace = ctx;
    if (trace->lost)
        nd_control_send(call, json_pack("{sI}", "lost", trace->lost));
    trace->lost = 0;
}

static void on_closed(void *ctx, struct nd_control_call *call)
{
    struct trace *trace = ctx;
    nd_control_finish(call);
    nd_list_remove(&trace->link);
    nd_walks_deinit(&trace->walks);
    uv_close((uv_handle_t *)&trace->timer, free_trace);
}

void nd_command_trace(void *ctx, struct nd_control_call *call, const json_t *request)
{
    struct nd_commands *commands = ctx;
    struct nd_filter filter;
    int folds = false;
    json_auto_t *rest = nd_filter_read(call, request, *commands->config, &filter);
    if (!rest || !nd_request_read(call, rest, "{s?b}", "fold", &folds))
        return;

    struct trace *trace = malloc(sizeof(*trace));
    if (!trace) {
        nd_control_reply(call, NULL);
        return;
    }
    *trace = (struct trace){ .call = call, .filter = filter, .folds = folds };
    nd_walks_init(&trace->walks, trace->filter.cluster_domain.wire, send_line, trace);
    uv_timer_init(commands->loop, &trace->timer);
    if (folds)
        uv_timer_start(&trace->timer, on_timer, ND_WALK_PAUSE_MS / 4, ND_WALK_PAUSE_MS / 4);

    nd_list_append(&commands->traces, &trace->link);
    nd_control_watch(call, &(struct nd_control_watcher){ on_drained, on_closed, trace });
    nd_control_send(call, json_pack("{sb}", "tracing", true));
}
