/* Tests the probe query in which neardns-node reports to the daemon, and the daemon's reply. */
#include <string.h>

#include "unit.h"
#include "util/macro.h"
#include "wire/probe.h"

static const uint8_t name[] = "\1a\4test";

/* The probe as release 0.1.0 sends it. */
static const uint8_t silent_probe[] = "nd\1\0\0\1\0\0\0\0\0\1"
                                      "\1a\4test\0\0\1\0\1"
                                      "\0\0\51\2\0\0\0\0\0\0\10"
                                      "\375\351\0\0\375\351\0\0";

START_TEST(a_report_arrives_with_its_first_sources)
{
    struct nd_node_report sent = { .service = ND_NODE_PAUSED, .left_count = _i }, got;
    for (size_t i = 0; i < ND_LEN(sent.left); i++)
        ck_assert_int_eq(nd_addr_parse(i % 2 ? "fd00::7" : "10.244.0.7", 0, &sent.left[i]), 0);

    uint8_t longest[ND_NAME_MAX] = { 0 }, msg[ND_PROBE_MAX];
    memset(longest, 1, ND_NAME_MAX - 1);
    size_t len = nd_probe_write(longest, &sent, msg);
    ck_assert(nd_probe_may_be(msg, len) && nd_probe_read(msg, len, &got));
    ck_assert_int_eq(got.service, ND_NODE_PAUSED);
    ck_assert_int_eq(got.left_count, _i);
    for (int i = 0; i < ND_MIN(_i, ND_PROBE_SOURCES); i++)
        ck_assert(nd_addr_same_host(&got.left[i], &sent.left[i]));
}
END_TEST

START_TEST(the_released_probe_has_no_complaint)
{
    struct nd_node_report got = { .service = ND_NODE_PAUSED };
    ck_assert(nd_probe_read(silent_probe, sizeof(silent_probe) - 1, &got));
    ck_assert_int_eq(got.service, ND_NODE_SERVES);
    ck_assert_int_eq(got.left_count, 0);
}
END_TEST

START_TEST(an_ordinary_query_is_no_probe)
{
    struct nd_key key;
    struct nd_node_report got;
    uint8_t msg[ND_QUERY_WRITE_MAX];
    /* without EDNS, this query has the same last bytes as a probe */
    nd_key_init(&key, name, ND_PROBE_OPTION, 0);
    ck_assert(!nd_probe_read(msg, nd_query_write(&key, 1, _i, msg), &got));
}
END_TEST

START_TEST(only_the_daemons_reply_has_flags)
{
    uint8_t msg[ND_PROBE_REPLY_SIZE];
    nd_probe_write_reply(1, ND_NOERROR, ND_DAEMON_HAS_KERNEL_CACHE, msg);
    ck_assert_int_eq(nd_probe_reply_flags(msg, sizeof(msg)),
                     ND_DAEMON_REPLIED | ND_DAEMON_HAS_KERNEL_CACHE);
    ck_assert_int_eq(nd_probe_reply_flags(silent_probe, sizeof(msg)), 0);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("probe");
    TCase *tcase = unit_case(suite, "probe");
    tcase_add_loop_test(tcase, a_report_arrives_with_its_first_sources, 0, ND_PROBE_SOURCES + 2);
    tcase_add_test(tcase, the_released_probe_has_no_complaint);
    tcase_add_loop_test(tcase, an_ordinary_query_is_no_probe, 0, 2);
    tcase_add_test(tcase, only_the_daemons_reply_has_flags);
    return suite;
}
