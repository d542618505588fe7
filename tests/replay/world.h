/* A simulated world of clients and servers around the resolver. A test may change the world's names
 * and servers at any time. The referee aborts the process if the resolver breaks a rule. */
#pragma once

#include "core.h"
#include "util/timers.h"

#define WORLD_ZONES 2 /* the root, and `corp` */
#define WORLD_SERVERS 4
#define WORLD_CLIENTS 8
#define WORLD_VERSIONS 4 /* the values that a name's data goes through */
#define WORLD_MAX_WAIT_MS 4500

/* Makes every random choice in the world. Returns a number below `bound`. */
typedef uint32_t world_draw_fn(void *ctx, uint32_t bound);

struct server {
    enum {
        SERVER_ANSWERS,
        SERVER_SILENT,
        SERVER_REFUSES,
        SERVER_FAILS
    } state;
    uint32_t delay_ms, jitter_ms;
    uint32_t loss_percent; /* of UDP exchanges */
    uint32_t truncate_percent, reset_percent;
    enum {
        TTL_WHOLE,
        TTL_COUNTS_DOWN,
        TTL_COUNTS_DOWN_ROUNDED_UP
    } ttls;
    uint32_t max_rate; /* queries in each second, beyond which it drops them; 0 for no limit */
    uint32_t in_second;
    uint64_t second;
    uint32_t drop_next; /* how many of the next queries will be lost */
    uint64_t queries;
};

/* What the referee has seen of a name. */
struct history {
    uint64_t good_until_ms[WORLD_SERVERS][WORLD_VERSIONS]; /* 0 if the server never gave it */
    /* of the sends since its last answer, or 0 */
    uint64_t asking_since_ms, last_sent_ms;
    uint64_t failed_ms;
    bool counted_down;
};

struct name {
    unsigned zone, version;
    uint32_t ttl_s;
    uint32_t delay_ms; /* on top of the server's */
    bool negative;

    /* The cached copy in each server that acts as a cache and counts TTLs down. */
    struct {
        uint64_t until_ms;
        unsigned version;
    } copies[WORLD_SERVERS];
    struct history history;
};

/* How a client has fared. A test may reset it at any time. */
struct tally {
    uint64_t replies, stale, failed, outdated; /* outdated: not the name's present data */
    uint32_t longest_ms;
    uint64_t by_wait_ms[WORLD_MAX_WAIT_MS + 1];
};

/* A client's query. */
struct lookup {
    bool open;
    unsigned client, name;
    uint64_t asked_ms;
    bool crowded, was_down; /* whether its zone was half full, or down, when it came */
};

struct world {
    struct core core;
    uint64_t now_ms;
    world_draw_fn *draw;
    void *draw_ctx;

    struct nd_zone_options zones[WORLD_ZONES]; /* call world_configure after a change */
    struct server servers[WORLD_SERVERS];
    struct name *names;
    size_t name_count;
    struct tally tallies[WORLD_CLIENTS];

    struct nd_timers packets;
    struct lookup lookups[1 << 16]; /* by query ID */
    uint16_t next_id;

    /* For the referee: a zone's view number changes whenever its first server changes. */
    unsigned first_servers[WORLD_ZONES], views[WORLD_ZONES];
};

/* Server 0 serves the root and server 1 `corp`, each 20 ms away. Names start in the root zone. */
struct world *world_new(size_t name_count, uint32_t ttl_s, size_t cache_bytes, world_draw_fn *draw,
                        void *draw_ctx);

/* Mends every fault, checks that the resolver then falls idle, and frees the world. */
void world_end(struct world *world);

void world_set_servers(struct world *world, unsigned zone, const unsigned *servers, size_t count);
void world_configure(struct world *world);
void world_ask(struct world *world, unsigned client, unsigned name);
void world_run(struct world *world, uint64_t duration_ms);

static inline uint32_t world_draw(struct world *world, uint32_t bound)
{
    return world->draw(world->draw_ctx, bound);
}

/* A world_draw_fn whose ctx points to a uint64_t seed. */
uint32_t world_draw_seeded(void *ctx, uint32_t bound);

/* The wait that this many replies in a thousand did not exceed. */
uint32_t tally_percentile_ms(const struct tally *tally, unsigned per_mille);
