/* A world is everything that a seed decides: the names, the servers, the stub's settings and the
 * lookups. Queries do not change it, so the control and the run through neardns meet the same
 * world. */
#pragma once

#include "names.h"
#include "util/macro.h"
#include "util/random.h"

#define CLUSTER_DOMAIN "cluster.local"

#define PICK(random, ...)                                    \
    ({                                                       \
        static const unsigned choices_[] = { __VA_ARGS__ };  \
        choices_[nd_random_below(random, ND_LEN(choices_))]; \
    })

enum {
    SERVERS_MAX = 3,
    HOSTS_MAX = 400,
    LOOKUPS_MAX = 700,
    STEPS_MAX = 6, /* five search suffixes, and the name as it was typed */

    CLUSTER_MAX_TTL_S = 30,
    CLUSTER_MAX_NEGATIVE_TTL_S = 5,
};

/* The same servers answer for both zones, as a cluster's DNS does. */
enum zone {
    ZONE_DEFAULT,
    ZONE_CLUSTER,
    ZONES
};

struct question {
    int name;
    bool aaaa;
    bool alias; /* asks for a CNAME, which no name has; faults treat it like AAAA */
};

enum fault {
    FAULT_NONE,
    FAULT_SLOW,
    FAULT_LOSSY,
    FAULT_RATE_LIMITED,
    FAULT_RESTARTING,
    FAULT_DEAD_MEMBER,
    FAULT_SOME_NAMES,
    FAULT_DEAF_TO_AAAA,
    FAULT_EDNS,
    FAULT_LOOP,
    FAULTS,
};

/* What a server does in place of answering. */
enum symptom {
    SYMPTOM_SILENCE,
    SYMPTOM_CLOSED_PORT,
    SYMPTOM_SERVFAIL,
    SYMPTOM_REFUSED,
    SYMPTOM_NOTIMP,
    SYMPTOM_FORMERR,
    SYMPTOM_NXDOMAIN,
    SYMPTOM_LAME,        /* an empty NOERROR with neither AA nor RA */
    SYMPTOM_MISSING_OPT, /* the answer counts an OPT record that it lacks */
};

enum pipelining {
    PIPELINING_ANY_ORDER,
    PIPELINING_IN_ORDER,
    PIPELINING_ONE_REPLY,
    PIPELININGS
};
enum transport {
    TRANSPORT_UDP,
    TRANSPORT_TCP,
    TRANSPORT_TLS,
    TRANSPORTS
};

struct server_spec {
    enum fault fault;
    enum symptom symptom;
    enum pipelining pipelining;
    unsigned round_trip_ms;
    /* the share of existing names that it denies; 0 for the first server */
    unsigned unknown_percent;
    unsigned affected_percent; /* the share of names that its fault hits */
    unsigned delay_ms;         /* if slow */
    unsigned per_second;       /* if rate-limited */
    unsigned outage_start_ms, outage_ms, outage_period_ms;
};

/* A name that a user types, given as the names that the stub tries in steps 0 to suffix_count. */
struct host {
    int steps[STEPS_MAX];
};

struct lookup {
    unsigned host;
    uint64_t start_ms;
};

struct world {
    uint64_t seed;
    bool calm; /* no server has a fault, and no reply is truncated */

    bool is_cluster;
    bool denies_empty_names; /* as kube-dns does, where CoreDNS gives NOERROR */
    bool caches_denials;     /* for the TTL, as CoreDNS's cache plugin does */
    bool has_rewrites;

    unsigned timeout_s, attempts, suffix_count;
    bool as_typed_first; /* the names have at least `ndots` dots */

    enum transport transport;
    unsigned server_count;
    struct server_spec servers[SERVERS_MAX];

    unsigned host_count, ttl_s, large_percent;
    unsigned duration_ms, burst, lookup_count;
    struct lookup lookups[LOOKUPS_MAX];
    struct host hosts[HOSTS_MAX];
    struct names names;
};

extern const char *const fault_names[FAULTS];
extern const char *const pipelining_names[PIPELININGS];
extern const char *const transport_names[TRANSPORTS];

void world_init(struct world *world, uint64_t seed, bool is_cluster);
void world_print(const struct world *world);

enum zone world_zone(const struct world *world, int name);

/* Returns the step of the host's search that tries the name, or -1 if there is none. */
int world_step_of(const struct world *world, unsigned host, int name);

/* Returns the first step whose name has addresses when the lookup starts, or -1 if there is none.
 * That name is the host that the user meant. */
int world_right_step(const struct world *world, const struct lookup *lookup);

/* Returns how many addresses answer the question while its name exists. */
unsigned world_address_count(const struct world *world, struct question question);
bool world_server_knows(const struct world *world, unsigned server, int name, uint64_t at_ms);

/* Returns how much longer a server that caches denials keeps its present denial of the name. Other
 * nodes ask so often that each expired copy is replaced at once, so copies expire at fixed
 * times. */
unsigned world_denial_left_ms(const struct world *world, int name, uint64_t at_ms);

/* Whether the server's fault applies to the name. */
bool world_affects(const struct world *world, unsigned server, int name);

/* How many sends of the question in a row a lossy server loses. */
unsigned world_losses(const struct world *world, unsigned server, struct question question);
