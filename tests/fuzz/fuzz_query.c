/* Fuzzes the parsing and handling of a message from a client. */
#include <string.h>

#include "fixture.h"
#include "fuzz.h"
#include "wire/probe.h"
#include "wire/reply.h"

/* A rejection must echo the question, and be no larger than the query. */
static void check_rejection(const struct nd_query *query, int rcode, struct input asked)
{
    ND_AUTO(nd_freep) uint8_t *msg = allocate(ND_UDP_PLAIN_MAX);
    size_t len = nd_reply_error(query, rcode, ND_EDE_NONE, msg);
    REQUIRE(len <= asked.len);
    REQUIRE(memcmp(msg + ND_HEADER_SIZE, asked.bytes + ND_HEADER_SIZE, query->key.len) == 0);

    struct nd_query echo;
    REQUIRE(nd_query_parse(msg, len, false, 0, &echo) < 0);
}

static void check_forwarding(const struct nd_key *key)
{
    uint8_t msg[ND_QUERY_WRITE_MAX];
    struct nd_query forwarded;
    REQUIRE(nd_query_parse(msg, nd_query_write(key, 1, true, msg), false, 0, &forwarded) == 0);
    REQUIRE(nd_key_equal(&forwarded.key, key));
}

/* A name as `show` prints it must be readable by `flush`. */
static void check_name_text(const uint8_t *name)
{
    struct nd_name parsed;
    REQUIRE(nd_name_parse(nd_name_text(name).s, &parsed) == 0);
    REQUIRE(nd_name_equal(parsed.wire, name));
}

/* What is read from neardns-node's probe can be written again. */
static void check_probe(const uint8_t *data, size_t size)
{
    struct nd_node_report report, again;
    uint8_t msg[ND_PROBE_MAX];
    nd_probe_reply_flags(data, size);
    if (!nd_probe_read(data, size, &report))
        return;
    REQUIRE(nd_probe_read(msg, nd_probe_write((const uint8_t *)"", &report, msg), &again));
    REQUIRE(again.service == report.service && again.left_count == report.left_count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct nd_query query, over_tcp;
    int rcode = nd_query_parse(data, size, false, 0, &query);
    REQUIRE(rcode == nd_query_parse(data, size, true, 0, &over_tcp));

    if (rcode >= 0) {
        REQUIRE(query.max_reply >= ND_UDP_PLAIN_MAX && query.max_reply <= ND_UDP_MAX);
        check_rejection(&query, rcode ? rcode : ND_SERVFAIL, (struct input){ data, size });
    }
    if (rcode == ND_NOERROR) {
        REQUIRE(nd_key_matches(&query.key, data, size));
        check_forwarding(&query.key);
        check_name_text(query.key.question);
    }

    check_probe(data, size);

    struct fixture fixture;
    fixture_init(&fixture, CORE_START_MS);
    REQUIRE(fixture_ask(&fixture, data, size) == (rcode >= 0));
    REQUIRE(rcode == ND_NOERROR || !fixture.sent.key.len);
    fixture_deinit(&fixture);
    return 0;
}
