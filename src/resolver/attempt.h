/* An attempt is one fetch's dealings with one server. This module decides when to send again, over
 * which transport and with or without EDNS, and interprets each result. It only returns decisions;
 * inquiry.c does the sending. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "resolver/connections.h"
#include "resolver/server.h"
#include "wire/answer.h"

/* Why a query is sent to a server. The reason decides which allowance the send is charged to. */
enum nd_send_reason {
    ND_SEND_FIRST, /* for a client's query, or a refresh that a hit has paid for */

    /* The server could not use the previous send, so these two are not charged. */
    ND_SEND_REWORDED, /* over TCP after a truncated reply, or without EDNS */
    ND_SEND_AFTER_BREAK,

    /* These three are charged to the server's allowance for re-sends. */
    ND_SEND_AFTER_ERROR,
    ND_SEND_AFTER_RECOVERY,
    ND_SEND_AFTER_SILENCE,
};

static inline bool nd_is_resend(enum nd_send_reason reason)
{
    return reason >= ND_SEND_AFTER_ERROR;
}

/* What a client is told when there is no answer. */
struct nd_failure {
    enum nd_rcode rcode;
    enum nd_ede ede;
    bool from_server; /* the server gave this reply itself */
};

/* A failure that neardns reports itself is REFUSED, and never SERVFAIL. After SERVFAIL, glibc goes
 * on to the next suffix of its search list, which may name another host. After REFUSED or silence
 * it does not. */
static inline struct nd_failure nd_own_failure(enum nd_ede ede)
{
    return (struct nd_failure){ .rcode = ND_REFUSED, .ede = ede };
}

/* All zeroes is an attempt whose first send is due. */
struct nd_attempt {
    enum {
        ND_ATTEMPT_READY,
        ND_ATTEMPT_AWAITING,
        ND_ATTEMPT_ANSWERED,
        ND_ATTEMPT_FAILED,
    } state;
    enum nd_send_reason reason; /* of the next send */
    uint64_t began_ms;          /* when the fetch first tried to send to this server, or 0 */
    uint64_t sent_ms;           /* of the last send, or 0 */
    uint64_t due_ms;

    /* These count within one round of sends. A new round starts whenever a further client's query
     * is passed on to the server. */
    uint8_t udp_sends, tcp_sends, silences, errors, outstanding;

    bool query_owed;             /* a client has asked since the last send */
    bool plain;                  /* the server answered EDNS with an error, so omit it */
    bool truncated, udp_refused; /* if either is set, later sends use TCP */
    bool was_overdue;
    bool may_have_looped; /* a query for the same question came right after a send */
    bool sent_plain;      /* the last send had no EDNS */
    bool may_be_lost;     /* the last send was a datagram, or is behind others on a connection */

    struct nd_failure failure;
    int error; /* the failure for the log: an rcode, a negative errno, or 0 for none yet */
};

/* The next send, as nd_attempt_next has decided it. */
struct nd_step {
    enum nd_send_reason reason;
    enum {
        ND_BY_UDP,
        ND_BY_TCP,
        ND_BY_TCP_OR_UDP, /* UDP if no connection meets `need` */
    } way;
    enum nd_connection_need need;
    bool plain, renew;
};

/* The server that an attempt is directed at, with the question and the time. */
struct nd_addressee {
    struct nd_server *server;
    const struct nd_key *key;
    bool prefers_tcp;
    bool answers_evenly; /* it has the zone in memory, so it is rarely slow for one name */
    uint64_t now_ms;
};

static inline bool nd_attempt_is_open(const struct nd_attempt *attempt)
{
    return attempt->state == ND_ATTEMPT_READY || attempt->state == ND_ATTEMPT_AWAITING;
}

/* Returns when to call nd_attempt_next again, or ND_NEVER. */
uint64_t nd_attempt_due_ms(const struct nd_attempt *attempt);

/* Returns whether a send is due, and if so describes it in *out. The caller must then call
 * nd_attempt_sent, nd_attempt_blocked or nd_attempt_unpaid. */
bool nd_attempt_next(struct nd_attempt *attempt, const struct nd_addressee *to,
                     struct nd_step *out);

/* Records that the step was sent. `placement` is ND_NOT_PLACED for a datagram. */
void nd_attempt_sent(struct nd_attempt *attempt, const struct nd_addressee *to,
                     const struct nd_step *step, enum nd_placement placement);

/* Records that the step was not sent, because no connection was available. */
void nd_attempt_blocked(struct nd_attempt *attempt, const struct nd_addressee *to,
                        const struct nd_step *step);

/* Records that the step was not sent, because the server's allowance is used up. */
void nd_attempt_unpaid(struct nd_attempt *attempt, const struct nd_addressee *to);

/* Records that another client's query has joined the fetch. */
void nd_attempt_note_query(struct nd_attempt *attempt, const struct nd_addressee *to);

/* Returns whether a query that has just joined the fetch is most likely this attempt's own send,
 * which the server has forwarded back to neardns. It returns true at most once for an attempt. */
bool nd_attempt_takes_echo(struct nd_attempt *attempt, const struct nd_addressee *to);

/* Starts a new round of sends. It remembers whether the question needs TCP or must go without
 * EDNS. */
void nd_attempt_restart(struct nd_attempt *attempt, enum nd_send_reason reason);

/* Returns whether the result is an answer, which is then in *parsed and *facts. The attempt must
 * not have been answered yet. */
bool nd_attempt_result(struct nd_attempt *attempt, const struct nd_addressee *to,
                       const struct nd_exchange *exchange, const struct nd_result *result,
                       union nd_answer_buffer *parsed, struct nd_answer_facts *facts);
