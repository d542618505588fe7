/* Whom a fetch asks, over which transport and when, and what it makes of each result. Servers are
 * asked strictly in order, because a later one may not know the names that an earlier one does. */
#include <errno.h>

#include "resolver/internal.h"

#define MAX_SENDS 3      /* for each server and transport (RFC 9520 section 3.1) */
#define PATIENCE_MS 1500 /* with a server that is up, before the next is asked too */

static uint64_t patience_ends_ms(const struct nd_fetch *fetch, size_t rank)
{
    uint64_t began_ms = fetch->attempts[rank].began_ms;
    uint32_t path_ms = fetch->zone->servers[rank].path_us / 1000;
    return began_ms ? began_ms + ND_MAX(PATIENCE_MS, 4 * path_ms) : ND_NEVER;
}

/* Returns the rank of the server whose turn it is, or -1. */
static int choose_server(const struct nd_resolver *r, const struct nd_fetch *fetch)
{
    int chosen = -1;
    for (size_t rank = 0; rank < fetch->zone->options.server_count; rank++) {
        if (fetch->attempts[rank].failed || nd_server_is_down(&fetch->zone->servers[rank]))
            continue;
        chosen = rank;
        if (r->now_ms < patience_ends_ms(fetch, rank))
            break;
    }
    return chosen;
}

static bool could_still_hear(const struct nd_fetch *fetch)
{
    for (size_t rank = 0; rank < fetch->zone->options.server_count; rank++)
        if (fetch->attempts[rank].unanswered && !fetch->attempts[rank].failed &&
            fetch->zone->servers[rank].health != ND_SERVER_LOOPING)
            return true;
    return false;
}

static bool needs_tcp(const struct nd_fetch *fetch, const struct nd_attempt *attempt)
{
    return fetch->zone->options.tcp || attempt->truncated;
}

static void ask(struct nd_resolver *r, struct nd_fetch *fetch, size_t rank)
{
    struct nd_zone *zone = fetch->zone;
    struct nd_server *server = &zone->servers[rank];
    struct nd_attempt *attempt = &fetch->attempts[rank];
    uint32_t timeout_ms = nd_server_timeout_ms(server);
    uint64_t renewed_ms = server->renewed_ms;

    if (attempt->unanswered)
        nd_server_overdue(r, zone, server, attempt->sent_ms);
    if (attempt->tcp_sends >= MAX_SENDS) {
        attempt->due_ms = ND_NEVER;
        return;
    }

    if (!attempt->unanswered) {
        nd_load_note_first_send(zone);
        attempt->backoff = 0;
    } else if (nd_load_take_resend(zone, attempt->backoff == 0) ||
               (zone->options.tcp && attempt->sent_ms < server->renewed_ms)) {
        /* What was left on a dead connection is no sign of overload, so it needs no credit. */
        r->stats->upstream_resends++;
        attempt->backoff++;
    } else {
        attempt->due_ms = r->now_ms + timeout_ms;
        return;
    }

    struct nd_exchange exchange = {
        .tcp = needs_tcp(fetch, attempt) || attempt->udp_sends >= MAX_SENDS,
        .plain = attempt->plain,
        .serial = fetch->serial,
        .key = fetch->key,
    };
    bool repeats_tcp = attempt->unanswered && attempt->tcp_sends > 0;
    nd_server_send(r, zone, server, &exchange, repeats_tcp ? attempt->sent_ms : 0);

    /* Some servers answer a connection's queries in order. The fetch that finds one silent may be
     * what blocks it, so it lets the others go first next time. */
    attempt->backoff += server->renewed_ms != renewed_ms;

    ++*(exchange.tcp ? &attempt->tcp_sends : &attempt->udp_sends);
    attempt->unanswered = true;
    attempt->sent_ms = r->now_ms;
    attempt->due_ms = r->now_ms + ((uint64_t)timeout_ms << attempt->backoff);
    if (!attempt->began_ms)
        attempt->began_ms = r->now_ms;
}

enum nd_prospect nd_send_due(struct nd_resolver *r, struct nd_fetch *fetch, uint64_t *due_ms)
{
    int rank = choose_server(r, fetch);
    if (rank < 0)
        return could_still_hear(fetch) ? ND_PROSPECT_FAINT : ND_PROSPECT_NONE;

    if (r->now_ms >= fetch->attempts[rank].due_ms)
        ask(r, fetch, rank);

    uint64_t patience_ms = patience_ends_ms(fetch, rank);
    *due_ms = ND_MIN(*due_ms, fetch->attempts[rank].due_ms);
    if (patience_ms > r->now_ms)
        *due_ms = ND_MIN(*due_ms, patience_ms);
    return ND_PROSPECT_ASKING;
}

void nd_send_afresh(struct nd_fetch *fetch, size_t rank)
{
    struct nd_attempt *attempt = &fetch->attempts[rank];
    *attempt = (struct nd_attempt){ .plain = attempt->plain, .truncated = attempt->truncated };
}

static void ask_again_now(struct nd_attempt *attempt)
{
    attempt->unanswered = false;
    attempt->due_ms = 0;
}

/* error is an rcode or a negative errno. */
static void give_up_on(struct nd_resolver *r, struct nd_fetch *fetch, size_t rank, int error,
                       enum nd_ede ede)
{
    struct nd_server *server = &fetch->zone->servers[rank];
    if (fetch->attempts[rank].failed)
        return;
    fetch->attempts[rank].failed = true;
    fetch->ede = ede;
    if (nd_server_is_down(server))
        return;

    server->stats.failures++;
    server->last_error = error;
    server->last_error_ms = r->now_ms;
    nd_notify(r, (struct nd_notice){ .kind = ND_NOTICE_SERVER_FAILED_QUERY,
                                     .zone = fetch->zone->options.name.wire,
                                     .addr = &server->addr,
                                     .key = &fetch->key,
                                     .error = error });
}

static void handle_error(struct nd_resolver *r, struct nd_fetch *fetch, size_t rank, bool tcp,
                         int error)
{
    struct nd_attempt *attempt = &fetch->attempts[rank];

    /* Our own shortage is treated as a lost packet. */
    if (error == -ENOBUFS)
        return;

    if (tcp && !needs_tcp(fetch, attempt)) {
        /* TCP was only a last try, and a reply over UDP may yet come. */
        attempt->tcp_sends = MAX_SENDS;
    } else if (tcp && error == -EAGAIN) {
        attempt->tcp_sends -= attempt->tcp_sends > 0;
        ask_again_now(attempt);
    } else if (tcp && !nd_error_is_refusal(error) && attempt->tcp_sends < MAX_SENDS) {
        ask_again_now(attempt);
    } else {
        give_up_on(r, fetch, rank, error, ND_EDE_NETWORK_ERROR);
    }
}

bool nd_send_result(struct nd_resolver *r, struct nd_fetch *fetch, size_t rank,
                    const struct nd_exchange *exchange, const struct nd_result *result,
                    struct nd_answer_facts *facts)
{
    struct nd_attempt *attempt = &fetch->attempts[rank];
    if (result->error) {
        handle_error(r, fetch, rank, exchange->tcp, result->error);
        return false;
    }

    /* Earlier sends may bring these two replies again, so each is acted on once. */
    uint16_t flags = nd_get16(result->msg + ND_AT_FLAGS);
    if (flags & ND_FLAG_TC && !exchange->tcp) {
        if (!attempt->truncated) {
            attempt->truncated = true;
            attempt->tcp_sends = 0;
            ask_again_now(attempt);
        }
        return false;
    }
    if ((flags & ND_RCODE_MASK) == ND_FORMERR && !exchange->plain) {
        if (!attempt->plain) {
            attempt->plain = true;
            attempt->udp_sends = attempt->tcp_sends = 0;
            ask_again_now(attempt);
        }
        return false;
    }

    if (flags & ND_FLAG_TC ||
        nd_answer_parse(&fetch->key, result->msg, result->len, &r->parsed, facts) < 0) {
        give_up_on(r, fetch, rank, -EBADMSG, ND_EDE_INVALID_DATA);
        return false;
    }
    if (facts->referral || !nd_rcode_is_answer(facts->rcode)) {
        give_up_on(r, fetch, rank, facts->referral ? ND_REFUSED : facts->rcode,
                   facts->ede != ND_EDE_NONE ? facts->ede : ND_EDE_NETWORK_ERROR);
        return false;
    }

    /* An earlier server may have come back since this one was asked. */
    int preferred = choose_server(r, fetch);
    if (preferred >= 0 && (size_t)preferred < rank) {
        nd_send_afresh(fetch, rank);
        return false;
    }
    return true;
}
