/* Fuzzes the saved table of blocks and pins: once as it is, and once with a valid checksum. */
#include <errno.h>
#include <string.h>

#include "fixture.h"
#include "fuzz.h"
#include "life/override_format.h"

#define CHECK_SIZE 8
#define ASKED_MAX 8

static const struct nd_moment now = { CORE_START_MS, 1000000, 1800000000000, "first boot" };

static void check_round_trip(const struct nd_overrides *table)
{
    static uint8_t first[ND_OVERRIDES_BYTES_MAX], second[ND_OVERRIDES_BYTES_MAX];
    struct nd_overrides copy;
    size_t len = nd_overrides_write(table, &now, first);
    REQUIRE(nd_overrides_read(first, len, &now, &copy) == 0);
    REQUIRE(nd_overrides_write(&copy, &now, second) == len && memcmp(first, second, len) == 0);
    nd_overrides_deinit(&copy);
}

/* Checks the answers that the table gives, and takes ownership of the table. */
static void check_answers(const struct nd_overrides *table)
{
    struct fixture fixture;
    fixture_init(&fixture, now.now_ms);
    nd_resolver_take_overrides(fixture.core.resolver, table, now.now_ms);

    const struct nd_overrides *taken = nd_resolver_overrides(fixture.core.resolver);
    const struct nd_stats *stats = &fixture.core.stats;
    for (size_t i = 0; i < ND_MIN(taken->count, ASKED_MAX); i++) {
        struct nd_key key;
        uint8_t msg[ND_QUERY_WRITE_MAX];
        nd_key_init(&key, taken->rows[i].name.wire, ND_TYPE_ANY, ND_CLASS_IN);
        REQUIRE(fixture_ask(&fixture, msg, nd_query_write(&key, 1, true, msg)));
        REQUIRE(stats->blocked_answers + stats->pinned_answers == i + 1);
    }
    fixture_deinit(&fixture);
}

static void try(const uint8_t *bytes, size_t len)
{
    struct nd_overrides table;
    int ret = nd_overrides_read(bytes, len, &now, &table);
    REQUIRE(ret == 0 || ret == -EPROTONOSUPPORT || ret == -EBADMSG);
    if (ret == 0) {
        check_round_trip(&table);
        check_answers(&table);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ND_AUTO(nd_freep) uint8_t *bytes = input_copy((struct input){ data, size });
    try(bytes, size);
    if (size >= CHECK_SIZE) {
        size_t len = size - CHECK_SIZE;
        nd_put64(bytes + len, nd_hash(&(struct nd_secret){ 0 }, bytes, len));
        try(bytes, size);
    }
    return 0;
}
