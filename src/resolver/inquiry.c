#include "resolver/inquiry.h"

#include <string.h>

#include "resolver/policy.h"
#include "resolver/send.h"

void nd_inquiry_begin(struct nd_inquiry *inquiry, struct nd_zone *zone, uint32_t serial)
{
    inquiry->zone = zone;
    inquiry->serial = serial;
    inquiry->asks_everyone = false;
    memset(inquiry->attempts, 0, zone->options.server_count * sizeof(inquiry->attempts[0]));
}

static struct nd_addressee addressee(const struct nd_context *cx, const struct nd_inquiry *inquiry,
                                     size_t rank)
{
    struct nd_zone *zone = inquiry->zone;
    return (struct nd_addressee){ &zone->servers[rank], &inquiry->key, zone->options.tcp,
                                  zone->options.is_cluster_domain, cx->now_ms };
}

static void report_failure(struct nd_context *cx, const struct nd_inquiry *inquiry, size_t rank)
{
    const struct nd_attempt *attempt = &inquiry->attempts[rank];
    struct nd_server *server = &inquiry->zone->servers[rank];
    if (attempt->state != ND_ATTEMPT_FAILED || nd_server_is_down(server))
        return;

    nd_server_note_failure(server, attempt->error, attempt->began_ms, cx->now_ms);
    nd_notify(cx, (struct nd_notice){ .kind = ND_NOTICE_SERVER_FAILED_QUERY,
                                      .zone = inquiry->zone->options.name.wire,
                                      .addr = &server->addr,
                                      .key = &inquiry->key,
                                      .error = attempt->error });
}

/* Whether the server's allowance covers the send. A first re-send usually makes up for a lost
 * packet, whereas later re-sends more often chase a slow name. So only a first re-send for which a
 * client waits may use the allowance's reserve. */
static bool can_pay(const struct nd_attempt *attempt, const struct nd_addressee *to,
                    enum nd_send_reason reason, bool urgent)
{
    if (nd_server_is_down(to->server))
        return reason == ND_SEND_FIRST && nd_server_has_outage_query(to->server, true, to->now_ms);
    return !nd_is_resend(reason) ||
           nd_server_has_resend(to->server, urgent && !attempt->silences, to->now_ms);
}

static void pay(struct nd_context *cx, struct nd_zone *zone, struct nd_server *server,
                enum nd_send_reason reason)
{
    if (nd_server_is_down(server)) {
        nd_server_take_outage_query(server, cx->now_ms);
    } else if (nd_is_resend(reason)) {
        nd_server_take_resend(server);
        cx->stats->upstream_resends++;
    } else if (reason == ND_SEND_FIRST) {
        nd_server_earn_resend(server, zone->load.active);
        nd_budget_note_first_send(&zone->budget);
    }
}

/* Records that a send has gone unanswered. The first time counts towards slowing the refreshes.
 * After that, the silence may be due to a forwarding loop, so it probes for a loop. */
static void note_silence(struct nd_context *cx, struct nd_zone *zone, struct nd_server *server,
                         struct nd_attempt *attempt)
{
    if (server->health != ND_SERVER_UP)
        return;
    if (!attempt->was_overdue)
        nd_budget_note_overdue(&zone->budget, zone->options.refresh_rate, cx->now_ms);
    else
        nd_send_loop_probe(cx, zone, server);
    attempt->was_overdue = true;
}

static void ask(struct nd_context *cx, struct nd_inquiry *inquiry, size_t rank, bool urgent)
{
    struct nd_attempt *attempt = &inquiry->attempts[rank];
    struct nd_addressee to = addressee(cx, inquiry, rank);
    struct nd_step step;
    if (!nd_attempt_next(attempt, &to, &step))
        return;

    if (step.reason == ND_SEND_AFTER_SILENCE)
        note_silence(cx, inquiry->zone, to.server, attempt);
    if (!can_pay(attempt, &to, step.reason, urgent)) {
        nd_attempt_unpaid(attempt, &to);
        report_failure(cx, inquiry, rank);
        return;
    }

    struct nd_exchange exchange = nd_exchange_for(inquiry->zone, to.server, &inquiry->key);
    exchange.serial = inquiry->serial;
    exchange.plain = step.plain;
    exchange.renew = step.renew;

    enum nd_placement placement = ND_NOT_PLACED;
    if (step.way != ND_BY_UDP)
        placement = nd_connections_place(&cx->connections, &exchange, step.need,
                                         nd_server_timeout_ms(to.server), cx->now_ms);
    if (step.way == ND_BY_TCP && placement == ND_NOT_PLACED) {
        nd_attempt_blocked(attempt, &to, &step);
        return;
    }

    exchange.tcp = placement != ND_NOT_PLACED;
    pay(cx, inquiry->zone, to.server, step.reason);
    nd_attempt_sent(attempt, &to, &step, placement);
    nd_send(cx, to.server, &exchange);
}

static uint64_t head_start_ends_ms(const struct nd_context *cx, const struct nd_inquiry *inquiry,
                                   size_t rank)
{
    return inquiry->attempts[rank].began_ms +
           nd_server_head_start_ms(&inquiry->zone->servers[rank], cx->now_ms);
}

uint64_t nd_inquiry_advance(struct nd_context *cx, struct nd_inquiry *inquiry, bool urgent)
{
    uint64_t due_ms = ND_NEVER;
    for (size_t rank = 0; rank < inquiry->zone->options.server_count; rank++) {
        struct nd_attempt *attempt = &inquiry->attempts[rank];
        if (attempt->state == ND_ATTEMPT_ANSWERED)
            break;
        ask(cx, inquiry, rank, urgent);
        due_ms = ND_MIN(due_ms, nd_attempt_due_ms(attempt));

        uint64_t next_ms = head_start_ends_ms(cx, inquiry, rank);
        if (nd_attempt_is_open(attempt) && !inquiry->asks_everyone && cx->now_ms < next_ms)
            return ND_MIN(due_ms, next_ms);
    }
    return due_ms;
}

/* `min-ttl` applies to records, and to a chain of aliases that has yet to be followed. It must not
 * make old data look new, so it applies neither to an answer that the server marks as stale, nor to
 * neardns's own answer that has come back through a loop. */
static bool may_raise_ttl(const struct nd_context *cx, const struct nd_server *server,
                          const struct nd_answer_facts *facts)
{
    bool is_unfinished = facts->rcode == ND_NOERROR && facts->has_alias && !facts->has_soa;
    return (!facts->negative || is_unfinished) && facts->ede != ND_EDE_STALE &&
           !nd_server_loops(server, cx->now_ms);
}

/* Applies the zone's settings for address order, the AD bit and `min-ttl` to the answer in
 * cx->parsed. */
static void apply_settings(struct nd_context *cx, const struct nd_zone *zone,
                           const struct nd_server *server, struct nd_answer_facts *facts)
{
    struct nd_answer *answer = &cx->parsed.answer;
    nd_zone_mark_order(zone, answer);
    if (zone->options.clears_ad)
        answer->flags &= ~ND_FLAG_AD;
    if (facts->ttl_s < zone->options.min_ttl_s && may_raise_ttl(cx, server, facts)) {
        facts->ttl_s = zone->options.min_ttl_s;
        answer->flags |= ND_ANSWER_RAISED;
    }
}

bool nd_inquiry_result(struct nd_context *cx, struct nd_inquiry *inquiry, size_t rank,
                       const struct nd_exchange *exchange, const struct nd_result *result,
                       struct nd_answer_facts *facts)
{
    struct nd_attempt *attempt = &inquiry->attempts[rank];
    struct nd_addressee to = addressee(cx, inquiry, rank);
    bool was_open = nd_attempt_is_open(attempt);

    bool answered = nd_attempt_result(attempt, &to, exchange, result, &cx->parsed, facts);
    if (answered) {
        apply_settings(cx, inquiry->zone, to.server, facts);
        nd_server_note_answer(to.server, &inquiry->key);
    } else if (was_open) {
        report_failure(cx, inquiry, rank);
    }
    return answered;
}

void nd_inquiry_note_query(const struct nd_context *cx, struct nd_inquiry *inquiry)
{
    /* If this is neardns's own query, which one server has forwarded back, the other servers need
     * not be asked for it. */
    for (size_t rank = 0; rank < inquiry->zone->options.server_count; rank++) {
        struct nd_addressee to = addressee(cx, inquiry, rank);
        if (nd_attempt_takes_echo(&inquiry->attempts[rank], &to))
            return;
    }

    for (size_t rank = 0; rank < inquiry->zone->options.server_count; rank++) {
        struct nd_addressee to = addressee(cx, inquiry, rank);
        nd_attempt_note_query(&inquiry->attempts[rank], &to);
    }
}

void nd_inquiry_try_again(const struct nd_context *cx, struct nd_inquiry *inquiry)
{
    for (size_t rank = 0; rank < inquiry->zone->options.server_count; rank++)
        if (nd_server_has_outage_query(&inquiry->zone->servers[rank], true, cx->now_ms))
            nd_attempt_restart(&inquiry->attempts[rank], ND_SEND_FIRST);
}

void nd_inquiry_note_recovery(struct nd_inquiry *inquiry, size_t rank)
{
    struct nd_attempt *attempt = &inquiry->attempts[rank];
    if (attempt->state != ND_ATTEMPT_ANSWERED)
        nd_attempt_restart(attempt, attempt->sent_ms ? ND_SEND_AFTER_RECOVERY : ND_SEND_FIRST);
}

bool nd_inquiry_is_open_before(const struct nd_inquiry *inquiry, size_t rank)
{
    for (size_t earlier = 0; earlier < rank; earlier++)
        if (nd_attempt_is_open(&inquiry->attempts[earlier]))
            return true;
    return false;
}

bool nd_inquiry_had_chance_before(const struct nd_context *cx, const struct nd_inquiry *inquiry,
                                  size_t rank)
{
    for (size_t earlier = 0; earlier < rank; earlier++) {
        const struct nd_attempt *attempt = &inquiry->attempts[earlier];
        bool had_chance = attempt->sent_ms && !attempt->truncated &&
                          cx->now_ms >= attempt->began_ms + ND_FAIR_CHANCE_MS;
        if (nd_attempt_is_open(attempt) && !had_chance &&
            !nd_server_is_down(&inquiry->zone->servers[earlier]))
            return false;
    }
    return true;
}

/* A server that has forwarded the query back to neardns is itself waiting for this fetch, so it is
 * not worth waiting for. */
bool nd_inquiry_is_settled_by(const struct nd_context *cx, const struct nd_inquiry *inquiry,
                              size_t rank)
{
    for (size_t earlier = 0; earlier < rank; earlier++) {
        const struct nd_server *server = &inquiry->zone->servers[earlier];
        bool loops = inquiry->attempts[earlier].may_have_looped &&
                     !inquiry->attempts[earlier].truncated && nd_server_loops(server, cx->now_ms) &&
                     cx->now_ms >= head_start_ends_ms(cx, inquiry, earlier);
        if (nd_attempt_is_open(&inquiry->attempts[earlier]) && !nd_server_is_down(server) && !loops)
            return false;
    }
    return true;
}

/* Like a stub resolver, this reports the last error that a server gave. */
struct nd_failure nd_inquiry_failure(const struct nd_inquiry *inquiry)
{
    struct nd_failure failure = nd_own_failure(ND_EDE_UNREACHABLE);
    for (size_t rank = 0; rank < inquiry->zone->options.server_count; rank++) {
        const struct nd_attempt *attempt = &inquiry->attempts[rank];
        if (attempt->error && (attempt->failure.from_server || !failure.from_server))
            failure = attempt->failure;
    }
    return failure;
}
