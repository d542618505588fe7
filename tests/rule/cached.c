#include "cached.h"

#include "../replay/core.h"

#define CACHE_BYTES (4 << 20)
#define REPLY_COUNTS_MS 10000
#define UDP_IDLE_MS 2000
#define TCP_IDLE_MS 10000
#define DOWN_MS 5000
#define WAIT_MS 4500
#define TROUBLE_MS 15000   /* a whole fetch, and the pause after its failure */
#define AFTERMATH_MS 20000 /* traffic is counted for this long after the last lookup begins */
#define RUNAWAY_SENDS 100000
#define FIRST_CLIENT_HOST 100

/* This bit marks the socket_id of a query that a server has forwarded back to neardns. The other
 * bits are the index of the original send. */
#define LOOPED (UINT64_C(1) << 63)

struct link {
    struct flow flow;
    uint64_t idle_from_ms;
    uint64_t owes_until_ms; /* until its last reply has come or is no longer awaited */
};

/* One server of one zone, neardns's sockets to it, and a record of their traffic. */
struct peer {
    struct server *server;
    struct link udp, connections[ND_CONNECTIONS_MAX];
    bool unanswered;
    bool troubled; /* a send has met a fault since the last reply */
    uint64_t first_unanswered_ms, last_sent_ms;
    struct {
        uint8_t misses;
        bool unanswered;
        bool asked;      /* by a stub, since the last reply */
        unsigned errors; /* errors in a row, counting at most one for each stub's query */
        uint64_t error_ms, rate_limited_ms;
        uint64_t troubled_until_ms; /* after a send that met a fault or was held up */
    } questions[NAMES + 1][2];
};

struct sent {
    struct nd_exchange exchange;
    uint64_t at_ms;
    struct flow *flow;
    uint64_t busy_until_ms; /* the flow's busy_until_ms just after this query was sent */
};

struct cached {
    struct path path;
    struct core core;
    struct traffic traffic;
    struct audit audit;
    struct server servers[SERVERS_MAX];
    struct peer peers[ZONES][SERVERS_MAX];
    struct stub stubs[LOOKUPS_MAX];
    struct sent *sent;
    size_t sent_count, sent_capacity;
};

static uint64_t now_ms(const struct cached *cached)
{
    return cached->path.events.now_ms;
}

static uint64_t core_ms(const struct cached *cached)
{
    return CORE_START_MS + now_ms(cached);
}

static const struct names *names(const struct cached *cached)
{
    return &cached->path.world->names;
}

/* The record of traffic, on which the judge's excuses rest */

static enum zone zone_at(const union nd_addr *server)
{
    return core_host(server) / SERVERS_MAX;
}

static struct peer *peer_at(struct cached *cached, const union nd_addr *server)
{
    return &cached->peers[zone_at(server)][core_host(server) % SERVERS_MAX];
}

static struct peer *peers_for(struct cached *cached, struct question question)
{
    return cached->peers[world_zone(cached->path.world, question.name)];
}

static void record_send(struct cached *cached, struct peer *peer, const struct arrival *arrival)
{
    const struct server_spec *spec = &cached->path.world->servers[peer->server->index];
    struct question question = arrival->response.question;
    __auto_type history = &peer->questions[question.name][question.aaaa];

    cached->traffic.resent += history->unanswered && question.name != NAME_FOREIGN;
    cached->traffic.troubled[spec->fault] += arrival->troubled || spec->fault == FAULT_NONE;
    cached->traffic.held_up[spec->pipelining] +=
        arrival->held_up || spec->pipelining == PIPELINING_ANY_ORDER;
    cached->traffic.truncated += arrival->response.truncated;

    history->unanswered = true;
    if (arrival->troubled || arrival->held_up)
        history->troubled_until_ms = now_ms(cached) + TROUBLE_MS;
    peer->troubled |= arrival->troubled;
    if (arrival->rate_limited)
        history->rate_limited_ms = now_ms(cached);
    if (!peer->unanswered)
        peer->first_unanswered_ms = now_ms(cached);
    peer->unanswered = true;
    peer->last_sent_ms = now_ms(cached);
}

static void record_reply(struct cached *cached, struct peer *peer, const struct response *reply)
{
    __auto_type history = &peer->questions[reply->question.name][reply->question.aaaa];
    peer->troubled = peer->unanswered = history->unanswered = false;
    bool is_answer = nd_rcode_is_answer(reply->rcode) && !reply->lame;
    history->errors = is_answer ? 0 : history->errors + history->asked;
    history->asked = false;
    history->error_ms = now_ms(cached);
}

/* A server is down only if it was asked throughout the 5 s. One lost query is no outage. */
static bool is_down(const struct cached *cached, const struct peer *peer)
{
    return peer->unanswered && now_ms(cached) >= peer->first_unanswered_ms + DOWN_MS &&
           peer->last_sent_ms >= peer->first_unanswered_ms + DOWN_MS - 1000;
}

static bool is_tls_full(const struct cached *cached, const struct peer *peer)
{
    unsigned busy = 0;
    for (unsigned i = 0; i < ND_CONNECTIONS_MAX; i++)
        busy += peer->connections[i].owes_until_ms > now_ms(cached);
    return cached->path.world->transport == TRANSPORT_TLS && busy >= ND_CONNECTIONS_MAX - 1;
}

/* Whether neardns could have fetched a fresh answer to the question. A fault that hit another name
 * counts only if the server has not replied to anything since. */
static bool is_healthy_for(struct cached *cached, struct question question)
{
    for (unsigned i = 0; i < cached->path.world->server_count; i++) {
        const struct peer *peer = &peers_for(cached, question)[i];
        if (peer->troubled ||
            peer->questions[question.name][question.aaaa].troubled_until_ms > now_ms(cached))
            return false;
    }
    return true;
}

static void take_notes(struct cached *cached, struct stub *stub, struct question question)
{
    struct step *step = &stub->outcome->steps[stub->step];
    for (unsigned i = 0; i < cached->path.world->server_count; i++) {
        const struct peer *peer = &peers_for(cached, question)[i];
        __auto_type history = &peer->questions[question.name][question.aaaa];
        if (is_down(cached, peer))
            step->notes |= NOTE_DOWN << i;

        if (history->rate_limited_ms &&
            history->rate_limited_ms + REPLY_COUNTS_MS >= now_ms(cached))
            step->notes |= NOTE_RATE_LIMITED;
        if (is_tls_full(cached, peer))
            step->notes |= NOTE_TLS_FULL;
    }
}

/* Between the core and the servers */

static void ask_core(struct cached *cached, struct nd_client *client, const struct nd_key *key,
                     uint16_t id)
{
    uint8_t msg[ND_QUERY_WRITE_MAX];
    size_t len = nd_query_write(key, id, false, msg);
    client->received_us = core_ms(cached) * 1000;
    nd_resolver_query(cached->core.resolver, client, msg, len, core_ms(cached));
}

static void on_arrival(const struct event *event)
{
    struct cached *cached = event->target;
    struct sent sent = cached->sent[event->tag];
    struct response response = event->response;
    if (response.kind == RESPONSE_LOOPED) {
        struct nd_client client = { .addr = sent.exchange.server,
                                    .socket_id = LOOPED | event->tag };
        ask_core(cached, &client, &sent.exchange.key, event->tag);
        return;
    }
    if (now_ms(cached) > sent.at_ms + REPLY_COUNTS_MS)
        return;

    uint8_t msg[MESSAGE_MAX];
    struct nd_result result = { .elapsed_us = (now_ms(cached) - sent.at_ms) * 1000 };
    if (response.kind == RESPONSE_MESSAGE) {
        record_reply(cached, peer_at(cached, &sent.exchange.server), &response);
        audit_server_reply(&cached->audit, &response, sent.at_ms, now_ms(cached));
        result.msg = msg;
        result.len = message_write(&response, &sent.exchange.key, cached->path.world->ttl_s, msg);
    } else {
        result.error = response.kind == RESPONSE_HUNG_UP ? -EAGAIN : -ECONNREFUSED;
    }
    nd_resolver_result(cached->core.resolver, &sent.exchange, &result, core_ms(cached));
}

static void arrive(struct cached *cached, unsigned sent_index, const struct response *response,
                   uint64_t at_ms)
{
    events_add(&cached->path.events, (struct event){ .due_ms = at_ms,
                                                     .happen = on_arrival,
                                                     .target = cached,
                                                     .tag = sent_index,
                                                     .response = *response });
}

static struct flow *choose_flow(struct peer *peer, const struct nd_exchange *exchange, uint64_t now)
{
    if (exchange->tcp && exchange->connection >= ND_CONNECTIONS_MAX)
        abort();
    struct link *link = exchange->tcp ? &peer->connections[exchange->connection] : &peer->udp;
    bool ended = link->flow.ends_ms && now >= link->flow.ends_ms;
    if (exchange->renew || ended || now >= link->idle_from_ms)
        *link = (struct link){ .flow.tcp = exchange->tcp };
    link->idle_from_ms = now + (exchange->tcp ? TCP_IDLE_MS : UDP_IDLE_MS);
    return &link->flow;
}

static void on_core_send(void *ctx, const struct nd_exchange *exchange)
{
    struct cached *cached = ctx;
    if (cached->sent_count == RUNAWAY_SENDS && *cached->audit.findings.first[OFFENCE_EXCESS])
        return;

    struct peer *peer = peer_at(cached, &exchange->server);
    struct question question = message_question(names(cached), &exchange->key);
    struct request request = {
        .question = question,
        .edns = !exchange->plain,
        .misses = &peer->questions[question.name][question.aaaa].misses,
    };
    struct flow *flow = choose_flow(peer, exchange, now_ms(cached));
    struct arrival arrival = server_ask(peer->server, flow, &request, now_ms(cached));
    TRACE(&cached->path.events, "  neardns asks server %u for %s on %s%u%s%s: %s at %u",
          peer->server->index, question_text(names(cached), question).s,
          exchange->tcp ? "tcp" : "udp", exchange->connection, exchange->renew ? " renew" : "",
          exchange->plain ? " plain" : "", response_text(&arrival.response).s,
          (unsigned)arrival.at_ms);
    record_send(cached, peer, &arrival);
    audit_send(&cached->audit, zone_at(&exchange->server), peer->server->index, &exchange->key,
               &arrival.response, now_ms(cached));

    struct link *link = ND_CONTAINER(flow, struct link, flow);
    uint64_t ends_ms =
        arrival.response.kind == RESPONSE_NONE || arrival.response.kind == RESPONSE_LOOPED
            ? ND_MAX(arrival.at_ms, now_ms(cached) + WAIT_MS)
            : arrival.at_ms;
    link->owes_until_ms = ND_MAX(link->owes_until_ms, ends_ms);

    cached->sent =
        make_room(cached->sent, cached->sent_count, &cached->sent_capacity, sizeof(*cached->sent));
    cached->sent[cached->sent_count] =
        (struct sent){ *exchange, now_ms(cached), flow, flow->busy_until_ms };
    if (arrival.response.kind != RESPONSE_NONE)
        arrive(cached, cached->sent_count, &arrival.response, arrival.at_ms);
    cached->sent_count++;
}

/* A looping server relays neardns's reply to the looped query as its own answer to the original
 * query. That frees the connection which the original query occupied. */
static void answer_loop(struct cached *cached, unsigned sent_index, struct response response)
{
    const struct sent *sent = &cached->sent[sent_index];
    if (sent->flow->busy_until_ms == sent->busy_until_ms)
        sent->flow->busy_until_ms = ND_MIN(sent->busy_until_ms, now_ms(cached));
    response.opt = sent->exchange.plain ? OPT_NONE : OPT_PRESENT;
    arrive(cached, sent_index, &response, now_ms(cached) + 1);
}

/* Between the stubs and the core */

static void on_core_reply(void *ctx, const struct nd_reply *reply)
{
    struct cached *cached = ctx;
    struct response response = message_read(names(cached), reply->msg, reply->len);
    uint64_t id = reply->client->socket_id;
    if (id & LOOPED) {
        answer_loop(cached, id & ~LOOPED, response);
        return;
    }

    struct stub *stub = &cached->stubs[id >> 32];
    TRACE(&cached->path.events, "lookup %u is told of %s: %s", stub->index,
          question_text(names(cached), response.question).s, response_text(&response).s);
    bool outdated = audit_reply(&cached->audit, &response,
                                is_healthy_for(cached, response.question), now_ms(cached));
    if (stub->sockets[0].id == (uint32_t)id) {
        take_notes(cached, stub, response.question);
        stub->outcome->steps[stub->step].notes |= outdated ? NOTE_OUTDATED : 0;
    }
    stub_deliver(stub, (uint32_t)id, &response, now_ms(cached));
}

static void send_to_core(struct path *path, struct stub *stub, struct stub_socket *socket,
                         struct question question)
{
    struct cached *cached = ND_CONTAINER(path, struct cached, path);
    struct nd_client client = {
        .addr = core_address(FIRST_CLIENT_HOST + stub->index % 64),
        .tcp = socket->flow.tcp,
        .socket_id = (uint64_t)stub->index << 32 | socket->id,
    };
    client.addr.in.sin_port = htons(1024 + stub->index * 64 + socket->id);
    TRACE(&path->events, "lookup %u asks for %s%s", stub->index,
          question_text(names(cached), question).s, client.tcp ? " tcp" : "");

    struct nd_key key = message_key(names(cached), question);
    audit_query(&cached->audit, question);
    for (unsigned i = 0; i < path->world->server_count; i++) {
        __auto_type history =
            &peers_for(cached, question)[i].questions[question.name][question.aaaa];
        history->asked = true;
        if (history->errors >= 3 && now_ms(cached) < history->error_ms + 1000)
            stub->outcome->steps[stub->step].notes |= NOTE_FAILURE_HELD;
    }
    ask_core(cached, &client, &key, (stub->index * STEPS_MAX + stub->step) * 2 + question.aaaa);
    take_notes(cached, stub, question);
}

static void on_core_notice(void *ctx, const struct nd_notice *notice)
{
    struct cached *cached = ctx;
    if (notice->kind == ND_NOTICE_SERVER_DOWN || notice->kind == ND_NOTICE_SERVER_UP)
        TRACE(&cached->path.events, "  neardns says that server %u of zone %u is %s",
              peer_at(cached, notice->addr)->server->index, zone_at(notice->addr),
              notice->kind == ND_NOTICE_SERVER_UP ? "up" : "down");
}

/* The run */

static struct nd_zone_options set_up_zone(struct cached *cached, enum zone which)
{
    const struct world *world = cached->path.world;
    struct nd_zone_options zone = core_zone(which == ZONE_CLUSTER ? CLUSTER_DOMAIN : ".");
    if (which == ZONE_CLUSTER) {
        zone.is_cluster_domain = true;
        zone.max_ttl_s = CLUSTER_MAX_TTL_S;
        zone.max_negative_ttl_s = CLUSTER_MAX_NEGATIVE_TTL_S;
    }
    zone.tcp = world->transport != TRANSPORT_UDP;
    zone.server_count = world->server_count;
    for (unsigned i = 0; i < world->server_count; i++) {
        cached->peers[which][i].server = &cached->servers[i];
        zone.servers[i] = core_address(which * SERVERS_MAX + i);
        if (world->transport == TRANSPORT_TLS)
            snprintf(zone.tls_names[i], ND_TLS_NAME_SIZE, "dns.example");
    }
    return zone;
}

static void start_core(struct cached *cached)
{
    const struct world *world = cached->path.world;
    for (unsigned i = 0; i < world->server_count; i++)
        cached->servers[i] = (struct server){ .world = world, .index = i };
    struct nd_zone_options zones[] = { set_up_zone(cached, ZONE_DEFAULT),
                                       set_up_zone(cached, ZONE_CLUSTER) };

    struct nd_resolver_io io = {
        .ctx = cached, .reply = on_core_reply, .send = on_core_send, .notice = on_core_notice
    };
    core_init(&cached->core, CACHE_BYTES, world->seed, &io);
    if (nd_resolver_configure(cached->core.resolver, zones, 1 + world->is_cluster,
                              core_ms(cached)) < 0)
        abort();
}

struct traffic cached_run(const struct world *world, bool traced,
                          struct outcome outcomes[static LOOKUPS_MAX])
{
    ND_AUTO(nd_freep) struct cached *cached = calloc(1, sizeof(*cached));
    if (!cached)
        abort();
    cached->path = (struct path){
        .world = world, .events.traced = traced, .nameserver_count = 1, .send = send_to_core
    };
    cached->audit.world = world;
    start_core(cached);
    for (unsigned i = 0; i < world->lookup_count; i++)
        stub_start(&cached->stubs[i], &cached->path, i, &world->lookups[i], 0, &outcomes[i]);

    struct events *events = &cached->path.events;
    for (;;) {
        uint64_t tick_ms =
            ND_MAX(nd_resolver_next_ms(cached->core.resolver), core_ms(cached)) - CORE_START_MS;
        uint64_t next_ms = ND_MIN(tick_ms, events_next_ms(events));
        if (!cached->path.running && next_ms > world->duration_ms + AFTERMATH_MS)
            break;
        if (next_ms == events_next_ms(events)) {
            events_run_next(events);
        } else {
            events->now_ms = tick_ms;
            nd_resolver_tick(cached->core.resolver, core_ms(cached));
        }
    }

    core_deinit(&cached->core);
    events_deinit(events);
    free(cached->sent);
    cached->traffic.findings = cached->audit.findings;
    return cached->traffic;
}
