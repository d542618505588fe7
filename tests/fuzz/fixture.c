#include "fixture.h"

#include "../replay/stamp.h"
#include "../replay/world.h"
#include "answers.h"
#include "fuzz.h"
#include "resolver/policy.h"

#define CACHE_BYTES (64 << 10)
#define NAMES 3

static void on_reply(void *ctx, const struct nd_reply *reply)
{
    struct fixture *fixture = ctx;
    REQUIRE(reply->len >= ND_HEADER_SIZE && reply->len <= reply->query->max_reply);
    fixture->replies++;
    fixture->reply_id = nd_get16(reply->msg + ND_AT_ID);
}

static void on_send(void *ctx, const struct nd_exchange *exchange)
{
    struct fixture *fixture = ctx;
    fixture->sent = *exchange;
}

static void on_notice(ND_UNUSED void *ctx, ND_UNUSED const struct nd_notice *notice)
{
}

void fixture_init(struct fixture *fixture, uint64_t now_ms)
{
    *fixture = (struct fixture){ .now_ms = now_ms };
    core_init(&fixture->core, CACHE_BYTES, 1,
              &(struct nd_resolver_io){
                  .ctx = fixture, .reply = on_reply, .send = on_send, .notice = on_notice });

    struct nd_zone_options root = core_zone(".");
    root.servers[root.server_count++] = core_address(0);
    REQUIRE(nd_resolver_configure(fixture->core.resolver, &root, 1, now_ms) == 0);
}

static bool query(struct fixture *fixture, const uint8_t *msg, size_t len)
{
    struct nd_client client = { .addr = core_address(1) };
    return nd_resolver_query(fixture->core.resolver, &client, msg, len, fixture->now_ms);
}

void fixture_fill(struct fixture *fixture)
{
    for (unsigned name = 0; name < NAMES; name++) {
        struct nd_key key;
        uint8_t msg[ND_MAX(ND_QUERY_WRITE_MAX, STAMP_MESSAGE_MAX)];
        stamp_key(name, name % WORLD_ZONES, &key);
        query(fixture, msg, nd_query_write(&key, 0, true, msg));

        struct nd_result result = { .msg = msg };
        result.len = stamp_write(&key, (struct stamp){ .name = name }, name == 0, 300, msg);
        nd_resolver_result(fixture->core.resolver, &fixture->sent, &result, fixture->now_ms);
    }
    REQUIRE(nd_cache_usage(fixture->core.cache).entries == NAMES);
}

struct copying {
    struct fixture *fixture;
    struct nd_resolver *to;
};

static bool copy_entry(void *ctx, struct nd_entry *entry)
{
    const struct copying *copying = ctx;
    struct nd_saved_entry saved;
    REQUIRE(
        nd_resolver_save(copying->fixture->core.resolver, entry, &saved, copying->fixture->now_ms));
    nd_resolver_restore(copying->to, &saved, copying->fixture->now_ms);
    return true;
}

void fixture_copy(struct fixture *fixture, struct nd_resolver *to)
{
    struct copying copying = { fixture, to };
    for (size_t cursor = 0; nd_cache_walk(fixture->core.cache, &cursor, 64, copy_entry, &copying);)
        continue;
}

static void run_until(struct fixture *fixture, uint64_t end_ms)
{
    struct nd_resolver *resolver = fixture->core.resolver;
    for (uint64_t next_ms; (next_ms = nd_resolver_next_ms(resolver)) <= end_ms;) {
        fixture->now_ms = ND_MAX(fixture->now_ms, next_ms);
        nd_resolver_tick(resolver, fixture->now_ms);
    }
}

/* If a name has no data for one type of address, a failure for the other type is held back until
 * the fetch ends. */
static bool may_be_held_back(struct fixture *fixture, const uint8_t *msg, size_t len)
{
    struct nd_query asked;
    if (nd_query_parse(msg, len, false, ND_UDP_PLAIN_MAX, &asked) != ND_NOERROR)
        return false;

    uint16_t type = nd_key_type(&asked.key);
    struct nd_key key = nd_key_with_type(&asked.key, type == ND_TYPE_A ? ND_TYPE_AAAA : ND_TYPE_A);
    const struct nd_entry *twin = nd_cache_find(fixture->core.cache, &key);
    return (type == ND_TYPE_A || type == ND_TYPE_AAAA) && twin && !twin->answer.address_count;
}

bool fixture_ask(struct fixture *fixture, const uint8_t *msg, size_t len)
{
    uint64_t asked_ms = fixture->now_ms;
    fixture->replies = 0;
    bool promised = query(fixture, msg, len);

    run_until(fixture, asked_ms + WORLD_MAX_WAIT_MS);
    if (promised && !fixture->replies && may_be_held_back(fixture, msg, len))
        run_until(fixture, asked_ms + ND_FETCH_MS);
    REQUIRE(fixture->replies == promised);
    REQUIRE(!promised || fixture->reply_id == nd_get16(msg + ND_AT_ID));
    return promised;
}

static bool check_entry(void *ctx, struct nd_entry *entry)
{
    const struct fixture *fixture = ctx;
    REQUIRE(entry->ttl_s > 0 && entry->ttl_s <= ND_TTL_MAX_S);
    REQUIRE(entry->expires_ms <= fixture->now_ms + entry->ttl_s * UINT64_C(1000));
    check_answer(&entry->answer);
    return true;
}

void fixture_deinit(struct fixture *fixture)
{
    for (size_t cursor = 0; nd_cache_walk(fixture->core.cache, &cursor, 64, check_entry, fixture);)
        continue;
    core_deinit(&fixture->core);
}
