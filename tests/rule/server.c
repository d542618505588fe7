#include "server.h"

#include "util/macro.h"

#define RETRANSMIT_MS 200 /* TCP's shortest retransmission timeout */
#define GIVE_UP_MS 3000   /* how long an unanswered query blocks a connection */

static unsigned denial_age_s(const struct world *world, int name, uint64_t now_ms)
{
    if (!world->caches_denials)
        return 0;
    return (world->ttl_s * 1000 - world_denial_left_ms(world, name, now_ms)) / 1000;
}

static struct response answer(const struct server *server, const struct request *request,
                              uint64_t now_ms)
{
    struct question question = request->question;
    bool known = world_server_knows(server->world, server->index, question.name, now_ms);
    return (struct response){
        .kind = RESPONSE_MESSAGE,
        .question = question,
        .rcode = known ? ND_NOERROR : ND_NXDOMAIN,
        .address_count = known ? world_address_count(server->world, question) : 0,
        .host = question.name,
        .age_s = known ? 0 : denial_age_s(server->world, question.name, now_ms),
        .opt = request->edns ? OPT_PRESENT : OPT_NONE,
    };
}

static void show_symptom(struct response *response, enum symptom symptom)
{
    static const enum nd_rcode rcodes[] = {
        [SYMPTOM_SERVFAIL] = ND_SERVFAIL, [SYMPTOM_REFUSED] = ND_REFUSED,
        [SYMPTOM_NOTIMP] = ND_NOTIMP,     [SYMPTOM_FORMERR] = ND_FORMERR,
        [SYMPTOM_NXDOMAIN] = ND_NXDOMAIN, [SYMPTOM_LAME] = ND_NOERROR,
    };
    if (symptom == SYMPTOM_SILENCE) {
        response->kind = RESPONSE_NONE;
    } else if (symptom == SYMPTOM_CLOSED_PORT) {
        response->kind = RESPONSE_PORT_CLOSED;
    } else if (symptom == SYMPTOM_MISSING_OPT) {
        response->opt = OPT_COUNTED_ONLY;
    } else {
        response->rcode = rcodes[symptom];
        response->address_count = 0;
        response->lame = symptom == SYMPTOM_LAME;
    }
}

static bool is_lost(const struct request *request, unsigned losses)
{
    if (!request->misses)
        return false;
    bool lost = *request->misses < losses;
    *request->misses = lost ? *request->misses + 1 : 0;
    return lost;
}

/* A token bucket that holds one second's queries. */
static bool is_over_limit(struct server *server, unsigned per_second, uint64_t now_ms)
{
    uint64_t full_ms = ND_MAX(server->bucket_full_ms, now_ms) + 1000 / per_second;
    if (full_ms > now_ms + 1000)
        return true;
    server->bucket_full_ms = full_ms;
    return false;
}

static unsigned outage_left_ms(const struct server_spec *spec, uint64_t now_ms)
{
    if (now_ms < spec->outage_start_ms)
        return 0;
    unsigned into_ms = (now_ms - spec->outage_start_ms) % spec->outage_period_ms;
    return into_ms < spec->outage_ms ? spec->outage_ms - into_ms : 0;
}

/* Models a load balancer with a dead member. A flow's first query decides which member the flow
 * reaches. A question that has just met the dead member reaches a live member on its next new
 * flow. */
static bool meets_dead_member(struct flow *flow, const struct request *request, bool affected)
{
    if (!request->misses)
        return false;
    if (flow->member == MEMBER_UNCHOSEN)
        flow->member = affected && !*request->misses ? MEMBER_DEAD : MEMBER_LIVE;
    *request->misses = flow->member == MEMBER_DEAD;
    return flow->member == MEMBER_DEAD;
}

/* Changes the answer as the server's fault would. Returns the delay that the fault adds. */
static unsigned apply_fault(struct server *server, struct flow *flow, const struct request *request,
                            uint64_t now_ms, struct arrival *arrival)
{
    const struct server_spec *spec = &server->world->servers[server->index];
    struct response *response = &arrival->response;
    bool affected = world_affects(server->world, server->index, request->question.name);
    unsigned tcp_delay_ms = 0; /* where TCP turns silence into a delay */
    bool hit = false;

    switch (spec->fault) {
    case FAULT_SLOW:
        arrival->troubled = affected;
        return affected ? spec->delay_ms : 0;
    case FAULT_LOOP:
        arrival->troubled = response->rcode == ND_NXDOMAIN;
        if (arrival->troubled)
            response->kind = RESPONSE_LOOPED;
        return 0;
    case FAULT_LOSSY:
        hit = is_lost(request, world_losses(server->world, server->index, request->question));
        tcp_delay_ms = RETRANSMIT_MS;
        break;
    case FAULT_RATE_LIMITED:
        hit = arrival->rate_limited = !flow->tcp && is_over_limit(server, spec->per_second, now_ms);
        break;
    case FAULT_RESTARTING:
        hit = outage_left_ms(spec, now_ms) > 0;
        tcp_delay_ms = spec->symptom == SYMPTOM_SILENCE ? outage_left_ms(spec, now_ms) : 0;
        break;
    case FAULT_DEAD_MEMBER:
        hit = meets_dead_member(flow, request, affected);
        break;
    case FAULT_SOME_NAMES:
        hit = affected;
        break;
    case FAULT_DEAF_TO_AAAA:
        hit = affected && request->question.aaaa;
        break;
    case FAULT_EDNS:
        hit = request->edns;
        response->opt = OPT_NONE;
        break;
    default:
        break;
    }

    arrival->troubled = hit;
    if (hit && flow->tcp && tcp_delay_ms)
        return tcp_delay_ms;
    if (hit)
        show_symptom(response, spec->symptom);
    return 0;
}

static void truncate_for_udp(struct response *response, bool edns)
{
    const unsigned record_size = 16, rest_size = 60;
    if (rest_size + response->address_count * record_size >
        (edns ? ND_UDP_MAX : ND_UDP_PLAIN_MAX)) {
        response->truncated = true;
        response->address_count = 0;
    }
}

/* Models a server that answers a connection's queries one at a time, or answers only the first. */
static void take_turn(const struct server_spec *spec, struct flow *flow, unsigned delay_ms,
                      uint64_t now_ms, struct arrival *arrival)
{
    bool answers = arrival->response.kind == RESPONSE_MESSAGE;
    if (spec->pipelining == PIPELINING_IN_ORDER) {
        /* Queries that wait for the same restart share its delay, so the delays do not add up. */
        uint64_t start_ms = ND_MAX(now_ms, flow->busy_until_ms);
        uint64_t done_ms = spec->fault == FAULT_RESTARTING ? ND_MAX(start_ms, now_ms + delay_ms)
                                                           : start_ms + delay_ms;
        flow->busy_until_ms =
            answers || flow->member == MEMBER_DEAD ? done_ms : start_ms + GIVE_UP_MS;
        arrival->held_up = start_ms > now_ms;
        arrival->at_ms = done_ms + spec->round_trip_ms;
    } else if (flow->ends_ms) {
        arrival->held_up = true;
        arrival->response.kind = RESPONSE_HUNG_UP;
        arrival->at_ms = ND_MAX(flow->ends_ms, now_ms);
    } else if (answers) {
        flow->ends_ms = flow->busy_until_ms = arrival->at_ms;
    }
}

struct arrival server_ask(struct server *server, struct flow *flow, const struct request *request,
                          uint64_t now_ms)
{
    const struct server_spec *spec = &server->world->servers[server->index];
    struct arrival arrival = { .response = answer(server, request, now_ms) };
    unsigned delay_ms = apply_fault(server, flow, request, now_ms, &arrival);
    arrival.at_ms = now_ms + delay_ms + spec->round_trip_ms;

    if (arrival.response.kind == RESPONSE_PORT_CLOSED)
        flow->ends_ms = flow->ends_ms ? flow->ends_ms : arrival.at_ms;
    else if (!flow->tcp)
        truncate_for_udp(&arrival.response, request->edns);
    else if (spec->pipelining != PIPELINING_ANY_ORDER)
        take_turn(spec, flow, delay_ms, now_ms, &arrival);
    return arrival;
}
