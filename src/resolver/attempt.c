/* If a server stays silent, a round of sends goes like this, where T is the server's timeout:
 *
 *                        0     T     3T                about 1.1 s
 *   as a rule            UDP   UDP   TCP               UDP
 *   EDNS may be at fault UDP   UDP   UDP without EDNS  TCP
 *
 * A zone that uses TCP or TLS makes three sends, on different connections. A reply to any send of
 * any round is accepted. */
#include "resolver/attempt.h"

#include "resolver/policy.h"
#include "util/timers.h"

static bool uses_tcp(const struct nd_attempt *attempt, const struct nd_addressee *to)
{
    return to->prefers_tcp || attempt->truncated || attempt->udp_refused;
}

/* Whether to omit EDNS. A query with DO needs EDNS, so it is tried with EDNS first even if the
 * server is believed to lack it. */
static bool is_plain(const struct nd_attempt *attempt, const struct nd_addressee *to)
{
    return attempt->plain ||
           (nd_server_lacks_edns(to->server, to->now_ms) && !(to->key->bits & ND_KEY_DO));
}

static void send_now(struct nd_attempt *attempt, enum nd_send_reason reason)
{
    attempt->state = ND_ATTEMPT_READY;
    attempt->reason = reason;
    attempt->due_ms = 0;
}

void nd_attempt_restart(struct nd_attempt *attempt, enum nd_send_reason reason)
{
    attempt->udp_sends = attempt->tcp_sends = attempt->silences = attempt->outstanding = 0;
    attempt->errors = 0;
    attempt->udp_refused = false;
    attempt->query_owed &= reason != ND_SEND_FIRST;
    send_now(attempt, reason);
}

static void fail(struct nd_attempt *attempt, int error, struct nd_failure failure)
{
    attempt->state = ND_ATTEMPT_FAILED;
    attempt->error = error;
    attempt->failure = failure;
}

static bool was_just_sent(const struct nd_attempt *attempt, const struct nd_addressee *to)
{
    return attempt->sent_ms && to->now_ms < attempt->sent_ms + nd_server_timeout_ms(to->server);
}

bool nd_attempt_takes_echo(struct nd_attempt *attempt, const struct nd_addressee *to)
{
    bool is_echo = !attempt->may_have_looped && was_just_sent(attempt, to) &&
                   nd_server_loops(to->server, to->now_ms);
    attempt->may_have_looped |= is_echo;
    return is_echo;
}

void nd_attempt_note_query(struct nd_attempt *attempt, const struct nd_addressee *to)
{
    if (!attempt->sent_ms) {
        send_now(attempt, ND_SEND_FIRST);
        return;
    }

    /* A query that comes right after a send needs no send of its own. In a forwarding loop, such a
     * query is that very send coming back. */
    if (was_just_sent(attempt, to))
        attempt->may_have_looped = true;
    else
        attempt->query_owed = true;
    if (attempt->state == ND_ATTEMPT_FAILED && to->now_ms >= attempt->sent_ms + ND_PASS_ON_MS)
        nd_attempt_restart(attempt, ND_SEND_FIRST);
}

static uint64_t pass_on_ms(const struct nd_attempt *attempt)
{
    return attempt->query_owed ? attempt->sent_ms + ND_PASS_ON_MS : ND_NEVER;
}

uint64_t nd_attempt_due_ms(const struct nd_attempt *attempt)
{
    return nd_attempt_is_open(attempt) ? ND_MIN(attempt->due_ms, pass_on_ms(attempt)) : ND_NEVER;
}

static void choose_connection(const struct nd_attempt *attempt, const struct nd_addressee *to,
                              struct nd_step *step)
{
    const struct nd_server *server = to->server;

    /* If the server has not replied over UDP lately, the round tries UDP only once. */
    bool udp_may_work = nd_server_has_udp(server, to->now_ms)
                            ? attempt->udp_sends < ND_MAX_SENDS
                            : !attempt->udp_sends && !nd_server_lacks_udp(server, to->now_ms);
    bool may_overflow = !attempt->truncated && !server->is_tls && udp_may_work;
    step->way = may_overflow ? ND_BY_TCP_OR_UDP : ND_BY_TCP;

    /* A send needs a connection of its own if it is the last that could succeed. So does a send to
     * a server that loops: if it were delayed, it could come back after its fetch has ended. */
    bool is_silent = step->reason == ND_SEND_AFTER_SILENCE;
    bool is_first_plain = step->plain && !attempt->sent_plain;
    bool is_last_send = is_silent && (is_first_plain || attempt->tcp_sends == ND_MAX_SENDS - 1);

    if (is_silent && !attempt->may_be_lost && !is_first_plain)
        step->need = ND_NEED_SPARE; /* a slow name must not take every connection */
    else if (may_overflow)
        step->need = ND_NEED_UNBLOCKED;
    else if (is_last_send || nd_server_loops(server, to->now_ms))
        step->need = ND_NEED_OWN;
    else if (step->reason == ND_SEND_AFTER_BREAK)
        step->need = ND_NEED_WORKING; /* the server may be refusing further connections */
    else
        step->need = ND_NEED_ANY;
}

bool nd_attempt_next(struct nd_attempt *attempt, const struct nd_addressee *to, struct nd_step *out)
{
    if (to->now_ms < nd_attempt_due_ms(attempt))
        return false;
    if (to->now_ms >= pass_on_ms(attempt))
        nd_attempt_restart(attempt, ND_SEND_FIRST);

    bool is_silent = attempt->reason == ND_SEND_AFTER_SILENCE, tcp = uses_tcp(attempt, to);
    bool edns_may_be_at_fault =
        is_silent && !is_plain(attempt, to) && !nd_server_has_edns(to->server, to->now_ms);

    /* The query has come back through a loop, and so would a re-send. A re-send that came back
     * after this fetch ended would start another fetch, and so on for ever. */
    if (is_silent && attempt->may_have_looped && nd_server_loops(to->server, to->now_ms)) {
        attempt->due_ms = ND_NEVER;
        return false;
    }

    /* Re-send before the usual timeout only if the server has answered other queries since, which
     * suggests that this query was lost. */
    if (is_silent && !tcp && was_just_sent(attempt, to) && to->answers_evenly &&
        to->server->heard_ms <= attempt->sent_ms) {
        attempt->due_ms = attempt->sent_ms + nd_server_timeout_ms(to->server);
        return false;
    }

    /* The server is answering other queries and TCP loses nothing, so this name is merely slow. */
    uint64_t silent_ms = attempt->sent_ms + ND_CONNECTION_SILENT_MS;
    if (is_silent && tcp && !attempt->may_be_lost && !edns_may_be_at_fault &&
        to->server->heard_ms > attempt->sent_ms && to->now_ms < silent_ms) {
        attempt->due_ms = silent_ms;
        return false;
    }

    bool loss_is_unlikely = tcp || attempt->udp_sends == ND_MAX_SENDS - 1;
    *out = (struct nd_step){
        .reason = attempt->reason,
        .plain = is_plain(attempt, to) || (edns_may_be_at_fault && loss_is_unlikely),
        .renew = attempt->sent_ms && attempt->reason != ND_SEND_REWORDED,
    };

    if (tcp) {
        choose_connection(attempt, to, out);
    } else if (is_silent && !attempt->tcp_sends &&
               attempt->udp_sends >= ND_MAX_SENDS - !edns_may_be_at_fault) {
        out->way = ND_BY_TCP;
        out->need = ND_NEED_SPARE;
        out->renew = false;
    }
    return true;
}

static void await_reply(struct nd_attempt *attempt, const struct nd_addressee *to)
{
    uint64_t wait_ms = (uint64_t)nd_server_timeout_ms(to->server) << attempt->silences;
    uint64_t early_ms = ND_MAX(to->server->rtt_us * 3 / 2000, (uint32_t)ND_TIMEOUT_PASSED_OVER_MS);
    if (to->answers_evenly && to->server->rtt_us && !attempt->silences && !uses_tcp(attempt, to))
        wait_ms = ND_MIN(wait_ms, early_ms);
    if (attempt->silences >= 2)
        wait_ms = ND_MAX(wait_ms, ND_LAST_RESEND_MS);

    bool is_spent = uses_tcp(attempt, to)
                        ? attempt->tcp_sends >= ND_MAX_SENDS
                        : attempt->udp_sends >= ND_MAX_SENDS && attempt->tcp_sends;
    attempt->state = ND_ATTEMPT_AWAITING;
    attempt->reason = ND_SEND_AFTER_SILENCE;
    attempt->due_ms = is_spent ? ND_NEVER : to->now_ms + wait_ms;
}

void nd_attempt_sent(struct nd_attempt *attempt, const struct nd_addressee *to,
                     const struct nd_step *step, enum nd_placement placement)
{
    ++*(placement == ND_NOT_PLACED ? &attempt->udp_sends : &attempt->tcp_sends);
    attempt->silences += step->reason == ND_SEND_AFTER_SILENCE;

    /* A datagram to a server that may have no UDP does not count as outstanding. If it did, a send
     * whose connection breaks would not be repeated, in the hope of a reply that never comes. */
    attempt->outstanding +=
        placement != ND_NOT_PLACED || !to->prefers_tcp || nd_server_has_udp(to->server, to->now_ms);
    attempt->may_be_lost = placement != ND_PLACED_FIRST;
    attempt->query_owed = false;
    attempt->sent_plain = step->plain;
    attempt->sent_ms = to->now_ms;
    if (!attempt->began_ms)
        attempt->began_ms = to->now_ms;
    await_reply(attempt, to);
}

void nd_attempt_blocked(struct nd_attempt *attempt, const struct nd_addressee *to,
                        const struct nd_step *step)
{
    if (!attempt->began_ms)
        attempt->began_ms = to->now_ms;

    if (step->need != ND_NEED_SPARE) {
        attempt->due_ms = to->now_ms + ND_CONNECTION_POLL_MS;
    } else if (uses_tcp(attempt, to)) {
        attempt->due_ms = to->now_ms + ND_CONNECTION_SILENT_MS;
    } else {
        /* The round goes on over UDP as if TCP had been tried. */
        attempt->tcp_sends++;
        attempt->silences++;
        await_reply(attempt, to);
    }
}

void nd_attempt_unpaid(struct nd_attempt *attempt, const struct nd_addressee *to)
{
    bool is_down = nd_server_is_down(to->server);
    attempt->due_ms = is_down ? ND_NEVER : to->now_ms + nd_server_timeout_ms(to->server);

    /* No reply is on its way if the server has already given an error, or is down and was never
     * asked. */
    if (attempt->reason == ND_SEND_AFTER_ERROR || (is_down && !attempt->sent_ms))
        attempt->state = ND_ATTEMPT_FAILED;
}

/* Handles a refused or broken socket. One address may stand for many servers behind a load
 * balancer, so a new socket may still work. */
static void note_break(struct nd_attempt *attempt, const struct nd_addressee *to, int error)
{
    if (error == -ENOBUFS) {
        attempt->may_be_lost = true; /* a local lack of buffers is treated as a lost packet */
        return;
    }

    /* Another send may yet be answered. */
    if (attempt->outstanding > 0 || attempt->state != ND_ATTEMPT_AWAITING)
        return;

    attempt->udp_refused = attempt->udp_sends >= ND_MAX_SENDS;
    if (attempt->tcp_sends < ND_MAX_SENDS && !nd_server_is_down(to->server))
        send_now(attempt, ND_SEND_AFTER_BREAK);
    else if (attempt->errors)
        attempt->state = ND_ATTEMPT_FAILED;
    else
        fail(attempt, error == -EAGAIN ? -ECONNRESET : error, nd_own_failure(ND_EDE_NETWORK_ERROR));
}

/* Another server behind the same address may do better, so the attempt fails only at its second
 * error. */
static void note_error(struct nd_attempt *attempt, int error, struct nd_failure failure)
{
    fail(attempt, error, failure);
    if (++attempt->errors == 1)
        send_now(attempt, ND_SEND_AFTER_ERROR);
}

static struct nd_failure failure_of(const struct nd_answer *answer,
                                    const struct nd_answer_facts *facts)
{
    /* glibc goes on along its search list after a referral with addresses. SERVFAIL has the same
     * effect on it. */
    if (facts->lame && answer->counts[ND_SECTION_ADDITIONAL])
        return (struct nd_failure){ .rcode = ND_SERVFAIL, .ede = ND_EDE_NONE, .from_server = true };

    /* The extended rcodes concern the use of EDNS between neardns and the server, and mean nothing
     * to the client. */
    if (facts->rcode > ND_RCODE_MASK)
        return nd_own_failure(ND_EDE_INVALID_DATA);
    return (struct nd_failure){ .rcode = facts->rcode, .ede = facts->ede, .from_server = true };
}

/* Infers whether the server supports EDNS and UDP, from the kind of query that it has replied
 * to. */
static void learn(const struct nd_attempt *attempt, const struct nd_addressee *to,
                  const struct nd_exchange *exchange, bool has_opt)
{
    struct nd_server *server = to->server;
    if (has_opt)
        server->opt_ms = to->now_ms;
    if (exchange->plain && !nd_server_lacks_edns(server, to->now_ms))
        server->no_edns_ms = to->now_ms;
    if (to->prefers_tcp && exchange->tcp && attempt->udp_sends && attempt->tcp_sends)
        server->no_udp_ms = to->now_ms;
}

bool nd_attempt_result(struct nd_attempt *attempt, const struct nd_addressee *to,
                       const struct nd_exchange *exchange, const struct nd_result *result,
                       union nd_answer_buffer *parsed, struct nd_answer_facts *facts)
{
    attempt->outstanding -= attempt->outstanding > 0;
    if (result->error) {
        note_break(attempt, to, result->error);
        return false;
    }

    bool truncated = nd_get16(result->msg + ND_AT_FLAGS) & ND_FLAG_TC;
    if (truncated && !exchange->tcp) {
        if (!attempt->truncated)
            nd_attempt_restart(attempt, ND_SEND_REWORDED);
        attempt->truncated = true;
        return false;
    }

    bool malformed =
        truncated || nd_answer_parse(to->key, result->msg, result->len, parsed, facts) < 0;
    bool is_answer = !malformed && !facts->lame && nd_rcode_is_answer(facts->rcode);
    learn(attempt, to, exchange, !malformed && facts->has_opt);

    /* A server that does not know EDNS may answer it with any error, even NXDOMAIN. */
    bool edns_may_be_at_fault = !exchange->plain && !nd_server_has_edns(to->server, to->now_ms) &&
                                (malformed || facts->rcode != ND_NOERROR);
    if (edns_may_be_at_fault) {
        if (!attempt->plain)
            nd_attempt_restart(attempt, ND_SEND_REWORDED);
        attempt->plain = true;
    } else if (is_answer) {
        attempt->state = ND_ATTEMPT_ANSWERED;
        return true;
    } else if (nd_attempt_is_open(attempt) && malformed) {
        note_error(attempt, -EBADMSG, nd_own_failure(ND_EDE_INVALID_DATA));
    } else if (nd_attempt_is_open(attempt)) {
        note_error(attempt, facts->lame ? -ENODATA : facts->rcode,
                   failure_of(&parsed->answer, facts));
    }
    return false;
}
