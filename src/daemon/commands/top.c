/* The `top` command, which sends a summary of each second. Clients that use the same filter share
 * one `struct top`. Replies are counted only while some client is watching. */
#include "daemon/commands/commands.h"

#include <string.h>

#include "daemon/commands/filter.h"
#include "daemon/commands/json.h"
#include "daemon/commands/tally.h"
#include "util/clock.h"
#include "util/random.h"

#define FRAME_MS 1000
#define SHOWN 20
#define MAX_FILTERS 4 /* each filter costs 2 MB, and some time on every reply */

struct top {
    struct nd_list link;
    uv_timer_t timer;
    struct nd_commands *commands;
    struct nd_control_call *calls[ND_CONTROL_MAX_CLIENTS];
    size_t call_count;

    json_t *request;
    struct nd_filter filter;
    uint64_t began_ms;
    struct nd_stats before;
    struct nd_tally tally;
};

void nd_top_count(struct nd_list *tops, const struct nd_event *event)
{
    ND_LIST_FOR_EACH (struct top, top, tops, link) {
        const struct nd_filter *filter = &top->filter;
        if (nd_filter_matches(filter, event))
            nd_tally_count(&top->tally, event);
        else if (filter->rcodes & 1U << ND_NXDOMAIN && nd_filter_matches_any_rcode(filter, event))
            nd_tally_mention(&top->tally, event);
    }
}

static json_t *label_name(ND_UNUSED const struct top *top, const struct nd_busy_row *row)
{
    return json_pack("{ss}", "name", nd_name_text(row->key).s);
}

static json_t *label_client(const struct top *top, const struct nd_busy_row *row)
{
    union nd_addr client = nd_addr_unmapped(row->key);
    return json_pack("{ss ss?}", "client", nd_addr_host_text(&client).s, "pod",
                     nd_pod_names_find(&top->commands->pods, &client));
}

static json_t *ranking(const struct top *top, const struct nd_busiest *table,
                       json_t *(*label)(const struct top *top, const struct nd_busy_row *row))
{
    const struct nd_busy_row *rows[SHOWN];
    size_t shown = nd_busiest_rank(table, rows, SHOWN);

    json_t *list = json_array();
    for (size_t i = 0; i < shown; i++) {
        /* clang-format off */
        json_auto_t *counts = json_pack("{si si si si si so}",
            "queries", rows[i]->queries,
            "steps", rows[i]->steps,
            "misses", rows[i]->misses,
            "nxdomain", rows[i]->nxdomain,
            "errors", rows[i]->errors,
            "max_ms", nd_json_ms(rows[i]->max_us));
        /* clang-format on */

        json_t *row = label(top, rows[i]);
        json_object_update(row, counts);
        json_array_append_new(list, row);
    }
    return list;
}

static json_t *add_rankings(const struct top *top, json_t *object)
{
    json_object_set_new(object, "names", ranking(top, &top->tally.names, label_name));
    json_object_set_new(object, "clients", ranking(top, &top->tally.clients, label_client));
    return object;
}

/* Collects the hits that the kernel cache has not reported yet, and then reads the counters. */
static const struct nd_stats *current_stats(const struct nd_commands *commands)
{
    nd_publisher_collect_all(commands->monitor->publisher);
    return nd_monitor_stats(commands->monitor);
}

static void on_frame(uv_timer_t *timer)
{
    struct top *top = ND_CONTAINER(timer, struct top, timer);
    const struct nd_stats *stats = current_stats(top->commands);
    uint64_t now_ms = nd_now_ms();

    json_auto_t *frame = nd_json_period(stats, &top->before, now_ms - top->began_ms);
    add_rankings(top, frame);
    nd_tally_fold(&top->tally, top->filter.cluster_domain.wire);
    json_object_set_new(frame, "folded", add_rankings(top, json_object()));

    /* A client that has fallen behind skips frames, so that it is never shown old figures. */
    for (size_t i = 0; i < top->call_count; i++)
        if (!nd_control_unsent(top->calls[i]))
            nd_control_send(top->calls[i], json_incref(frame));

    top->began_ms = now_ms;
    top->before = *stats;
    nd_tally_clear(&top->tally);
}

static void free_top(uv_handle_t *timer)
{
    free(ND_CONTAINER(timer, struct top, timer));
}

static void on_closed(void *ctx, struct nd_control_call *call)
{
    struct top *top = ctx;
    size_t at = 0;
    while (top->calls[at] != call)
        at++;
    top->calls[at] = top->calls[--top->call_count];
    nd_control_finish(call);

    if (top->call_count == 0) {
        nd_list_remove(&top->link);
        json_decref(top->request);
        uv_close((uv_handle_t *)&top->timer, free_top);
    }
}

static struct top *new_top(struct nd_commands *commands, const json_t *request,
                           const struct nd_filter *filter)
{
    struct top *top = calloc(1, sizeof(*top));
    if (!top)
        return NULL;

    top->commands = commands;
    top->request = json_incref((json_t *)request);
    top->filter = *filter;
    nd_random_fill(&top->tally.secret, sizeof(top->tally.secret));
    top->began_ms = nd_now_ms();
    top->before = *current_stats(commands);
    uv_timer_init(commands->loop, &top->timer);
    uv_timer_start(&top->timer, on_frame, FRAME_MS, FRAME_MS);
    nd_list_append(&commands->tops, &top->link);
    return top;
}

void nd_command_top(void *ctx, struct nd_control_call *call, const json_t *request)
{
    struct nd_commands *commands = ctx;
    struct nd_filter filter;
    json_auto_t *rest = nd_filter_read(call, request, *commands->config, &filter);
    if (!rest)
        return;

    struct top *top = NULL;
    size_t filters = 0;
    ND_LIST_FOR_EACH (struct top, each, &commands->tops, link) {
        filters++;
        if (json_equal(each->request, request))
            top = each;
    }
    if (!top && filters == MAX_FILTERS) {
        nd_control_fail(call, "top is running with %d other filters; stop one", MAX_FILTERS);
        return;
    }

    top = top ? top : new_top(commands, request, &filter);
    if (!top || top->call_count == ND_LEN(top->calls)) {
        nd_control_reply(call, NULL);
        return;
    }
    top->calls[top->call_count++] = call;
    nd_control_watch(call, &(struct nd_control_watcher){ .closed = on_closed, .ctx = top });
}
