#include "world.h"

#include <stdio.h>
#include <string.h>

#include "cluster.h"

#define PLAIN_SUFFIXES_MAX 3

const char *const fault_names[FAULTS] = {
    "healthy",           "slow",         "lossy",
    "rate-limited",      "restarting",   "dead member",
    "bad at some names", "deaf to AAAA", "hostile to EDNS",
    "in a loop",
};
const char *const pipelining_names[PIPELININGS] = { "in any order", "in order", "once" };
const char *const transport_names[TRANSPORTS] = { "UDP", "TCP", "TLS" };

static const char *const symptom_names[] = {
    "silence", "a closed port", "SERVFAIL",     "REFUSED",       "NOTIMP",
    "FORMERR", "NXDOMAIN",      "a lame reply", "a missing OPT",
};

/* Facts about names */

enum fact {
    FACT_EXISTS,
    FACT_IPV6,
    FACT_SIZE,
    FACT_UNKNOWN,
    FACT_AFFECTED,
    FACT_LOSSES,
    FACT_RHYTHM,
};

/* Returns a pseudo-random number from 0 to 99 that depends only on the seed and the arguments. */
static unsigned percentile(const struct world *world, enum fact fact, unsigned server, unsigned of)
{
    struct nd_secret secret = { world->seed, fact };
    uint32_t subject[] = { server, of };
    return nd_hash(&secret, subject, sizeof(subject)) % 100;
}

enum zone world_zone(const struct world *world, int name)
{
    const char *text = names_text(&world->names, name), *domain = CLUSTER_DOMAIN ".";
    size_t len = strlen(text), domain_len = strlen(domain);
    bool is_below = len >= domain_len && strcmp(text + len - domain_len, domain) == 0;
    return is_below ? ZONE_CLUSTER : ZONE_DEFAULT;
}

int world_step_of(const struct world *world, unsigned host, int name)
{
    for (unsigned step = 0; step <= world->suffix_count; step++) {
        if (world->hosts[host].steps[step] == name)
            return step;
    }
    return -1;
}

int world_right_step(const struct world *world, const struct lookup *lookup)
{
    for (unsigned step = 0; step <= world->suffix_count; step++) {
        const struct name *name = &world->names.all[world->hosts[lookup->host].steps[step]];
        if (life_includes(name->life, lookup->start_ms) && !name->empty)
            return step;
    }
    return -1;
}

unsigned world_address_count(const struct world *world, struct question question)
{
    if (world->names.all[question.name].empty || question.alias)
        return 0;
    if (question.aaaa)
        return percentile(world, FACT_IPV6, 0, question.name) < 30;

    /* 40 addresses need EDNS or TCP, and 100 need TCP. */
    unsigned size = percentile(world, FACT_SIZE, 0, question.name);
    if (size >= world->large_percent)
        return 1;
    return size % 2 ? 40 : 100;
}

bool world_server_knows(const struct world *world, unsigned server, int name, uint64_t at_ms)
{
    return life_includes(world->names.all[name].life, at_ms) &&
           percentile(world, FACT_UNKNOWN, 0, name) >= world->servers[server].unknown_percent;
}

unsigned world_denial_left_ms(const struct world *world, int name, uint64_t at_ms)
{
    unsigned ttl_ms = world->ttl_s * 1000;
    return ttl_ms - (at_ms + percentile(world, FACT_RHYTHM, 0, name) * ttl_ms / 100) % ttl_ms;
}

bool world_affects(const struct world *world, unsigned server, int name)
{
    return name == NAME_FOREIGN ||
           percentile(world, FACT_AFFECTED, server, name) < world->servers[server].affected_percent;
}

unsigned world_losses(const struct world *world, unsigned server, struct question question)
{
    unsigned losses = 0, subject = (question.name * 2 + question.aaaa) * 4;
    while (losses < 3 && percentile(world, FACT_LOSSES, server, subject + losses) <
                             world->servers[server].affected_percent)
        losses++;
    return losses;
}

/* Drawing a world */

static void draw_fault(struct server_spec *spec, const struct world *world,
                       struct nd_random *random)
{
    spec->fault = 1 + nd_random_below(random, FAULTS - 1);
    switch (spec->fault) {
    case FAULT_SLOW:
        spec->affected_percent = PICK(random, 3, 10, 30, 100);
        spec->delay_ms = PICK(random, 300, 600, 900, 1500, 2500, 4000, 6000, 8000);
        break;
    case FAULT_LOSSY:
        spec->affected_percent = PICK(random, 2, 10, 30);
        break;
    case FAULT_RATE_LIMITED:
        spec->per_second = PICK(random, 20, 50, 100);
        break;
    case FAULT_RESTARTING:
        spec->symptom = PICK(random, SYMPTOM_SILENCE, SYMPTOM_CLOSED_PORT, SYMPTOM_SERVFAIL);
        spec->outage_start_ms = nd_random_below(random, world->duration_ms / 2);
        spec->outage_ms = PICK(random, 50, 600, 1000, 3000, 4800, 8000, 20000);
        spec->outage_period_ms = spec->outage_ms + PICK(random, 2400, 10000, 600000);
        break;
    case FAULT_DEAD_MEMBER:
        spec->symptom = PICK(random, SYMPTOM_SILENCE, SYMPTOM_CLOSED_PORT, SYMPTOM_SERVFAIL);
        spec->affected_percent = PICK(random, 10, 33, 50);
        break;
    case FAULT_SOME_NAMES:
        spec->symptom = PICK(random, SYMPTOM_SILENCE, SYMPTOM_SILENCE, SYMPTOM_SILENCE,
                             SYMPTOM_SERVFAIL, SYMPTOM_REFUSED, SYMPTOM_NOTIMP, SYMPTOM_LAME);
        spec->affected_percent = PICK(random, 5, 30, 70, 100);
        break;
    case FAULT_DEAF_TO_AAAA:
        spec->affected_percent = PICK(random, 10, 100);
        break;
    case FAULT_EDNS:
        spec->symptom = PICK(random, SYMPTOM_SILENCE, SYMPTOM_FORMERR, SYMPTOM_NOTIMP,
                             SYMPTOM_NXDOMAIN, SYMPTOM_MISSING_OPT);
        break;
    default:
        break;
    }
}

static void draw_servers(struct world *world, struct nd_random *random)
{
    world->transport = PICK(random, TRANSPORT_UDP, TRANSPORT_UDP, TRANSPORT_UDP, TRANSPORT_UDP,
                            TRANSPORT_TCP, TRANSPORT_TLS);
    if (world->is_cluster)
        world->transport = PICK(random, TRANSPORT_UDP, TRANSPORT_UDP, TRANSPORT_TCP);
    world->server_count = PICK(random, 1, 1, 1, 2, 2, 3);
    for (unsigned i = 0; i < world->server_count; i++) {
        struct server_spec *spec = &world->servers[i];
        spec->round_trip_ms = PICK(random, 1, 2, 10, 40, 120);
        unsigned unknown_percent = i && !world->is_cluster ? PICK(random, 0, 0, 50, 100) : 0;
        spec->unknown_percent = i ? ND_MAX(unknown_percent, spec[-1].unknown_percent) : 0;
        if (world->calm)
            continue;
        spec->pipelining = PICK(random, PIPELINING_ANY_ORDER, PIPELINING_IN_ORDER,
                                PIPELINING_IN_ORDER, PIPELINING_ONE_REPLY);
        if (i == 0 || PICK(random, false, true))
            draw_fault(spec, world, random);
    }
}

static void draw_stub(struct world *world, struct nd_random *random)
{
    world->timeout_s = PICK(random, 1, 2, 3, 5, 5);
    world->attempts = PICK(random, 1, 2, 2, 2, 3, 5);
    world->suffix_count = nd_random_below(random, PLAIN_SUFFIXES_MAX + 1);
    world->as_typed_first = PICK(random, false, false, true);

    /* With less time, a stub cannot wait for neardns to fail over. See "Limits" in README.md. */
    if (world->server_count > 1 && world->timeout_s < 5)
        world->attempts = ND_MAX(world->attempts, 2);
}

/* Draws a steady trickle of lookups, and perhaps a burst within one second. */
static void draw_lookups(struct world *world, struct nd_random *random)
{
    world->burst = PICK(random, 0, 0, 18, 100);
    world->lookup_count = world->burst + PICK(random, 8, 40, 150, 600);
    unsigned burst_ms = nd_random_below(random, world->duration_ms);
    for (unsigned i = 0; i < world->lookup_count; i++) {
        world->lookups[i].host = nd_random_below(random, world->host_count);
        world->lookups[i].start_ms = i < world->burst ? burst_ms + nd_random_below(random, 1000)
                                                      : nd_random_below(random, world->duration_ms);
    }
}

/* Outside a cluster, each name either always exists or never does. */
static void draw_plain_host(struct world *world, unsigned number)
{
    struct names *names = &world->names;
    int *steps = world->hosts[number].steps;
    unsigned first = names->count;
    for (unsigned i = 0; i < PLAIN_SUFFIXES_MAX; i++)
        steps[world->as_typed_first + i] = names_add(names, "h%u.example.s%u.example.", number, i);
    steps[world->as_typed_first ? 0 : world->suffix_count] =
        names_add(names, "h%u.example.", number);

    for (unsigned name = first; name < names->count; name++) {
        if (percentile(world, FACT_EXISTS, 0, name) < (world->suffix_count ? 50 : 90))
            names->all[name].life.until_ms = FOREVER;
    }
}

static void draw_scale(struct world *world, struct nd_random *random)
{
    if (world->is_cluster) {
        world->calm = nd_random_below(random, 4) == 0;
        world->duration_ms = PICK(random, 15000, 30000, 60000, 60000, 400000);
        world->host_count = PICK(random, 5, 15, 40, 120);
        world->ttl_s = PICK(random, 5, 30, 30, 300);
    } else {
        world->calm = nd_random_below(random, 10) == 0;
        world->duration_ms = PICK(random, 15000, 30000, 60000);
        world->host_count = PICK(random, 5, 30, HOSTS_MAX, HOSTS_MAX);
        world->ttl_s = PICK(random, 2, 5, 30, 300);
    }
}

void world_init(struct world *world, uint64_t seed, bool is_cluster)
{
    struct nd_random random = { .secret = { seed, UINT64_MAX - is_cluster } };
    *world = (struct world){ .seed = seed, .is_cluster = is_cluster };
    draw_scale(world, &random);
    world->large_percent = world->calm ? 0 : PICK(&random, 0, 0, 0, 10);
    draw_servers(world, &random);
    draw_stub(world, &random);
    draw_lookups(world, &random);
    if (is_cluster) {
        cluster_draw(world, &random);
    } else {
        for (unsigned i = 0; i < world->host_count; i++)
            draw_plain_host(world, i);
    }
}

/* Describing a world */

static void print_server(const struct server_spec *spec, unsigned index)
{
    const char *symptom = symptom_names[spec->symptom];
    printf("  server %u: %u ms away, lacks %u%% of names, answers a connection %s, %s", index,
           spec->round_trip_ms, spec->unknown_percent, pipelining_names[spec->pipelining],
           fault_names[spec->fault]);
    switch (spec->fault) {
    case FAULT_SLOW:
        printf(" (%u ms for %u%%)", spec->delay_ms, spec->affected_percent);
        break;
    case FAULT_LOSSY:
    case FAULT_DEAF_TO_AAAA:
        printf(" (%u%%)", spec->affected_percent);
        break;
    case FAULT_RATE_LIMITED:
        printf(" (%u a second)", spec->per_second);
        break;
    case FAULT_RESTARTING:
        printf(" (%s for %u ms in every %u, from %u)", symptom, spec->outage_ms,
               spec->outage_period_ms, spec->outage_start_ms);
        break;
    case FAULT_DEAD_MEMBER:
    case FAULT_SOME_NAMES:
        printf(" (%s for %u%%)", symptom, spec->affected_percent);
        break;
    case FAULT_EDNS:
        printf(" (%s)", symptom);
        break;
    default:
        break;
    }
    putchar('\n');
}

void world_print(const struct world *world)
{
    printf("  stub: timeout:%u attempts:%u ndots:%u, %u search suffixes\n", world->timeout_s,
           world->attempts, world->as_typed_first ? 1 : 5, world->suffix_count);
    printf("  zone: %s, TTL %u, %u hosts (%u%% large), %u lookups in %u s (%u in a burst)\n",
           transport_names[world->transport], world->ttl_s, world->host_count, world->large_percent,
           world->lookup_count, world->duration_ms / 1000, world->burst);
    if (world->is_cluster)
        printf("  cluster: answers like %s, %s rewrite rules%s\n",
               world->denies_empty_names ? "kube-dns" : "CoreDNS",
               world->has_rewrites ? "with" : "without",
               world->caches_denials ? ", and caches denials" : "");
    for (unsigned i = 0; i < world->server_count; i++)
        print_server(&world->servers[i], i);
}
