/* Tests the table of overrides and its file format. The scenarios in
 * tests/replay/scenarios/overrides cover the answers. */
#include <errno.h>
#include <string.h>

#include "life/override_format.h"
#include "unit.h"
#include "util/macro.h"
#include "util/timers.h"

#define MINUTE_MS INT64_C(60000)
#define WALL_MS UINT64_C(1800000000000)

static const struct nd_moment then = { 1000000, 1000000, WALL_MS, "first boot" };

static struct nd_overrides table, copy;
static uint8_t bytes[ND_OVERRIDES_BYTES_MAX];

static void tear_down(void)
{
    nd_overrides_deinit(&table);
    nd_overrides_deinit(&copy);
}

/* A block without an end, and a pin for an hour. */
static size_t write_sample(void)
{
    struct nd_override block = {
        { "\4evil\4test" }, ND_BLOCK, WALL_MS / 1000, .ends_ms = ND_NEVER
    };
    struct nd_override pin = {
        { "\2db\4test" }, ND_PIN, WALL_MS / 1000, then.now_ms + 60 * MINUTE_MS, .address_count = 2
    };
    ck_assert_int_eq(nd_addr_parse("192.0.2.7", 0, &pin.addresses[0]), 0);
    ck_assert_int_eq(nd_addr_parse("2001:db8::7", 0, &pin.addresses[1]), 0);
    ck_assert_int_eq(nd_overrides_put(&table, &block), 0);
    ck_assert_int_eq(nd_overrides_put(&table, &pin), 0);
    return nd_overrides_write(&table, &then, bytes);
}

static const struct {
    const char *label;
    struct nd_moment now;
    uint64_t left_ms; /* of the pin; 0 if it is gone */
} restarts[] = {
    { "ten minutes later",
      { 5, 1000000 + 10 * MINUTE_MS, WALL_MS + 10 * MINUTE_MS, "first boot" },
      50 * MINUTE_MS },
    { "the wall clock was stepped",
      { 5, 1000000 + MINUTE_MS, WALL_MS + 900 * MINUTE_MS, "first boot" },
      59 * MINUTE_MS },
    { "after a reboot", { 5, 5000, WALL_MS + 20 * MINUTE_MS, "second boot" }, 40 * MINUTE_MS },
    { "just at its end", { 5, 5000, WALL_MS + 60 * MINUTE_MS, "second boot" }, 0 },
};

START_TEST(time_runs_on_while_no_daemon_does)
{
    ck_assert_int_eq(nd_overrides_read(bytes, write_sample(), &restarts[_i].now, &copy), 0);
    const struct nd_override *pin = nd_overrides_get(&copy, ND_PIN, (const uint8_t *)"\2db\4test");
    ck_assert_msg((pin ? pin->ends_ms - restarts[_i].now.now_ms : 0) == restarts[_i].left_ms, "%s",
                  restarts[_i].label);
    ck_assert_uint_eq(copy.count, 1 + !!restarts[_i].left_ms);
    ck_assert_uint_eq(copy.rows[copy.count - 1].ends_ms, ND_NEVER);
}
END_TEST

/* Every later release must read this file. */
START_TEST(version_1_is_read_and_written_as_ever)
{
    static uint8_t saved[ND_OVERRIDES_BYTES_MAX];
    ND_AUTO(nd_fclosep) FILE *file = fopen(ND_SOURCE_DIR "/tests/unit/data/overrides-v1", "re");
    ck_assert_ptr_nonnull(file);
    size_t len = fread(saved, 1, sizeof(saved), file);
    ck_assert_uint_eq(write_sample(), len);
    ck_assert_mem_eq(bytes, saved, len);

    ck_assert_int_eq(nd_overrides_read(saved, len, &then, &copy), 0);
    ck_assert_uint_eq(nd_overrides_write(&copy, &then, bytes), len);
    ck_assert_mem_eq(bytes, saved, len);
}
END_TEST

START_TEST(any_damage_is_noticed)
{
    size_t len = write_sample(), version_at = strlen("neardns overrides\n");
    for (size_t at = 0; at < len; at++) {
        ck_assert_int_eq(nd_overrides_read(bytes, at, &then, &copy), -EBADMSG);
        bytes[at] ^= 0x10;
        ck_assert_int_eq(nd_overrides_read(bytes, len, &then, &copy),
                         at >= version_at && at < version_at + 4 ? -EPROTONOSUPPORT : -EBADMSG);
        bytes[at] ^= 0x10;
    }
    ck_assert_uint_eq(copy.count, 0);
}
END_TEST

static struct nd_override largest_pin(unsigned number)
{
    struct nd_override pin = { .kind = ND_PIN, .ends_ms = ND_NEVER };
    memset(pin.name.wire, 'x', ND_NAME_MAX - 1);
    for (size_t at = 0; at < ND_NAME_MAX; at += 64)
        pin.name.wire[at] = ND_MIN(63, ND_NAME_MAX - 2 - at);
    pin.name.wire[1] = 'a' + number % 26;
    pin.name.wire[2] = 'a' + number / 26;
    while (pin.address_count < ND_PIN_ADDRESSES_MAX)
        pin.addresses[pin.address_count++] = nd_addr_from_bytes(AF_INET6, &in6addr_loopback);
    return pin;
}

START_TEST(a_full_table_takes_no_more_and_is_kept_whole)
{
    for (unsigned number = 0; number <= ND_OVERRIDES_MAX; number++) {
        struct nd_override pin = largest_pin(number);
        ck_assert_int_eq(nd_overrides_put(&table, &pin), number < ND_OVERRIDES_MAX ? 0 : -ENOSPC);
    }
    struct nd_override again = largest_pin(7);
    ck_assert_int_eq(nd_overrides_put(&table, &again), 0);

    size_t len = nd_overrides_write(&table, &then, bytes);
    ck_assert_int_eq(nd_overrides_read(bytes, len, &then, &copy), 0);
    for (unsigned number = 0; number < ND_OVERRIDES_MAX; number++)
        ck_assert_ptr_nonnull(nd_overrides_get(&copy, ND_PIN, largest_pin(number).name.wire));
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("overrides");
    TCase *tcase = unit_case(suite, "table");
    tcase_add_checked_fixture(tcase, NULL, tear_down);
    UNIT_ADD_ROWS(tcase, time_runs_on_while_no_daemon_does, restarts);
    tcase_add_test(tcase, version_1_is_read_and_written_as_ever);
    tcase_add_test(tcase, any_damage_is_noticed);
    tcase_add_test(tcase, a_full_table_takes_no_more_and_is_kept_whole);
    return suite;
}
