/* Plays scenarios against the resolver, on a fake clock. README.md describes their language. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "core.h"
#include "message.h"
#include "resolver/zone.h"

#define SERVERS 9 /* s1 to s8 */

/* What happens to a query that the resolver sends upstream. */
enum passing {
    EXPECTED,
    LOST,
    ANSWERED,
    REFUSED,
    FAILED,
};

/* A client's query, or a query that the resolver has sent upstream. */
struct event {
    char label[16];
    bool unexpected; /* the resolver has sent it or its reply, and no step has expected that yet */
    ldns_pkt *query;

    struct nd_client client;
    ldns_pkt *reply;
    uint8_t question[ND_QUESTION_MAX]; /* as the client spelt it */

    bool is_upstream, ended;
    struct nd_exchange exchange;
    uint64_t sent_ms;
    enum passing passing;
};

struct run {
    struct core core;
    uint64_t now_ms;
    struct nd_zone_options zones[8];
    size_t zone_count;
    struct nd_records records;
    enum passing probes[SERVERS], queries[SERVERS], resends;
    bool sends_node_probe; /* the next query is sent as neardns-node's probe */
    unsigned notices;      /* a bit for each kind */
    size_t event_count;
    struct event events[4096]; /* ends with an event that has no query */
};

static struct event *add_event(struct run *run, ldns_pkt *query)
{
    if (run->event_count + 1 == ND_LEN(run->events))
        step_fail("too many queries");
    run->events[run->event_count].query = query;
    return &run->events[run->event_count++];
}

static void set_label(struct event *event, const char *label)
{
    snprintf(event->label, sizeof(event->label), "%s", label);
}

/* Reads a label, and returns its event. A label that was used twice means the latest event. */
static struct event *read_event(struct run *run, struct step *step, bool is_upstream)
{
    const char *label = step_word(step);
    for (size_t i = run->event_count; i-- > 0;)
        if (run->events[i].is_upstream == is_upstream && strcmp(run->events[i].label, label) == 0)
            return &run->events[i];
    step_fail("unknown label \"%s\"", label);
}

static unsigned read_server(struct step *step)
{
    static const char *const names[] = { "s1", "s2", "s3", "s4", "s5", "s6", "s7", "s8" };
    return 1 + step_choice(step, names, ND_LEN(names));
}

static bool is_probe(const struct event *event)
{
    return event->is_upstream && event->exchange.is_probe;
}

static const struct event *first_unexpected(struct run *run)
{
    for (struct event *event = run->events; event->query; event++)
        if (event->unexpected)
            return event;
    return NULL;
}

static void require_quiet(struct run *run)
{
    const struct event *event = first_unexpected(run);
    uint64_t at_ms = run->now_ms - CORE_START_MS;
    if (event && event->is_upstream)
        step_fail("unexpected %s to s%u at %" PRIu64 " ms (%s, connection=%u%s%s): %s",
                  is_probe(event) ? "probe" : "query", core_host(&event->exchange.server), at_ms,
                  event->exchange.tcp ? "tcp" : "udp", event->exchange.connection,
                  event->exchange.plain ? ", plain" : "", event->exchange.renew ? ", renew" : "",
                  ldns_rr_list2str(ldns_pkt_question(event->query)));
    if (event)
        step_fail("unexpected reply to %s at %" PRIu64 " ms:\n%s", event->label, at_ms,
                  ldns_pkt2str(event->reply));
}

/* What the resolver does. */

static void on_reply(void *ctx, const struct nd_reply *reply)
{
    struct run *run = ctx;
    struct event *event = &run->events[reply->client->socket_id];
    if (event->reply)
        step_fail("a second reply to %s", event->label);
    if (!nd_addr_equal(&reply->client->addr, &event->client.addr))
        step_fail("the reply to %s goes to another client", event->label);
    if (memcmp(reply->msg + ND_HEADER_SIZE, event->question, nd_name_len(event->question)) != 0)
        step_fail("the reply to %s spells the name differently", event->label);

    event->reply = message_decode(reply->msg, reply->len);
    event->unexpected = true;
    message_check_frame(event->reply, event->query, event->client.tcp);
}

static bool is_resend(struct run *run, const struct nd_exchange *exchange)
{
    const struct event *last = NULL;
    for (struct event *event = run->events; event->query; event++)
        if (event->is_upstream && !is_probe(event) && event->exchange.serial == exchange->serial &&
            nd_addr_equal(&event->exchange.server, &exchange->server))
            last = event;
    return last && !last->ended;
}

static void on_send(void *ctx, const struct nd_exchange *exchange)
{
    struct run *run = ctx;
    enum passing passing = run->queries[core_host(&exchange->server)];
    if (exchange->is_probe)
        passing = run->probes[core_host(&exchange->server)];
    else if (passing == EXPECTED && is_resend(run, exchange))
        passing = run->resends;
    if (passing == LOST)
        return;

    struct event *event = add_event(run, message_of_exchange(exchange));
    event->is_upstream = true;
    event->unexpected = passing == EXPECTED;
    event->exchange = *exchange;
    event->passing = passing;
    event->sent_ms = run->now_ms;
}

static void on_notice(void *ctx, const struct nd_notice *notice)
{
    struct run *run = ctx;
    run->notices |= 1U << notice->kind;
}

/* What the scenario does. */

static void end_exchange(struct run *run, struct event *event, struct nd_result result)
{
    if (event->ended)
        step_fail("%s has already ended", event->label);
    event->ended = true;
    result.elapsed_us = (run->now_ms - event->sent_ms) * 1000;
    nd_resolver_result(run->core.resolver, &event->exchange, &result, run->now_ms);
}

static void answer_with(struct run *run, struct event *event, struct step *step)
{
    size_t len;
    ldns_pkt *answer = message_answer(step, event->query);
    uint8_t *msg = message_encode(answer, &len);
    len -= step_flag(step, "garbled");
    end_exchange(run, event, (struct nd_result){ .msg = msg, .len = len });
    ldns_pkt_free(answer);
    free(msg);
}

/* Runs all that is due now. */
static void settle(struct run *run)
{
    for (unsigned ticks = 0; ticks < 10000; ticks++) {
        for (struct event *event = run->events; event->query; event++) {
            struct step step;
            if (event->passing == EXPECTED || event->ended)
                continue;
            step_split(&step, event->passing == FAILED ? "SERVFAIL" : "NXDOMAIN");
            if (event->passing == REFUSED)
                end_exchange(run, event, (struct nd_result){ .error = -ECONNREFUSED });
            else
                answer_with(run, event, &step);
        }
        if (nd_resolver_next_ms(run->core.resolver) > run->now_ms)
            return;
        nd_resolver_tick(run->core.resolver, run->now_ms);
    }
    step_fail("the resolver is never done");
}

static void run_until_event(struct run *run, uint64_t limit_ms)
{
    while (run->now_ms < limit_ms && !first_unexpected(run)) {
        run->now_ms = ND_MIN(nd_resolver_next_ms(run->core.resolver), limit_ms);
        settle(run);
    }
}

static void send_query(struct run *run, const char *label, ldns_pkt *query, bool tcp, unsigned host)
{
    struct event *event = add_event(run, query);
    set_label(event, label);
    event->client = (struct nd_client){ .addr = core_address(100 + host),
                                        .tcp = tcp,
                                        .is_probe = run->sends_node_probe,
                                        .socket_id = event - run->events };
    size_t len;
    uint8_t *msg = message_encode(query, &len);
    memcpy(event->question, msg + ND_HEADER_SIZE, nd_name_len(msg + ND_HEADER_SIZE));
    if (!nd_resolver_query(run->core.resolver, &event->client, msg, len, run->now_ms))
        step_fail("the query was dropped");
    free(msg);
}

static void remove_zone(struct run *run, const struct nd_zone_options *zone)
{
    for (size_t i = 0; i < run->zone_count; i++)
        if (nd_name_equal(run->zones[i].name.wire, zone->name.wire))
            run->zones[i] = run->zones[--run->zone_count];
}

static void configure(struct run *run)
{
    if (nd_resolver_configure(run->core.resolver, run->zones, run->zone_count, run->now_ms) < 0)
        step_fail("cannot configure");
}

static void do_zone(struct run *run, struct step *step)
{
    struct nd_zone_options zone = core_zone(step_word(step));
    bool tls = step_flag(step, "tls");
    zone.tcp = step_flag(step, "tcp") || tls;
    zone.is_cluster_domain = step_flag(step, "kubernetes");
    zone.filters_aaaa = step_flag(step, "filter-aaaa");
    zone.keeps_order = step_flag(step, "no-rotate");
    zone.max_ttl_s = step_option(step, "max-ttl", zone.max_ttl_s);
    zone.min_ttl_s = step_option(step, "min-ttl", zone.min_ttl_s);
    zone.max_negative_ttl_s = step_option(step, "max-negative-ttl", zone.max_negative_ttl_s);
    zone.max_stale_s = step_option(step, "max-stale", zone.max_stale_s);
    zone.max_pending = step_option(step, "max-pending", zone.max_pending);
    zone.refresh_rate = step_option(step, "refresh-rate", zone.refresh_rate);
    while (step->count && zone.server_count < ND_ZONE_MAX_SERVERS)
        zone.servers[zone.server_count++] = core_address(read_server(step));
    for (size_t i = 0; tls && i < zone.server_count; i++)
        strcpy(zone.tls_names[i], "dns.example");

    remove_zone(run, &zone);
    if (run->zone_count == ND_LEN(run->zones))
        step_fail("too many zones");
    run->zones[run->zone_count++] = zone;
    configure(run);
}

static void do_unzone(struct run *run, struct step *step)
{
    struct nd_zone_options zone = core_zone(step_word(step));
    remove_zone(run, &zone);
    configure(run);
}

static void do_flush(struct run *run, struct step *step)
{
    struct nd_selection names = { .name = core_zone(step_word(step)).name };
    if (nd_resolver_flush(run->core.resolver, &names, NULL, NULL) < 0)
        step_fail("cannot flush");
}

static void set_override(struct run *run, struct step *step, enum nd_override_kind kind)
{
    struct nd_override override = { core_zone(step_word(step)).name, kind, .ends_ms = ND_NEVER };
    long for_s = step_option(step, "for", 0);
    if (for_s)
        override.ends_ms = run->now_ms + for_s * 1000;
    if (kind == ND_PIN &&
        nd_addr_parse(step_word(step), 0, &override.addresses[override.address_count++]) < 0)
        step_fail("bad address");
    if (nd_resolver_set_override(run->core.resolver, &override, run->now_ms) < 0)
        step_fail("cannot override");
}

static void do_block(struct run *run, struct step *step)
{
    set_override(run, step, ND_BLOCK);
}

static void do_pin(struct run *run, struct step *step)
{
    set_override(run, step, ND_PIN);
}

static void do_unblock(struct run *run, struct step *step)
{
    nd_resolver_lift_override(run->core.resolver, ND_BLOCK, core_zone(step_word(step)).name.wire);
}

static void do_unpin(struct run *run, struct step *step)
{
    nd_resolver_lift_override(run->core.resolver, ND_PIN, core_zone(step_word(step)).name.wire);
}

static void do_local(struct run *run, struct step *step)
{
    struct nd_records old = run->records;
    run->records = (struct nd_records){ 0 };
    message_local_records(step, &run->records);
    nd_resolver_use_records(run->core.resolver, &run->records);
    nd_records_deinit(&old);
}

static void do_query(struct run *run, struct step *step)
{
    const char *label = step_word(step);
    ldns_pkt *query = message_query(step, 1000 + run->event_count);
    uint64_t age_ms = step_option(step, "age-ms", 0);

    run->sends_node_probe = step_flag(step, "node-probe");
    run->now_ms -= age_ms;
    send_query(run, label, query, step_flag(step, "tcp"), step_option(step, "from", 1));
    run->now_ms += age_ms;
    run->sends_node_probe = false;
}

static void do_answer(struct run *run, struct step *step)
{
    answer_with(run, read_event(run, step, true), step);
}

static void do_fail(struct run *run, struct step *step)
{
    static const char *const names[] = { "refused", "reset", "closed", "nobufs" };
    static const int errors[] = { -ECONNREFUSED, -ECONNRESET, -EAGAIN, -ENOBUFS };

    struct event *event = read_event(run, step, true);
    int error = errors[step_choice(step, names, ND_LEN(names))];
    end_exchange(run, event, (struct nd_result){ .error = error });
}

static void do_loop(struct run *run, struct step *step)
{
    const struct event *event = read_event(run, step, true);
    send_query(run, step_word(step), ldns_pkt_clone(event->query), false, 0);
}

static void do_learn(struct run *run, struct step *step)
{
    send_query(run, "", message_query(step, 1), false, 1);
    struct event *upstream = &run->events[run->event_count - 1], *client = upstream - 1;
    if (!upstream->is_upstream || client->is_upstream)
        step_fail("the query did not go to exactly one server");

    answer_with(run, upstream, step);
    if (!client->reply)
        step_fail("the answer was not passed on");
    upstream->unexpected = client->unexpected = false;
}

static void do_advance(struct run *run, struct step *step)
{
    uint64_t end_ms = run->now_ms + step_duration_ms(step);
    run_until_event(run, end_ms);
    if (run->now_ms < end_ms)
        require_quiet(run);
}

static void do_wait(struct run *run, struct step *step)
{
    uint64_t earliest_ms = run->now_ms + step_duration_ms(step);
    run_until_event(run, run->now_ms + step_duration_ms(step));
    if (run->now_ms < earliest_ms)
        require_quiet(run);
    if (!first_unexpected(run))
        step_fail("nothing happened");
}

static void do_suspend(struct run *run, struct step *step)
{
    run->now_ms += step_duration_ms(step);
}

static const char *const passing_names[] = { "expected", "lost", "answered", "refused", "failed" };

static void do_probes(struct run *run, struct step *step)
{
    unsigned server = read_server(step);
    run->probes[server] = step_choice(step, passing_names, ND_LEN(passing_names));
}

static void do_server(struct run *run, struct step *step)
{
    unsigned server = read_server(step);
    run->queries[server] = run->probes[server] =
        step_choice(step, passing_names, ND_LEN(passing_names));
}

/* Has the root zone's first server go silent, until it is down. */
static void do_outage(struct run *run, ND_UNUSED struct step *step)
{
    enum passing before[SERVERS];
    memcpy(before, run->queries, sizeof(before));
    for (size_t i = 0; i < SERVERS; i++)
        run->queries[i] = ANSWERED;
    before[1] = run->queries[1] = run->probes[1] = LOST;

    struct step question;
    step_split(&question, "outage.test. A");
    struct event *client = &run->events[run->event_count];
    send_query(run, "", message_query(&question, 1), false, 1);
    for (uint64_t end_ms = run->now_ms + 5000; run->now_ms < end_ms; client->unexpected = false)
        run_until_event(run, end_ms);
    memcpy(run->queries, before, sizeof(before));
}

static void do_resends(struct run *run, struct step *step)
{
    run->resends = step_choice(step, passing_names, ANSWERED);
}

/* What the scenario expects. */

static void expect_upstream(struct run *run, struct step *step, bool probe)
{
    const char *label = step_word(step);
    unsigned server = read_server(step);
    bool tcp = step_flag(step, "tcp"), plain = step_flag(step, "plain");
    bool renew = step_flag(step, "renew");
    long connection = step_option(step, "connection", -1);
    ldns_pkt *query = probe && !step->count ? NULL : message_query(step, 0);

    for (struct event *event = run->events; event->query; event++) {
        const struct nd_exchange *sent = &event->exchange;
        bool same_form = sent->tcp == tcp &&
                         (probe || (sent->plain == plain && sent->renew == renew)) &&
                         (connection < 0 || sent->connection == connection);
        if (event->unexpected && event->is_upstream && core_host(&sent->server) == server &&
            sent->is_probe == probe && same_form &&
            (!query || message_same_question(event->query, query))) {
            event->unexpected = false;
            set_label(event, label);
            ldns_pkt_free(query);
            return;
        }
    }
    require_quiet(run);
    step_fail("nothing was sent");
}

static void expect_reply(struct run *run, struct step *step)
{
    struct event *event = read_event(run, step, false);
    if (!event->unexpected)
        step_fail("no reply to %s", event->label);
    event->unexpected = false;
    message_check_content(event->reply, step);
}

static void expect_notice(struct run *run, struct step *step)
{
    static const char *const names[] = {
        [ND_NOTICE_SERVER_DOWN] = "down",      [ND_NOTICE_SERVER_UP] = "up",
        [ND_NOTICE_SERVER_LOOPS] = "loops",    [ND_NOTICE_SERVER_FAILED_QUERY] = "failed",
        [ND_NOTICE_ZONE_FULL] = "full",        [ND_NOTICE_CLIENT_OVER_SHARE] = "share",
        [ND_NOTICE_BLOCK_ENDED] = "unblocked", [ND_NOTICE_PIN_ENDED] = "unpinned",
    };
    if (!(run->notices & 1U << step_choice(step, names, ND_LEN(names))))
        step_fail("no such notice");
    run->notices = 0;
}

static void expect_stat(struct run *run, struct step *step)
{
    bool of_zone = step_flag(step, "zone");
    const char *name = step_word(step);
    const struct nd_stat *stat = of_zone ? nd_zone_stat_table : nd_stat_table;
    while (stat->name && strcmp(stat->name, name) != 0)
        stat++;
    if (!stat->name)
        step_fail("unknown statistic \"%s\"", name);

    uint64_t value =
        nd_stat_value(stat, of_zone ? (const void *)&nd_resolver_zone(run->core.resolver, 0)->stats
                                    : &run->core.stats);
    if (value != step_number(step))
        step_fail("%s is %" PRIu64, name, value);
}

static void do_expect(struct run *run, struct step *step)
{
    if (step_flag(step, "reply"))
        expect_reply(run, step);
    else if (step_flag(step, "notice"))
        expect_notice(run, step);
    else if (step_flag(step, "stat"))
        expect_stat(run, step);
    else
        expect_upstream(run, step, step_choice(step, (const char *[]){ "upstream", "probe" }, 2));
}

static const struct {
    const char *name;
    void (*perform)(struct run *run, struct step *step);
} verbs[] = {
    { "zone", do_zone },       { "unzone", do_unzone },   { "query", do_query },
    { "answer", do_answer },   { "fail", do_fail },       { "loop", do_loop },
    { "learn", do_learn },     { "advance", do_advance }, { "wait", do_wait },
    { "suspend", do_suspend }, { "probes", do_probes },   { "resends", do_resends },
    { "expect", do_expect },   { "flush", do_flush },     { "server", do_server },
    { "outage", do_outage },   { "local", do_local },     { "block", do_block },
    { "pin", do_pin },         { "unblock", do_unblock }, { "unpin", do_unpin },
};

static void play(struct run *run, const char *text)
{
    struct step step;
    step_split(&step, text);
    if (!step.count)
        return;

    const char *verb = step_word(&step);
    for (size_t i = 0; i < ND_LEN(verbs); i++) {
        if (strcmp(verb, verbs[i].name) != 0)
            continue;
        if (verbs[i].perform != do_expect)
            require_quiet(run);
        verbs[i].perform(run, &step);
        step_end(&step);
        settle(run);
        return;
    }
    step_fail("unknown step \"%s\"", verb);
}

/* Plays steps that are separated by `;`, with the round's number in place of `$`. */
static void play_round(struct run *run, const char *steps, unsigned long round)
{
    char text[2 * STEP_MAX], *rest = text;
    size_t len = 0;
    for (; *steps && len < STEP_MAX; steps++) {
        if (*steps == '$')
            len += sprintf(text + len, "%lu", round);
        else
            text[len++] = *steps;
    }
    text[len] = '\0';
    while (rest)
        play(run, strsep(&rest, ";"));
}

static void play_line(struct run *run, char *line)
{
    static const char repeat[] = "repeat ";
    unsigned long rounds = 1;

    line[strcspn(line, "#\n")] = '\0';
    if (strncmp(line, repeat, strlen(repeat)) == 0)
        rounds = strtoul(line + strlen(repeat), &line, 10);
    if (!rounds)
        step_fail("repeat needs a count");
    for (unsigned long round = 1; round <= rounds; round++)
        play_round(run, line, round);
}

static void play_file(const char *path)
{
    step_locate(path, 0);
    ND_AUTO(nd_fclosep) FILE *file = fopen(path, "re");
    ND_AUTO(nd_freep) struct run *run = calloc(1, sizeof(*run));
    if (!file || !run)
        step_fail("%s", strerror(errno));

    run->now_ms = CORE_START_MS;
    core_init(&run->core, 1 << 20, 1,
              &(struct nd_resolver_io){
                  .ctx = run, .reply = on_reply, .send = on_send, .notice = on_notice });
    play(run, "zone . s1");

    char line[STEP_MAX];
    for (unsigned number = 1; fgets(line, sizeof(line), file); number++) {
        step_locate(path, number);
        play_line(run, line);
    }

    require_quiet(run);
    for (struct event *event = run->events; event->query; event++) {
        if (!event->is_upstream && !event->reply)
            step_fail("%s never got a reply", event->label);
        ldns_pkt_free(event->query);
        ldns_pkt_free(event->reply);
    }
    core_deinit(&run->core);
    nd_records_deinit(&run->records);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fputs("usage: replay FILE...\n", stderr);
        return 2;
    }
    for (int i = 1; i < argc; i++)
        play_file(argv[i]);
    return 0;
}
