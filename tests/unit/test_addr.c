/* Tests the parsing and printing of addresses and address ranges. */
#include <errno.h>

#include "unit.h"
#include "util/addr.h"

static union nd_addr addr(const char *text)
{
    union nd_addr parsed;
    ck_assert_int_eq(nd_addr_parse(text, 53, &parsed), 0);
    return parsed;
}

static const struct {
    const char *label, *text, *want_text;
    int want;
} texts[] = {
    { "IPv4", "192.0.2.1", "192.0.2.1:53", 0 },
    { "highest port", "192.0.2.1:65535", "192.0.2.1:65535", 0 },
    { "IPv6 that ends like a port", "2001:db8::1:54", "[2001:db8::1:54]:53", 0 },
    { "IPv6 with a port", "[::1]:5300", "[::1]:5300", 0 },
    { "brackets alone", "[::1]", "[::1]:53", 0 },
    { "scope by name", "fe80::1%lo", "[fe80::1%lo]:53", 0 },
    { "scope by number", "[fe80::1%999999]:1", "[fe80::1%999999]:1", 0 },
    { "unknown scope", "fe80::1%no-such", NULL, -ENODEV },
    { "empty", "", NULL, -EINVAL },
    { "host name", "example.com", NULL, -EINVAL },
    { "three parts", "192.0.2", NULL, -EINVAL },
    { "open bracket", "[::1", NULL, -EINVAL },
    { "no colon after the bracket", "[::1]53", NULL, -EINVAL },
    { "port 0", "192.0.2.1:0", NULL, -ERANGE },
    { "port too high", "192.0.2.1:65536", NULL, -ERANGE },
    { "empty port", "192.0.2.1:", NULL, -ERANGE },
    { "signed port", "192.0.2.1:+53", NULL, -ERANGE },
};

START_TEST(text_is_read_and_written)
{
    union nd_addr parsed;
    int got = nd_addr_parse(texts[_i].text, 53, &parsed);
    ck_assert_msg(got == texts[_i].want, "%s: got %d", texts[_i].label, got);
    if (got == 0) {
        struct nd_addr_text text = nd_addr_text(&parsed);
        ck_assert_str_eq(text.s, texts[_i].want_text);
    }
}
END_TEST

static const struct {
    const char *label, *range, *addr;
    int want; /* whether it is contained, or the error */
} ranges[] = {
    { "last of a /10", "100.64.0.0/10", "100.127.255.255", true },
    { "just after a /10", "100.64.0.0/10", "100.128.0.0", false },
    { "just before a /10", "100.64.0.0/10", "100.63.255.255", false },
    { "everything", "0.0.0.0/0", "203.0.113.9", true },
    { "other family", "0.0.0.0/0", "::1", false },
    { "single address", "192.0.2.1", "192.0.2.1:9", true },
    { "its neighbour", "192.0.2.1", "192.0.2.0", false },
    { "scope is ignored", "fe80::/10", "fe80::1%lo", true },
    { "last bit", "::1/128", "::", false },
    { "prefix too long", "10.0.0.0/33", "10.0.0.0", -ERANGE },
    { "no prefix", "10.0.0.0/", "10.0.0.0", -ERANGE },
    { "no address", "/8", "10.0.0.0", -EINVAL },
};

START_TEST(ranges_contain_their_addresses)
{
    struct nd_cidr cidr;
    union nd_addr probe = addr(ranges[_i].addr);
    int got = nd_cidr_parse(ranges[_i].range, &cidr);
    if (got == 0)
        got = nd_cidr_contains(&cidr, &probe);
    ck_assert_msg(got == ranges[_i].want, "%s: got %d", ranges[_i].label, got);
}
END_TEST

static const struct {
    const char *label, *a, *b;
    bool same_host, equal;
} pairs[] = {
    { "identical", "192.0.2.1", "192.0.2.1:53", true, true },
    { "other port", "[::1]:1", "[::1]:2", true, false },
    { "other family", "0.0.0.0", "::", false, false },
    { "other scope", "fe80::1%1", "fe80::1%2", false, false },
};

START_TEST(addresses_compare)
{
    union nd_addr a = addr(pairs[_i].a), b = addr(pairs[_i].b);
    ck_assert_msg(nd_addr_same_host(&a, &b) == pairs[_i].same_host, "%s", pairs[_i].label);
    ck_assert_msg(nd_addr_equal(&a, &b) == pairs[_i].equal, "%s", pairs[_i].label);
}
END_TEST

static const struct {
    const char *text;
    bool wildcard, local;
} kinds[] = {
    { "0.0.0.0", true, false },
    { "::", true, false },
    { "127.0.0.53", false, true },
    { "192.0.2.1", false, false },
};

START_TEST(wildcard_and_local_are_recognised)
{
    unit_enter_network();
    union nd_addr probe = addr(kinds[_i].text);
    ck_assert_int_eq(nd_addr_is_wildcard(&probe), kinds[_i].wildcard);
    ck_assert_int_eq(nd_addr_is_local(&probe), kinds[_i].local);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("addr");
    TCase *tcase = unit_case(suite, "addr");
    UNIT_ADD_ROWS(tcase, text_is_read_and_written, texts);
    UNIT_ADD_ROWS(tcase, ranges_contain_their_addresses, ranges);
    UNIT_ADD_ROWS(tcase, addresses_compare, pairs);
    UNIT_ADD_ROWS(tcase, wildcard_and_local_are_recognised, kinds);
    return suite;
}
