/* Tests printing answers as zone-file text, whatever bytes they hold. */
#include <string.h>

#include "messages.h"
#include "wire/text.h"

#define BYTES(literal) literal, sizeof(literal) - 1

static char shown[2 * ND_MESSAGE_MAX + 100];

static void keep(void *count, const char *text)
{
    ++*(int *)count;
    snprintf(shown, sizeof(shown), "%s", text);
}

/* Leaves in `shown` the text of an answer with this one record. Returns false if no such answer
 * would be cached. */
static bool show(uint16_t type, const void *data, size_t len)
{
    static const uint8_t start[] = "\0\0\x80\0\0\1\0\1\0\0\0\0"
                                   "\1q\0\0\xff\0\1"
                                   "\xc0\x0c";
    const uint8_t fixed[] = { type >> 8, type, 0, 1, 0, 0, 0, 60, len >> 8, len };
    static uint8_t reply[ND_MESSAGE_MAX];
    uint8_t *end = mempcpy(reply, start, sizeof(start) - 1);
    end = mempcpy(mempcpy(end, fixed, sizeof(fixed)), data, len);

    ldns_pkt *packet = packet_new("q.", ND_TYPE_ANY, 0);
    struct nd_query query = query_from(packet, false);
    ldns_pkt_free(packet);

    static union nd_answer_buffer parsed;
    struct nd_answer_facts facts;
    if (nd_answer_parse(&query.key, reply, end - reply, &parsed, &facts) < 0)
        return false;

    int count = 0;
    UNIT_REQUIRE(nd_answer_text(&parsed.answer, 42, keep, &count) == 0);
    return count == 1;
}

static const struct {
    const char *label;
    uint16_t type;
    const char *data;
    size_t len;
    const char *want;
} records[] = {
    { "address", 1, BYTES("\xc0\0\2\1"), "q. 42 IN A 192.0.2.1" },
    { "name with a quote", 12, BYTES("\2$\"\0"), "q. 42 IN PTR \\$\\\"." },
    { "compressed name", 15, BYTES("\0\5\1m\xc0\x0c"), "q. 42 IN MX 5 m.q." },
    { "hostile name", 5, BYTES("\3\33\n.\0"), "q. 42 IN CNAME \\027\\010\\.." },
    { "hostile string", 16, BYTES("\3\33\"\xff"), "q. 42 IN TXT \"\\027\\\"\\255\"" },
    { "string past the end", 99, BYTES("\5x"), "q. 42 IN SPF \\# 2 0578" },
    { "bytes left over", 13, BYTES("\0\0\7"), "q. 42 IN HINFO \\# 3 000007" },
    { "address hint", 65, BYTES("\0\1\0\0\4\0\4\xc0\0\2\1"),
      "q. 42 IN HTTPS 1 . ipv4hint=192.0.2.1" },
    { "unknown type", 999, BYTES("\xab"), "q. 42 IN TYPE999 \\# 1 ab" },
    { "no data", 999, BYTES(""), "q. 42 IN TYPE999 \\# 0" },
};

START_TEST(records_are_zone_file_text)
{
    ck_assert_msg(show(records[_i].type, records[_i].data, records[_i].len), "%s: not shown",
                  records[_i].label);
    ck_assert_msg(strcmp(shown, records[_i].want) == 0, "%s: got %s", records[_i].label, shown);
}
END_TEST

START_TEST(long_data_is_shown_whole)
{
    static const uint8_t data[60000];
    ck_assert(show(16, data, sizeof(data)));
    ck_assert_uint_eq(strlen(shown), strlen("q. 42 IN TXT \\# 60000 ") + 2 * sizeof(data));
}
END_TEST

/* This data gives the most text for its size: "mandatory", and then the key with the longest name
 * again and again. */
START_TEST(service_parameters_of_any_length_are_shown_whole)
{
    for (size_t keys = 1; keys <= 1000; keys++) {
        uint8_t data[7 + 2 * 1000] = { 0, 1, 0, 0, 0, (2 * keys) >> 8, 2 * keys };
        for (size_t i = 0; i < keys; i++)
            data[8 + 2 * i] = 2;
        ck_assert(show(65, data, 7 + 2 * keys));
        ck_assert_uint_eq(strlen(shown), strlen("q. 42 IN HTTPS 1 . mandatory") +
                                             keys * strlen(",no-default-alpn"));
    }
}
END_TEST

START_TEST(any_data_of_any_type_is_printable)
{
    unsigned seed = 1, accepted = 0;
    for (unsigned n = 0; n < 30000; n++) {
        /* Small byte values are more likely to be valid lengths. */
        uint8_t data[40];
        size_t len = rand_r(&seed) % sizeof(data);
        for (size_t i = 0; i < len; i++)
            data[i] = rand_r(&seed) % (rand_r(&seed) % 2 ? 6 : 256);
        if (!show(n % 260, data, len))
            continue;

        accepted++;
        for (const char *at = shown; *at; at++)
            UNIT_REQUIRE(*at >= ' ' && *at <= '~');
    }
    ck_assert_uint_gt(accepted, 20000);
}
END_TEST

START_TEST(codes_without_a_name_are_numbered)
{
    ck_assert(strcmp(nd_rcode_text(ND_NXDOMAIN).s, "NXDOMAIN") == 0);
    ck_assert(strcmp(nd_rcode_text(ND_BADVERS).s, "BADVERS") == 0);
    ck_assert(strcmp(nd_rcode_text(4095).s, "RCODE4095") == 0);
    ck_assert(strcmp(nd_class_text(999).s, "CLASS999") == 0);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("text");
    TCase *tcase = unit_case(suite, "text");
    UNIT_ADD_ROWS(tcase, records_are_zone_file_text, records);
    tcase_add_test(tcase, long_data_is_shown_whole);
    tcase_add_test(tcase, service_parameters_of_any_length_are_shown_whole);
    tcase_add_test(tcase, any_data_of_any_type_is_printable);
    tcase_add_test(tcase, codes_without_a_name_are_numbered);
    return suite;
}
