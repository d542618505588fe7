#include "node.h"

#include <search.h>
#include <stdio.h>
#include <string.h>

#include "stamp.h"
#include "util/macro.h"
#include "wire/opt.h"
#include "world.h"

#define TTL_MS 30000
#define DENIAL_CAP_MS 5000
#define DOMAIN "cluster.local."
#define STEPS 4

enum truth {
    DENIED,
    EMPTY,
    ADDRESS,
};

struct walk {
    unsigned namespace, step, replies;
    uint16_t number;
    bool is_repeat, is_new_host, found;
    uint64_t began_ms;
    char name[NODE_TEXT_MAX];
};

/* A reply on its way to the resolver, or a lookup's next step. */
struct event {
    struct nd_timer timer;
    struct walk *walk;
    struct nd_exchange exchange;
    size_t len;
    uint8_t msg[STAMP_MESSAGE_MAX];
};

struct note {
    char text[3 * NODE_TEXT_MAX];
    uint64_t until_ms;
};

static void *allocate(size_t size)
{
    void *memory = calloc(1, size);
    if (!memory)
        abort();
    return memory;
}

static struct event *plan(struct node *node, uint64_t delay_ms)
{
    struct event *event = allocate(sizeof(*event));
    if (nd_timers_set(&node->events, &event->timer, node->now_ms + delay_ms) < 0)
        abort();
    return event;
}

static int compare_notes(const void *a, const void *b)
{
    return strcmp(a, b);
}

static struct note *find_note(void **tree, const char *name, unsigned number)
{
    struct note *note = allocate(sizeof(*note));
    snprintf(note->text, sizeof(note->text), "%u %s", number, name);
    struct note *found = *(struct note **)tsearch(note, tree, compare_notes);
    if (found != note)
        free(note);
    return found;
}

/* The servers. */

static enum node_side side_of(const char *name)
{
    size_t len = strlen(name), domain_len = strlen(DOMAIN);
    return len >= domain_len && strcmp(name + len - domain_len, DOMAIN) == 0 ? NODE_CLUSTER
                                                                             : NODE_OUTSIDE;
}

static enum truth truth_of(const struct node *node, const char *name, uint16_t type)
{
    if (side_of(name) == NODE_OUTSIDE)
        return *name != 'h' ? DENIED : type == ND_TYPE_A ? ADDRESS : EMPTY;

    char *rest;
    char want[NODE_TEXT_MAX];
    unsigned number = strtoul(name + 1, &rest, 10);
    snprintf(want, sizeof(want), ".n%u.svc." DOMAIN, number % node->shape.namespaces);
    if (*name == 's' && number < node->shape.services && strcmp(rest, want) == 0)
        return type == ND_TYPE_A ? ADDRESS : EMPTY;

    bool is_namespace = *name == 'n' && strcmp(rest, ".svc." DOMAIN) == 0;
    return is_namespace || !strcmp(name, "default.svc." DOMAIN) || !strcmp(name, "svc." DOMAIN)
               ? EMPTY
               : DENIED;
}

/* An upstream cache renews each answer every 30 s, at a moment that depends on the question. */
static uint32_t server_ttl_s(const struct node *node, const struct nd_key *key)
{
    uint64_t phase_ms = nd_hash(&(struct nd_secret){ 0 }, key->question, key->len) % TTL_MS;
    uint64_t age_ms = node->shape.counts_down ? (node->now_ms + phase_ms) % TTL_MS : 0;
    return (TTL_MS - age_ms + 999) / 1000;
}

static size_t write_reply(const struct nd_key *key, enum truth truth, uint32_t ttl_s, uint8_t *out)
{
    size_t len = stamp_write(key, (struct stamp){ 0 }, truth != ADDRESS, ttl_s, out);
    if (truth != ADDRESS)
        nd_put32(out + len - ND_OPT_SIZE - 4, TTL_MS / 1000);
    if (truth == EMPTY)
        out[ND_AT_FLAGS + 1] &= ~ND_RCODE_MASK;
    return len;
}

static void on_send(void *ctx, const struct nd_exchange *exchange)
{
    struct node *node = ctx;
    const struct nd_key *key = &exchange->key;
    node->tally.queries[core_host(&exchange->server)]++;
    if (world_draw_seeded(&node->seed, 100) < node->shape.loss_percent)
        return;

    struct event *event = plan(node, NODE_TRIP_MS);
    enum truth truth = truth_of(node, nd_name_text(key->question).s, nd_key_type(key));
    event->exchange = *exchange;
    event->len = write_reply(key, truth, server_ttl_s(node, key), event->msg);
}

static void ask_plain_cache(struct node *node, const char *name, const struct nd_key *key)
{
    struct note *copy = find_note(&node->plain_cache, name, nd_key_type(key));
    if (node->now_ms < copy->until_ms)
        return;

    uint64_t life_ms = server_ttl_s(node, key) * UINT64_C(1000);
    if (side_of(name) == NODE_CLUSTER && truth_of(node, name, nd_key_type(key)) != ADDRESS)
        life_ms = ND_MIN(life_ms, DENIAL_CAP_MS);
    copy->until_ms = node->now_ms + life_ms;
    node->tally.plain_queries[side_of(name)]++;
}

/* The pods. */

static void ask_step(struct node *node, struct walk *walk)
{
    char namespace[NODE_TEXT_MAX], text[2 * NODE_TEXT_MAX];
    snprintf(namespace, sizeof(namespace), "n%u.svc." DOMAIN, walk->namespace);
    const char *suffixes[STEPS] = { namespace, "svc." DOMAIN, DOMAIN, "" };
    snprintf(text, sizeof(text), "%s.%s", walk->name, suffixes[walk->step++]);

    struct nd_name name;
    if (nd_name_parse(text, &name) < 0)
        abort();
    walk->replies = 0;
    for (int ipv6 = 0; ipv6 < 2; ipv6++) {
        struct nd_key key;
        uint8_t msg[ND_QUERY_WRITE_MAX];
        nd_key_init(&key, name.wire, ipv6 ? ND_TYPE_AAAA : ND_TYPE_A, ND_CLASS_IN);
        ask_plain_cache(node, text, &key);
        size_t len = nd_query_write(&key, walk->number * 2 + ipv6, false, msg);
        struct nd_client pod = { .addr = core_address(100 + walk->namespace) };
        nd_resolver_query(node->core.resolver, &pod, msg, len, node->now_ms);
    }
}

static void finish(struct node *node, struct walk *walk)
{
    uint64_t wait_ms = node->now_ms - walk->began_ms;
    node->tally.repeats += walk->is_repeat;
    node->tally.repeats_waited += walk->is_repeat && wait_ms > 0;
    node->tally.new_hosts += walk->is_new_host;
    node->tally.new_hosts_ms += walk->is_new_host ? wait_ms : 0;
    free(walk);
}

static void on_reply(void *ctx, const struct nd_reply *reply)
{
    struct node *node = ctx;
    struct walk *walk = node->walks[reply->query->id / 2];
    const struct nd_key *key = &reply->query->key;
    enum truth truth = truth_of(node, nd_name_text(key->question).s, nd_key_type(key));

    /* All three sends of a query may be lost. The lookup then goes on, as if a retry had
     * succeeded. */
    bool is_lost = node->shape.loss_percent && reply->rcode == ND_REFUSED;
    if (!is_lost && reply->rcode != (truth == DENIED ? ND_NXDOMAIN : ND_NOERROR))
        abort();

    walk->found |= truth == ADDRESS;
    if (++walk->replies < 2)
        return;
    if (walk->found)
        finish(node, walk);
    else if (walk->step < STEPS)
        plan(node, 0)->walk = walk;
    else
        abort();
}

void node_look_up(struct node *node, unsigned namespace, const char *name, bool is_new_host)
{
    struct walk *walk = allocate(sizeof(*walk));
    struct note *seen = find_note(&node->seen, name, namespace);
    *walk = (struct walk){ .namespace = namespace,
                           .number = node->next_walk++ % ND_LEN(node->walks),
                           .is_repeat = seen->until_ms,
                           .is_new_host = is_new_host,
                           .began_ms = node->now_ms };
    seen->until_ms = ND_NEVER;
    snprintf(walk->name, sizeof(walk->name), "%s", name);
    node->walks[walk->number] = walk;
    ask_step(node, walk);
}

/* The node. */

static void on_notice(ND_UNUSED void *ctx, ND_UNUSED const struct nd_notice *notice)
{
}

static void start_resolver(struct node *node)
{
    struct nd_resolver_io io = { node, on_reply, on_send, on_notice, NULL };
    struct nd_zone_options zones[NODE_SIDES] = { core_zone(DOMAIN), core_zone(".") };
    for (unsigned side = 0; side < NODE_SIDES; side++) {
        zones[side].servers[zones[side].server_count++] = core_address(side);
        zones[side].max_ttl_s = TTL_MS / 1000;
    }
    zones[NODE_CLUSTER].is_cluster_domain = true;
    zones[NODE_CLUSTER].max_negative_ttl_s = DENIAL_CAP_MS / 1000;

    core_init(&node->core, 32 << 20, node->now_ms, &io);
    if (nd_resolver_configure(node->core.resolver, zones, NODE_SIDES, node->now_ms) < 0)
        abort();
}

struct node *node_new(struct node_shape shape)
{
    struct node *node = allocate(sizeof(*node));
    node->shape = shape;
    node->now_ms = CORE_START_MS;
    node->seed = 1;
    start_resolver(node);
    return node;
}

static void run_event(struct node *node, struct event *event)
{
    struct nd_result result = { .msg = event->msg,
                                .len = event->len,
                                .elapsed_us = NODE_TRIP_MS * 1000 };
    nd_timers_cancel(&node->events, &event->timer);
    if (event->walk)
        ask_step(node, event->walk);
    else
        nd_resolver_result(node->core.resolver, &event->exchange, &result, node->now_ms);
    free(event);
}

void node_run(struct node *node, uint64_t duration_ms)
{
    uint64_t end_ms = node->now_ms + duration_ms;
    for (;;) {
        uint64_t event_ms = nd_timers_next_ms(&node->events);
        uint64_t tick_ms = nd_resolver_next_ms(node->core.resolver);
        if (ND_MIN(event_ms, tick_ms) > end_ms)
            break;

        node->now_ms = ND_MAX(node->now_ms, ND_MIN(event_ms, tick_ms));
        if (event_ms <= tick_ms)
            run_event(node,
                      ND_CONTAINER(nd_timers_due(&node->events, event_ms), struct event, timer));
        else
            nd_resolver_tick(node->core.resolver, node->now_ms);
    }
    node->now_ms = end_ms;
}

/* Lets the lookups and fetches that are under way end. */
static void settle(struct node *node)
{
    nd_resolver_allow_refresh(node->core.resolver, false);
    while (node->events.count || node->core.stats.waiting_queries)
        node_run(node, 1);
}

struct succession {
    struct node *node;
    struct core old;
    struct nd_snapshot_writer writer;
    struct nd_snapshot_reader reader;
};

static void restore(void *ctx, const struct nd_saved_entry *saved)
{
    struct node *node = ctx;
    nd_resolver_restore(node->core.resolver, saved, node->now_ms);
}

static bool pass_on(void *ctx, struct nd_entry *entry)
{
    struct succession *s = ctx;
    struct nd_saved_entry saved;
    if (nd_resolver_save(s->old.resolver, entry, &saved, s->node->now_ms) &&
        (!nd_snapshot_add(&s->writer, &saved) ||
         nd_snapshot_read(&s->reader, s->writer.piece, nd_snapshot_take(&s->writer, false)) < 0))
        abort();
    return true;
}

void node_hand_over(struct node *node)
{
    settle(node);
    struct succession *s = allocate(sizeof(*s));
    struct nd_moment now = { .now_ms = node->now_ms, .boot_id = "same" };
    s->node = node;
    s->old = node->core;
    s->reader = (struct nd_snapshot_reader){ .now = now, .restore = restore, .ctx = node };
    start_resolver(node);

    size_t cursor = 0;
    nd_snapshot_begin(&s->writer, &now);
    nd_cache_walk(s->old.cache, &cursor, SIZE_MAX, pass_on, s);
    core_deinit(&s->old);
    free(s);
}

void node_end(struct node *node)
{
    settle(node);
    core_deinit(&node->core);
    nd_timers_deinit(&node->events);
    tdestroy(node->seen, free);
    tdestroy(node->plain_cache, free);
    free(node);
}
