#include "daemon/observers.h"

#include "daemon/query_log.h"
#include "history/event.h"
#include "util/clock.h"

static void observe(struct nd_commands *commands, struct nd_event *event)
{
    event->pod = nd_pod_names_find(&commands->pods, event->client);
    nd_recorder_add(commands->recorder, event);
    nd_failing_note(&commands->failing, event);
    if (!nd_list_empty(&commands->tops))
        nd_top_count(&commands->tops, event);
    if ((*commands->config)->query_log)
        nd_query_log_write(*commands->config, event);
}

void nd_observe_reply(struct nd_commands *commands, const struct nd_reply *reply, uint64_t total_us)
{
    const struct nd_key *key = &reply->query->key;
    uint64_t now_ms = (reply->client->received_us + total_us - reply->client->queued_us) / 1000;
    struct nd_event event = {
        .client = &reply->client->addr,
        .question = key->len ? key->question : NULL,
        .answer = reply->answer,
        .rcode = reply->rcode,
        .outcome = reply->outcome,
        .count = 1,
        .total_us = ND_MIN(total_us, UINT32_MAX),
        .first_ms = now_ms,
        .last_ms = now_ms,
    };
    observe(commands, &event);

    if (!nd_list_empty(&commands->traces))
        nd_trace_reply(&commands->traces, &event, reply);
}

void nd_observe_kernel_hits(void *ctx, const struct nd_kernel_hits *hits)
{
    struct nd_event event = {
        .client = &hits->client,
        .question = hits->answer->body,
        .answer = hits->answer,
        .rcode = nd_answer_rcode(hits->answer),
        .outcome = ND_OUTCOME_HIT,
        .by_kernel = true,
        .count = hits->count,
        .first_ms = hits->first_ms,
        .last_ms = hits->last_ms,
    };
    observe(ctx, &event);
}

void nd_observe_lost_hits(void *ctx, uint32_t count)
{
    struct nd_commands *commands = ctx;
    struct nd_history_gap gap = { ND_GAP_UNTALLIED, .replies = count, .until_ms = nd_now_ms() };
    nd_history_add_gap(commands->recorder->history, &gap);
    nd_query_log_miss(*commands->config, count);
}
