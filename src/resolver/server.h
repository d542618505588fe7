/* What one zone knows of one server: whether it is there, how far away it is, what it lacks, and
 * how much more may be sent to it. It is told of events and returns decisions, and sends nothing.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "stats/stats.h"
#include "wire/route.h"

enum nd_health {
    ND_SERVER_UP,
    ND_SERVER_SUSPECT, /* silent even to probes, or refusing; it is still sent every query */
    ND_SERVER_DOWN,    /* it has been asked for seconds, and has answered nothing */
};

enum nd_server_change {
    ND_SERVER_UNCHANGED,
    ND_SERVER_NOW_SUSPECT,
    ND_SERVER_NOW_DOWN, /* also when a TLS server stays down for another cause */
    ND_SERVER_CLEARED,  /* up, after being suspect */
    ND_SERVER_RECOVERED,
};

#define ND_KNOWN_QUESTIONS 3

/* A time is 0 if the event has never happened. */
struct nd_server {
    union nd_addr addr;
    bool is_tls;
    enum nd_health health;

    /* Both are 0 until it first replies. */
    uint32_t rtt_us;  /* smoothed, with the time that the server takes to resolve */
    uint32_t path_us; /* about the lowest of late: the network's part */

    uint64_t heard_ms, recovered_ms;
    uint64_t answered_ms; /* when it last gave more than an error */

    /* A silence begins with the first send after a reply. */
    uint64_t silent_since_ms;
    uint64_t check_ms; /* when to call nd_server_check; ND_NEVER while there is no silence */
    int silence_cause; /* a negative errno */

    /* Questions that it has answered, the latest first, each with another last label. A server that
     * has lost the outside world still answers one of them. An unused one has length 0. */
    struct nd_key known[ND_KNOWN_QUESTIONS];
    uint32_t probes;

    struct {
        uint64_t nonce; /* in the name of the probe */
        uint64_t next_probe_ms, valid_until_ms, seen_ms;
    } loop;

    uint64_t opt_ms, no_edns_ms; /* when it last showed that it has EDNS, and that it lacks it */
    uint64_t udp_ms, no_udp_ms;

    uint64_t resend_credit_ms; /* a re-send costs ND_RESEND_TRICKLE_MS */
    uint64_t resend_credit_at_ms;
    uint64_t next_outage_query_ms;

    /* Other zones may use the same server. */
    uint64_t others_silent_since_ms; /* if it is down for another zone, else 0 */
    uint32_t zones_down;             /* those that share its trials */

    int last_error; /* an rcode, a negative errno, or 0 */
    uint64_t last_error_ms;
    struct nd_server_stats stats;
};

/* What one daemon tells the next about a server. */
struct nd_server_summary {
    uint32_t addr_hash; /* stands for its address */
    enum nd_health health;
    bool tcp;
    uint32_t rtt_us, path_us, silent_ms;
};

/* Takes another daemon's word for a server that has yet to reply to us. One that is not up is due
 * for a check at once. */
void nd_server_inherit(struct nd_server *server, const struct nd_server_summary *summary,
                       uint64_t now_ms);

void nd_server_init(struct nd_server *server, const union nd_addr *addr, bool is_tls);

/* How long to wait for a reply before sending again. */
uint32_t nd_server_timeout_ms(const struct nd_server *server);

/* How long it has a name to itself, before the next server is asked too. */
uint32_t nd_server_head_start_ms(const struct nd_server *server, uint64_t now_ms);

/* How long a quick answer from it would take, at most. */
uint32_t nd_server_short_wait_ms(const struct nd_server *server);

void nd_server_note_send(struct nd_server *server, uint64_t now_ms);

/* usual_transport tells whether the exchange went the way that the zone's queries go. */
enum nd_server_change nd_server_note_result(struct nd_server *server,
                                            const struct nd_exchange *exchange,
                                            const struct nd_result *result, bool usual_transport,
                                            uint64_t now_ms);

/* It has answered a client's question with records or a denial. */
void nd_server_note_answer(struct nd_server *server, const struct nd_key *key);

/* It has failed a query that was first sent at asked_ms. error is an rcode or a negative errno. */
void nd_server_note_failure(struct nd_server *server, int error, uint64_t asked_ms,
                            uint64_t now_ms);

/* Call when check_ms has come. Sets *probe if a probe is to be sent now. */
enum nd_server_change nd_server_check(struct nd_server *server, uint64_t now_ms, bool *probe);

/* The question for the next probe, or NULL if the server has answered none. */
const struct nd_key *nd_server_next_probe(struct nd_server *server);

/* A query from a client earns a part of a re-send. `pending` is the number of the zone's fetches,
 * whose earnings are kept on top of the burst. */
void nd_server_earn_resend(struct nd_server *server, uint32_t pending);

/* Returns whether the allowance has a re-send left. One that is not urgent leaves a reserve. */
bool nd_server_has_resend(struct nd_server *server, bool urgent, uint64_t now_ms);
void nd_server_take_resend(struct nd_server *server);

/* Whether a server that is down may be sent a query now. One that is not urgent leaves the burst to
 * others. */
bool nd_server_has_outage_query(const struct nd_server *server, bool urgent, uint64_t now_ms);
void nd_server_take_outage_query(struct nd_server *server, uint64_t now_ms);

bool nd_server_has_edns(const struct nd_server *server, uint64_t now_ms);
bool nd_server_lacks_edns(const struct nd_server *server, uint64_t now_ms);
bool nd_server_has_udp(const struct nd_server *server, uint64_t now_ms);
bool nd_server_lacks_udp(const struct nd_server *server, uint64_t now_ms);

/* Whether it has lately sent one of our own names back to us. */
bool nd_server_loops(const struct nd_server *server, uint64_t now_ms);

static inline bool nd_server_is_down(const struct nd_server *server)
{
    return server->health == ND_SERVER_DOWN;
}
