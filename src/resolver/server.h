/* What one zone knows about one server: its health, its reply times, whether it supports EDNS and
 * UDP, and how many more re-sends it may get. This module is told of events and returns decisions;
 * it sends nothing. */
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

/* A field for the time of an event is 0 if that event has never happened. */
struct nd_server {
    union nd_addr addr;
    bool is_tls;
    enum nd_health health;

    /* Both are 0 until the server first replies. */
    uint32_t rtt_us;  /* the usual reply time, with the time taken to resolve the name */
    uint32_t path_us; /* the network's round trip: about the lowest recent reply time */

    uint64_t heard_ms, recovered_ms;
    uint64_t answered_ms; /* when it last gave records or a denial */

    /* A silence begins with the first send after a reply. */
    uint64_t silent_since_ms;
    uint64_t check_ms; /* when to call nd_server_check; ND_NEVER while there is no silence */
    int silence_cause; /* a negative errno */

    /* Questions that the server has answered, for use in probes, with the latest first. Each is in
     * a different top-level domain, so a server that has lost the outside world can still answer
     * one of them. An unused element has length 0. */
    struct nd_key known[ND_KNOWN_QUESTIONS];
    uint32_t probes;

    struct {
        uint64_t nonce; /* the random part of the loop probe's name */
        uint64_t next_probe_ms, valid_until_ms, seen_ms;
    } loop;

    uint64_t opt_ms, no_edns_ms; /* when it last showed that it has EDNS, and that it lacks it */
    uint64_t udp_ms, no_udp_ms;

    uint64_t resend_credit_ms; /* a re-send costs ND_RESEND_TRICKLE_MS */
    uint64_t resend_credit_at_ms;
    uint64_t next_outage_query_ms;

    /* Other zones may use the same server. */
    uint64_t others_silent_since_ms; /* when its silence began in a zone where it is down, or 0 */
    uint32_t zones_down;             /* the zones where it is down; they share its outage queries */

    int last_error; /* an rcode, a negative errno, or 0 */
    uint64_t last_error_ms;
    struct nd_server_stats stats;
};

/* What a daemon tells its successor about a server in a hand-over. */
struct nd_server_summary {
    uint32_t addr_hash; /* from nd_server_hash */
    enum nd_health health;
    bool tcp;
    uint32_t rtt_us, path_us, silent_ms;
};

/* Adopts another daemon's summary, unless the server has already replied to this daemon. If the
 * summary says that the server is not up, a check is due at once. */
void nd_server_inherit(struct nd_server *server, const struct nd_server_summary *summary,
                       uint64_t now_ms);

void nd_server_init(struct nd_server *server, const union nd_addr *addr, bool is_tls);

/* How long to wait for a reply before sending again. */
uint32_t nd_server_timeout_ms(const struct nd_server *server);

/* How long only this server is asked a question, before the next server is asked too. */
uint32_t nd_server_head_start_ms(const struct nd_server *server, uint64_t now_ms);

/* The longest that the server would take for an answer that it has at hand. */
uint32_t nd_server_short_wait_ms(const struct nd_server *server);

void nd_server_note_send(struct nd_server *server, uint64_t now_ms);

/* `usual_transport` says whether the exchange used the transport that the zone is configured
 * with. */
enum nd_server_change nd_server_note_result(struct nd_server *server,
                                            const struct nd_exchange *exchange,
                                            const struct nd_result *result, bool usual_transport,
                                            uint64_t now_ms);

/* Records that the server has answered a client's question with records or a denial. */
void nd_server_note_answer(struct nd_server *server, const struct nd_key *key);

/* Records that the server has failed a query that was first sent at asked_ms. `error` is an rcode
 * or a negative errno. */
void nd_server_note_failure(struct nd_server *server, int error, uint64_t asked_ms,
                            uint64_t now_ms);

/* Updates the health of a silent server; call it when check_ms has come. Sets *probe to whether a
 * probe is to be sent now. */
enum nd_server_change nd_server_check(struct nd_server *server, uint64_t now_ms, bool *probe);

/* Returns the question for the next probe, or NULL if the server has answered no question yet. */
const struct nd_key *nd_server_next_probe(struct nd_server *server);

/* Adds part of a re-send to the allowance, for a first send. `pending` is the number of the zone's
 * active fetches; the allowance may exceed ND_RESEND_BURST by what those have earned. */
void nd_server_earn_resend(struct nd_server *server, uint32_t pending);

/* Returns whether the allowance has a re-send left. Only an urgent re-send may use the reserve. */
bool nd_server_has_resend(struct nd_server *server, bool urgent, uint64_t now_ms);
void nd_server_take_resend(struct nd_server *server);

/* Whether a server that is down may be sent a query now. Only urgent queries may come in a
 * burst. */
bool nd_server_has_outage_query(const struct nd_server *server, bool urgent, uint64_t now_ms);
void nd_server_take_outage_query(struct nd_server *server, uint64_t now_ms);

bool nd_server_has_edns(const struct nd_server *server, uint64_t now_ms);
bool nd_server_lacks_edns(const struct nd_server *server, uint64_t now_ms);
bool nd_server_has_udp(const struct nd_server *server, uint64_t now_ms);
bool nd_server_lacks_udp(const struct nd_server *server, uint64_t now_ms);

/* Whether the server has recently forwarded a loop probe back to neardns. */
bool nd_server_loops(const struct nd_server *server, uint64_t now_ms);

static inline bool nd_server_is_down(const struct nd_server *server)
{
    return server->health == ND_SERVER_DOWN;
}
