/* The plan: what a Corefile means, in a form that can be printed as neardns.conf. It is made in two
 * steps. First, each directive fills in its server block, and adds a zone wherever the handling of
 * names changes. Then nd_plan_settle works out what CoreDNS would do with the names in each
 * zone. */
#pragma once

#include "import/corefile.h"
#include "import/words.h"

#define ND_PLAN_CLUSTER_DNS "${KUBE_DNS_UPSTREAM_SERVICE_HOST}"
#define ND_MOVE_TO_CLUSTER_DNS \
    "move it to the Corefile of the cluster's DNS, and forward its names there"

enum {
    ND_PLAN_MAX_ZONES = 1000,
    ND_PLAN_MAX_SERVERS = 8,
    ND_PLAN_MAX_TTL_S = 3600,
    ND_PLAN_MAX_WILDCARD_BYTES = 251, /* the longest name that has room for "*." before it */
    ND_PLAN_LOG_CLASSES = 3,
    ND_PLAN_LOG_ALL = (1 << ND_PLAN_LOG_CLASSES) - 1,
};

struct nd_plan_forward {
    struct nd_plan_forward *next;
    unsigned line;
    struct nd_word *zones, *except;
    const char *servers[ND_PLAN_MAX_SERVERS]; /* in the syntax of neardns.conf */
    size_t server_count;
    const char *tls_name;
    bool uses_resolv_conf, tcp, is_sequential, is_used;
    long max_pending; /* 0 for the default */
};

struct nd_plan_cache {
    struct nd_word *zones;
    long ttl_s, negative_ttl_s;
    long min_ttl_s, stale_s; /* -1 for the default */
};

struct nd_plan_hosts {
    struct nd_word *zones;
    const struct nd_statement *statement;
    long ttl_s;
    bool no_reverse, falls_through;
};

struct nd_plan_alias {
    struct nd_plan_alias *next;
    struct nd_plan_block *block;
    unsigned line;
    const char *name, *target;
    long ttl_s;
    bool with_subtree; /* the alias also covers the names below `name` */

    /* CoreDNS resolves the target in this block, even if another block has its zone. */
    bool stays_in_block;
};

struct nd_plan_log {
    unsigned classes; /* a bit for each of nd_plan_log_classes; 0 if nothing is logged */
    struct nd_word *names;
    size_t name_count;
};

struct nd_plan_block {
    struct nd_plan_block *next;
    struct nd_job *job;
    struct nd_plan *plan;
    const struct nd_statement *statement;
    struct nd_word *zones;
    struct nd_plan_forward *forwards; /* a name goes to the first forward that matches it */
    struct nd_plan_forward *forward;  /* the forward whose options are being read */
    struct nd_plan_cache cache;
    struct nd_plan_hosts hosts;
    struct nd_word *without_aaaa; /* the zones in which AAAA is filtered */
    bool rotates, logs;
    long udp_size; /* 0 if not given */
    unsigned udp_size_line;
};

struct nd_plan_zone {
    const char *name;
    unsigned line;
    struct nd_plan_block *key_block; /* the block that has this name as a key, or NULL */

    /* Set by nd_plan_settle. */
    const struct nd_plan_forward *forward; /* NULL if its servers could not be carried over */
    const struct nd_plan_cache *cache;     /* NULL if CoreDNS does not cache it */
    bool is_cluster_domain, filters_aaaa, rotates;
};

struct nd_plan {
    struct nd_job *job;
    struct nd_plan_block *blocks;
    struct nd_plan_zone zones[1 + ND_PLAN_MAX_ZONES]; /* the root is first */
    size_t zone_count;
    const char *cluster_domain; /* the zone of a kubernetes directive, or NULL */
    struct nd_word *records, **records_end;
    size_t record_count;
    struct nd_plan_alias *aliases;
    struct nd_plan_log log;
    long udp_size;
};

typedef void nd_directive_fn(struct nd_plan_block *block, const struct nd_statement *statement);

/* A row in a table of directives, or of a directive's options. Exactly one of the last three
 * members is set. */
struct nd_directive {
    const char *name;
    nd_directive_fn *carry; /* carries the directive over into the plan */
    const char *note;       /* why it needs no setting */
    const char *leftover;   /* what to do, since it cannot be carried over */
};

/* directives.c: handles each statement by the table's row of the same name. The last row of a table
 * has no name, and handles all other statements. */
extern const struct nd_directive nd_directives[];
void nd_directives_apply(const struct nd_directive *table, struct nd_plan_block *block,
                         const struct nd_statement *list);

/* Returns the zones that the statement names from word `first` on. If it has no such words, returns
 * the zones of the block. */
struct nd_word *nd_directive_zones(struct nd_plan_block *block,
                                   const struct nd_statement *statement, size_t first);

/* forward.c, cache.c and hosts.c. Records are made after the whole block has been read, because its
 * cache directive caps their TTL. */
nd_directive_fn nd_carry_forward, nd_carry_kubernetes, nd_carry_cache, nd_carry_hosts;
void nd_hosts_make_records(struct nd_plan_block *block);

/* Adds a record, and lowers its TTL to the limit of the block's cache. `data` starts with the
 * type. */
void nd_plan_add_record(struct nd_plan_block *block, unsigned line, const char *name, long ttl_s,
                        const char *data);

/* rewrite.c, template.c and aliases.c */
nd_directive_fn nd_carry_rewrite, nd_carry_template;
void nd_aliases_add(struct nd_plan_block *block, struct nd_plan_alias alias);
void nd_aliases_make_records(struct nd_plan *plan);

/* log.c. CoreDNS's log classes have the same names as the results in query-log-filter. */
extern const char *const nd_plan_log_classes[ND_PLAN_LOG_CLASSES];
nd_directive_fn nd_carry_log;
void nd_plan_check_log(const struct nd_plan *plan);

/* zones.c. Returns the zone with this name, and adds it to the plan if it is new. */
struct nd_plan_zone *nd_plan_zone(struct nd_plan *plan, const char *name, unsigned line);

/* Adds to the plan each of these zones whose names CoreDNS sends to this block. */
void nd_plan_add_zones(struct nd_plan_block *block, const struct nd_word *zones, unsigned line);

/* Returns the block to which CoreDNS sends the name, or NULL. */
struct nd_plan_block *nd_plan_block_for(const struct nd_plan *plan, const char *name);
void nd_plan_filter_aaaa(struct nd_plan_block *block, const struct nd_word *zones, unsigned line);

/* Returns the forward directive that gets the name in this block, or NULL. The block may be
 * NULL. */
struct nd_plan_forward *nd_plan_forward_in(const struct nd_plan_block *block, const char *name);
bool nd_plan_asks_cluster(const struct nd_plan_forward *forward);

/* Gives each zone its forward, its cache and its switches, once all blocks have been read. */
void nd_plan_settle(struct nd_plan *plan);

/* print.c */
const char *nd_plan_print(const struct nd_plan *plan);
