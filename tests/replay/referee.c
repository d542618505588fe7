#include "referee.h"

#include <inttypes.h>
#include <string.h>

#include "resolver/pending.h"
#include "resolver/zone.h"

#define LATE_MS 350
#define LATE_FOR_OLD_MS 1800
#define OLD_AFTER_MS 30000
#define COUNTDOWN_GRACE_MS 1200
#define TROUBLE_MEMORY_MS 25000 /* a fetch, the hold after it, the memory of that, and a fetch */

void referee_require(const struct world *world, bool holds, const char *rule)
{
    if (holds)
        return;
    fprintf(stderr, "at %" PRIu64 " ms, broken: %s\n", world->now_ms - CORE_START_MS, rule);
    abort();
}

static bool is_recent(const struct world *world, uint64_t at_ms, uint64_t within_ms)
{
    return at_ms && world->now_ms - at_ms <= within_ms;
}

void referee_note_configure(struct world *world)
{
    for (unsigned z = 0; z < WORLD_ZONES; z++) {
        unsigned first = core_host(&world->zones[z].servers[0]);
        if (!world->zones[z].server_count || first == world->first_servers[z])
            continue;

        world->first_servers[z] = first;
        world->views[z]++;
        for (struct name *name = world->names; name < world->names + world->name_count; name++)
            if (name->zone == z)
                memset(name->history.good_until_ms, 0, sizeof(name->history.good_until_ms));
    }
}

/* The resolver sorts its zones, and the root comes first. */
static const struct nd_zone *zone_of(const struct world *world, unsigned name)
{
    return nd_resolver_zone(world->core.resolver, world->names[name].zone);
}

/* In a zone that uses TCP, a fetch may have to wait for a connection. It has then been asking for a
 * while before any server sees it. */
static void note_wait_for_connection(struct world *world, const struct nd_zone *zone, unsigned name)
{
    struct history *history = &world->names[name].history;
    struct nd_key key;
    stamp_key(name, world->names[name].zone, &key);

    ND_LIST_FOR_EACH (struct nd_fetch, fetch, &zone->active, link) {
        if (!zone->options.tcp || !nd_key_equal(&fetch->inquiry.key, &key))
            continue;
        referee_note_send(world, &world->names[name]);
        history->asking_since_ms = ND_MIN(history->asking_since_ms, fetch->began_ms);
    }
}

void referee_note_query(struct world *world, struct lookup *lookup)
{
    const struct nd_zone *zone = zone_of(world, lookup->name);
    note_wait_for_connection(world, zone, lookup->name);
    lookup->was_down = nd_zone_is_down(zone);
    lookup->crowded = zone->load.fetches.total >= zone->options.max_pending / 2 ||
                      zone->load.waiters.total >= zone->options.max_pending;
}

void referee_note_send(struct world *world, struct name *name)
{
    if (!is_recent(world, name->history.last_sent_ms, TROUBLE_MEMORY_MS))
        name->history.asking_since_ms = world->now_ms;
    name->history.last_sent_ms = world->now_ms;
}

void referee_note_failure(struct world *world, struct name *name)
{
    name->history.failed_ms = world->now_ms;
}

void referee_note_data(struct world *world, struct stamp stamp, uint32_t ttl_s)
{
    struct name *name = &world->names[stamp.name];
    uint64_t *until_ms = &name->history.good_until_ms[stamp.server][stamp.version];
    *until_ms = ND_MAX(*until_ms, world->now_ms + ttl_s * UINT64_C(1000));
    name->history.counted_down |= ttl_s < name->ttl_s;
}

void referee_note_fetched(struct name *name)
{
    name->history.asking_since_ms = name->history.last_sent_ms = name->history.failed_ms = 0;
}

/* Whether a fault kept the resolver from getting a fresh answer. A fetch counts as late after
 * `late_ms`. */
static bool is_in_trouble(const struct world *world, const struct lookup *lookup, uint64_t late_ms)
{
    const struct history *history = &world->names[lookup->name].history;
    return lookup->crowded || world->now_ms - lookup->asked_ms >= late_ms ||
           is_recent(world, history->failed_ms, TROUBLE_MEMORY_MS) ||
           (history->asking_since_ms && world->now_ms - history->asking_since_ms >= late_ms);
}

static void check_failure(struct world *world, const struct lookup *lookup,
                          const struct nd_key *key, enum nd_rcode rcode)
{
    const struct history *history = &world->names[lookup->name].history;
    uint64_t max_stale_ms = world->zones[world->names[lookup->name].zone].max_stale_s * 1000ULL;
    const struct nd_entry *entry = nd_cache_find(world->core.cache, key);
    referee_require(world, !entry || world->now_ms >= entry->expires_ms + max_stale_ms,
                    "an error only if nothing is cached");
    bool is_down = lookup->was_down || nd_zone_is_down(zone_of(world, lookup->name));
    referee_require(world, is_down || is_in_trouble(world, lookup, WORLD_MAX_WAIT_MS),
                    "an error only if no answer could be had");
    referee_require(world, rcode == ND_REFUSED || history->failed_ms,
                    "SERVFAIL only from a server");
}

static void check_stale(struct world *world, const struct lookup *lookup, const struct nd_key *key,
                        uint32_t ttl_s, uint64_t good_until_ms)
{
    const struct name *name = &world->names[lookup->name];
    const struct nd_entry *entry = nd_cache_find(world->core.cache, key);
    bool is_old =
        entry && lookup->asked_ms > (uint64_t)entry->expires_ms + OLD_AFTER_MS + WORLD_MAX_WAIT_MS;

    /* A query that came during an outage waits only briefly, even if a reload then ends the
     * outage. */
    bool is_up = !lookup->was_down && nd_zone_health(zone_of(world, lookup->name)) == ND_SERVER_UP;

    referee_require(world, ttl_s <= ND_MIN(name->ttl_s, 30), "a stale TTL is short");
    referee_require(world,
                    world->now_ms < good_until_ms + world->zones[name->zone].max_stale_s * 1000ULL,
                    "stale data ends at max-stale");
    referee_require(world,
                    !is_up || is_in_trouble(world, lookup, is_old ? LATE_FOR_OLD_MS : LATE_MS),
                    "stale data only if a fresh answer could not be had");
}

static void check_answer(struct world *world, const struct lookup *lookup,
                         const struct nd_reply *reply)
{
    const struct name *name = &world->names[lookup->name];
    uint32_t ttl_s;
    struct stamp stamp = stamp_read(&reply->query->key, reply->msg, &ttl_s);
    bool negative = (nd_get16(reply->msg + ND_AT_FLAGS) & ND_RCODE_MASK) == ND_NXDOMAIN;
    referee_require(world,
                    stamp.name == lookup->name && negative == name->negative &&
                        stamp.server < WORLD_SERVERS && stamp.version < WORLD_VERSIONS,
                    "an answer is to its own question");

    uint64_t good_until_ms = name->history.good_until_ms[stamp.server][stamp.version];
    referee_require(world, good_until_ms, "an answer comes from its zone's present servers");
    world->tallies[lookup->client].outdated += stamp.version != name->version;

    if (reply->outcome == ND_OUTCOME_STALE) {
        check_stale(world, lookup, &reply->query->key, ttl_s, good_until_ms);
        return;
    }
    if (ttl_s == 1) /* TTL 1 is also given when less than a second is left */
        ttl_s = 0;
    if (ttl_s == 0 && name->history.counted_down)
        good_until_ms += COUNTDOWN_GRACE_MS;

    /* A later server's denial may have been held back, so it need only be fresh when the query
     * came. */
    uint64_t given_ms = negative && ttl_s == 0 ? lookup->asked_ms : world->now_ms;
    referee_require(world, given_ms + ttl_s * UINT64_C(1000) <= good_until_ms,
                    "a fresh answer ends no later than its server said");
}

void referee_check_reply(struct world *world, const struct nd_reply *reply)
{
    struct lookup *lookup = &world->lookups[nd_get16(reply->msg + ND_AT_ID)];
    uint64_t wait_ms = world->now_ms - lookup->asked_ms;
    referee_require(world, lookup->open, "a query gets only one reply");
    referee_require(world, core_host(&reply->client->addr) == lookup->client,
                    "a reply goes to the client that asked");
    referee_require(world, wait_ms <= WORLD_MAX_WAIT_MS, "a reply comes in time");
    lookup->open = false;

    struct tally *tally = &world->tallies[lookup->client];
    enum nd_rcode rcode = nd_get16(reply->msg + ND_AT_FLAGS) & ND_RCODE_MASK;
    bool failed = !nd_rcode_is_answer(rcode);
    tally->replies++;
    tally->by_wait_ms[wait_ms]++;
    tally->longest_ms = ND_MAX(tally->longest_ms, wait_ms);
    tally->failed += failed;
    tally->stale += reply->outcome == ND_OUTCOME_STALE;

    if (failed)
        check_failure(world, lookup, &reply->query->key, rcode);
    else
        check_answer(world, lookup, reply);
}

void referee_check_bounds(struct world *world)
{
    const struct nd_resolver *resolver = world->core.resolver;
    for (size_t z = 0; z < WORLD_ZONES; z++) {
        const struct nd_zone *zone = nd_resolver_zone(resolver, z);
        uint32_t limit = zone->options.max_pending;
        referee_require(world,
                        zone->load.fetches.total <= limit && zone->held_count <= limit &&
                            zone->load.waiters.total <= 2 * limit,
                        "pending work is bounded");
    }

    /* Scheduling an entry's refresh takes one pointer, which may exceed the budget until the next
     * tick. */
    struct nd_cache_usage usage = nd_cache_usage(world->core.cache);
    referee_require(world, usage.bytes <= usage.max_bytes + usage.entries * sizeof(void *),
                    "the cache keeps to its budget");
}

void referee_check_idle(const struct world *world)
{
    const struct nd_stats *stats = &world->core.stats;
    for (size_t id = 0; id < ND_LEN(world->lookups); id++)
        referee_require(world, !world->lookups[id].open, "every query gets a reply");
    referee_require(world, !stats->pending_fetches && !stats->waiting_queries, "all work drains");
    referee_require(world, nd_resolver_next_ms(world->core.resolver) == ND_NEVER,
                    "an idle resolver sets no timer");
}
