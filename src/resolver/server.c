#include "resolver/server.h"

#include <string.h>

#include "resolver/policy.h"
#include "util/macro.h"
#include "util/timers.h"

/* A new sample moves each average by the difference divided by this number. */
#define RTT_SMOOTHING 8
#define PATH_SMOOTHING 32

#define FULL_CREDIT_MS ((uint64_t)ND_RESEND_BURST * ND_RESEND_TRICKLE_MS)
#define RESERVE_CREDIT_MS ((uint64_t)ND_RESEND_RESERVE * ND_RESEND_TRICKLE_MS)
#define EARNED_CREDIT_MS ((uint64_t)ND_RESEND_TRICKLE_MS / ND_SENDS_PER_RESEND)

void nd_server_init(struct nd_server *server, const union nd_addr *addr, bool is_tls)
{
    *server = (struct nd_server){
        .addr = *addr,
        .is_tls = is_tls,
        .check_ms = ND_NEVER,
        .resend_credit_ms = FULL_CREDIT_MS,
    };
}

void nd_server_inherit(struct nd_server *server, const struct nd_server_summary *summary,
                       uint64_t now_ms)
{
    if (server->heard_ms)
        return;
    server->rtt_us = ND_MIN(summary->rtt_us, ND_SAMPLE_MAX_MS * 1000);
    server->path_us = ND_MIN(summary->path_us, server->rtt_us);
    if (summary->health <= server->health)
        return;

    server->health = summary->health;
    server->silent_since_ms = now_ms - ND_MIN(summary->silent_ms, now_ms);
    server->silence_cause = server->last_error = -ETIMEDOUT;
    server->last_error_ms = server->check_ms = now_ms;
}

static uint32_t trips(const struct nd_server *server)
{
    return server->is_tls ? ND_TLS_TRIPS : 1;
}

/* The time within which a reply comes if the server has the answer at hand: one and a half times
 * the network's delay. */
static uint32_t quick_reply_ms(const struct nd_server *server)
{
    uint32_t way_ms = server->path_us * trips(server) / 1000;
    return way_ms + way_ms / 2;
}

static uint32_t beat_ms(const struct nd_server *server)
{
    return server->rtt_us ? ND_MAX(ND_BEAT_MS, quick_reply_ms(server)) : ND_BEAT_MS * trips(server);
}

uint32_t nd_server_timeout_ms(const struct nd_server *server)
{
    if (!server->rtt_us)
        return ND_TIMEOUT_UNKNOWN_MS * trips(server);
    uint32_t usual_ms = ND_CLAMP(2 * server->rtt_us / 1000, ND_TIMEOUT_MIN_MS, ND_TIMEOUT_MAX_MS);
    return ND_MAX(usual_ms, quick_reply_ms(server));
}

uint32_t nd_server_head_start_ms(const struct nd_server *server, uint64_t now_ms)
{
    if (server->health != ND_SERVER_UP)
        return 0;
    if (nd_server_loops(server, now_ms))
        return nd_server_timeout_ms(server);
    return ND_MAX(ND_HEAD_START_MS, ND_HEAD_START_TRIPS * server->path_us / 1000);
}

uint32_t nd_server_short_wait_ms(const struct nd_server *server)
{
    return ND_CLAMP(ND_SHORT_WAIT_TRIPS * server->path_us / 1000, ND_SHORT_WAIT_MIN_MS, ND_WAIT_MS);
}

void nd_server_note_send(struct nd_server *server, uint64_t now_ms)
{
    server->stats.queries++;
    if (server->check_ms != ND_NEVER)
        return;
    server->silent_since_ms = now_ms;
    server->silence_cause = -ETIMEDOUT;
    server->check_ms = now_ms + (uint64_t)ND_BEATS_TO_PROBE * beat_ms(server);
}

/* path_us drops to a quicker reply's time at once, but rises slowly, so slow names barely move it.
 * A probe does not update rtt_us, because it says nothing about the time that the server takes to
 * resolve a name. */
static void measure(struct nd_server *server, uint32_t elapsed_us, bool is_probe)
{
    int32_t sample = ND_CLAMP(elapsed_us, 1, ND_SAMPLE_MAX_MS * 1000);
    if (!server->rtt_us || nd_server_is_down(server))
        server->rtt_us = server->path_us = sample;

    if (!is_probe)
        server->rtt_us += (sample - (int32_t)server->rtt_us) / RTT_SMOOTHING;
    int32_t over_us = sample - (int32_t)server->path_us;
    server->path_us += over_us < 0 ? over_us : over_us / PATH_SMOOTHING;
}

static void set_error(struct nd_server *server, int error, uint64_t now_ms)
{
    server->last_error = error;
    server->last_error_ms = now_ms;
}

static enum nd_server_change note_error(struct nd_server *server, int error, uint64_t now_ms)
{
    if (error == -ENOBUFS || error == -EAGAIN)
        return ND_SERVER_UNCHANGED;

    bool is_new_cause = error != server->silence_cause;
    server->silence_cause = error;
    if (server->health != ND_SERVER_UP)
        set_error(server, error, now_ms);

    /* A TLS server that comes back with a bad certificate stays down. That is reported anew,
     * because the operator has something else to fix. */
    return server->is_tls && is_new_cause && nd_server_is_down(server) ? ND_SERVER_NOW_DOWN
                                                                       : ND_SERVER_UNCHANGED;
}

enum nd_server_change nd_server_note_result(struct nd_server *server,
                                            const struct nd_exchange *exchange,
                                            const struct nd_result *result, bool usual_transport,
                                            uint64_t now_ms)
{
    /* Many servers work well over one transport but are slow over the other, or refuse it. So only
     * the usual transport counts for errors and reply times. */
    if (result->error)
        return usual_transport ? note_error(server, result->error, now_ms) : ND_SERVER_UNCHANGED;
    if (usual_transport)
        measure(server, result->elapsed_us, exchange->is_probe);

    server->stats.replies++;
    server->heard_ms = now_ms;
    server->check_ms = ND_NEVER;
    if (nd_rcode_is_answer(nd_get16(result->msg + ND_AT_FLAGS) & ND_RCODE_MASK))
        server->answered_ms = now_ms;
    if (!exchange->tcp)
        server->udp_ms = now_ms;

    enum nd_health before = server->health;
    if (before == ND_SERVER_UP)
        return ND_SERVER_UNCHANGED;
    server->health = ND_SERVER_UP;
    server->recovered_ms = now_ms;
    return before == ND_SERVER_DOWN ? ND_SERVER_RECOVERED : ND_SERVER_CLEARED;
}

static const uint8_t *last_label(const uint8_t *name)
{
    while (*name && name[1 + *name])
        name += 1 + *name;
    return name;
}

void nd_server_note_answer(struct nd_server *server, const struct nd_key *key)
{
    const uint8_t *label = last_label(key->question);
    size_t replaced = 0;
    while (replaced < ND_KNOWN_QUESTIONS - 1 &&
           !nd_name_equal(last_label(server->known[replaced].question), label))
        replaced++;
    memmove(server->known + 1, server->known, replaced * sizeof(*key));
    server->known[0] = *key;
}

void nd_server_note_failure(struct nd_server *server, int error, uint64_t asked_ms, uint64_t now_ms)
{
    server->stats.failures++;
    set_error(server, error, now_ms);

    /* The server has refused every socket for this query, and has answered no other query
     * meanwhile. */
    if (server->health == ND_SERVER_UP && server->check_ms != ND_NEVER &&
        server->heard_ms < asked_ms)
        server->health = ND_SERVER_SUSPECT;
}

enum nd_server_change nd_server_check(struct nd_server *server, uint64_t now_ms, bool *probe)
{
    /* If this check is late, the daemon was stopped or the machine slept. That time does not count
     * as the server's silence. */
    if (now_ms > server->check_ms + ND_BEAT_MS && !nd_server_is_down(server))
        server->silent_since_ms += now_ms - server->check_ms;

    uint64_t suspect_ms = server->silent_since_ms + (uint64_t)ND_BEATS_TO_SUSPECT * beat_ms(server);
    uint64_t asked_ms = server->heard_ms < server->others_silent_since_ms
                            ? server->others_silent_since_ms
                            : server->silent_since_ms;
    uint64_t down_ms = ND_MAX(asked_ms + ND_DOWN_MS, suspect_ms);
    enum nd_server_change change = ND_SERVER_UNCHANGED;

    if (now_ms >= down_ms && !nd_server_is_down(server)) {
        server->health = ND_SERVER_DOWN;
        server->stats.outages++;
        change = ND_SERVER_NOW_DOWN;
    } else if (now_ms >= suspect_ms && server->health == ND_SERVER_UP) {
        server->health = ND_SERVER_SUSPECT;
        change = ND_SERVER_NOW_SUSPECT;
    }
    if (change != ND_SERVER_UNCHANGED)
        set_error(server, server->silence_cause, now_ms);

    if (server->health == ND_SERVER_UP)
        server->check_ms = ND_MIN(now_ms + beat_ms(server), suspect_ms);
    else if (server->health == ND_SERVER_SUSPECT)
        server->check_ms = ND_MIN(now_ms + ND_PROBE_MS, down_ms);
    else /* at a multiple of ND_PROBE_MS, so that one wake-up serves all servers */
        server->check_ms = (now_ms / ND_PROBE_MS + 1) * ND_PROBE_MS;

    /* Probes of a server that is still up are charged to its allowance for re-sends. */
    *probe = server->health != ND_SERVER_UP || nd_server_has_resend(server, true, now_ms);
    if (*probe && server->health == ND_SERVER_UP)
        nd_server_take_resend(server);
    return change;
}

const struct nd_key *nd_server_next_probe(struct nd_server *server)
{
    size_t count = 0;
    while (count < ND_KNOWN_QUESTIONS && server->known[count].len)
        count++;
    return count ? &server->known[server->probes++ % count] : NULL;
}

void nd_server_earn_resend(struct nd_server *server, uint32_t pending)
{
    uint64_t limit_ms = FULL_CREDIT_MS + pending * EARNED_CREDIT_MS;
    server->resend_credit_ms = ND_MIN(server->resend_credit_ms + EARNED_CREDIT_MS, limit_ms);
}

bool nd_server_has_resend(struct nd_server *server, bool urgent, uint64_t now_ms)
{
    uint64_t trickled_ms = server->resend_credit_ms + now_ms - server->resend_credit_at_ms;
    server->resend_credit_ms =
        ND_MAX(server->resend_credit_ms, ND_MIN(trickled_ms, FULL_CREDIT_MS));
    server->resend_credit_at_ms = now_ms;
    return server->resend_credit_ms >= (urgent ? ND_RESEND_TRICKLE_MS : RESERVE_CREDIT_MS);
}

void nd_server_take_resend(struct nd_server *server)
{
    server->resend_credit_ms -= ND_RESEND_TRICKLE_MS;
}

static uint64_t outage_query_ms(const struct nd_server *server)
{
    return (uint64_t)ND_OUTAGE_QUERY_MS * ND_MAX(server->zones_down, 1);
}

bool nd_server_has_outage_query(const struct nd_server *server, bool urgent, uint64_t now_ms)
{
    return server->next_outage_query_ms <=
           now_ms + (urgent ? ND_OUTAGE_QUERY_BURST - 1 : 0) * outage_query_ms(server);
}

void nd_server_take_outage_query(struct nd_server *server, uint64_t now_ms)
{
    server->next_outage_query_ms =
        ND_MAX(server->next_outage_query_ms, now_ms) + outage_query_ms(server);
}

static bool is_recent(uint64_t at_ms, uint64_t within_ms, uint64_t now_ms)
{
    return at_ms && now_ms < at_ms + within_ms;
}

bool nd_server_has_edns(const struct nd_server *server, uint64_t now_ms)
{
    return is_recent(server->opt_ms, ND_EDNS_MEMORY_MS, now_ms);
}

bool nd_server_lacks_edns(const struct nd_server *server, uint64_t now_ms)
{
    return is_recent(server->no_edns_ms, ND_LACK_MEMORY_MS, now_ms) &&
           !nd_server_has_edns(server, now_ms);
}

bool nd_server_has_udp(const struct nd_server *server, uint64_t now_ms)
{
    return is_recent(server->udp_ms, ND_LACK_MEMORY_MS, now_ms);
}

bool nd_server_lacks_udp(const struct nd_server *server, uint64_t now_ms)
{
    return is_recent(server->no_udp_ms, ND_LACK_MEMORY_MS, now_ms) &&
           !nd_server_has_udp(server, now_ms);
}

bool nd_server_loops(const struct nd_server *server, uint64_t now_ms)
{
    return is_recent(server->loop.seen_ms, ND_LOOP_MEMORY_MS, now_ms);
}
