/* Tests the parsing of clients' queries, the error replies to them, and the queries sent
 * upstream. */
#include <errno.h>

#include "messages.h"
#include "util/macro.h"
#include "util/random.h"
#include "wire/reply.h"

#define BYTES(text) text, sizeof(text) - 1
#define HEADER(flags, questions, answers, additional) \
    "\22\64" flags "\0\0" questions "\0" answers "\0\0\0" additional
#define PLAIN HEADER("\1", "\1", "\0", "\0")
#define EDNS HEADER("\1", "\1", "\0", "\1")
#define ASK(type) "\1X\0\0" type "\0\1"
#define OPT(size, version, data) "\0\0\51" size "\0" version "\0\0\0" data
#define USUAL_OPT OPT("\20\0", "\0", "\0")

static const struct {
    const char *label, *msg;
    size_t len;
    int want, max_reply;
} queries[] = {
    { "plain", BYTES(PLAIN ASK("\1")), ND_NOERROR, 512 },
    { "large UDP size", BYTES(EDNS ASK("\1") USUAL_OPT), ND_NOERROR, 1232 },
    { "middling UDP size", BYTES(EDNS ASK("\1") OPT("\3\0", "\0", "\0")), ND_NOERROR, 768 },
    { "tiny UDP size", BYTES(EDNS ASK("\1") OPT("\0\1", "\0", "\0")), ND_NOERROR, 512 },
    { "unknown option", BYTES(EDNS ASK("\1") OPT("\2\0", "\0", "\5\1\1\0\1x")), ND_NOERROR, 512 },
    { "cut option", BYTES(EDNS ASK("\1") OPT("\2\0", "\0", "\5\1\1\0\2x")), ND_FORMERR, 512 },
    { "EDNS version 1", BYTES(EDNS ASK("\1") OPT("\2\0", "\1", "\0")), ND_BADVERS, 512 },
    { "two OPTs", BYTES(HEADER("\1", "\1", "\0", "\2") ASK("\1") USUAL_OPT USUAL_OPT), ND_FORMERR,
      1232 },
    { "OPT as an answer", BYTES(HEADER("\1", "\1", "\1", "\0") ASK("\1") USUAL_OPT), ND_FORMERR,
      512 },
    { "OPT with a name", BYTES(EDNS ASK("\1") "\1x" USUAL_OPT), ND_FORMERR, 512 },
    { "missing record", BYTES(EDNS ASK("\1")), ND_FORMERR, 512 },
    { "no question", BYTES(HEADER("\1", "\0", "\0", "\0")), ND_FORMERR, 512 },
    { "two questions", BYTES(HEADER("\1", "\2", "\0", "\0") ASK("\1") ASK("\1")), ND_FORMERR, 512 },
    { "cut question", BYTES(PLAIN "\1x\0\0\1"), ND_FORMERR, 512 },
    { "trailing byte", BYTES(PLAIN ASK("\1") "x"), ND_FORMERR, 512 },
    { "UPDATE", BYTES(HEADER("\50", "\1", "\0", "\0") ASK("\6")), ND_NOTIMP, 512 },
    { "AXFR", BYTES(PLAIN ASK("\374")), ND_REFUSED, 512 },
    { "IXFR", BYTES(PLAIN ASK("\373")), ND_REFUSED, 512 },
    { "a reply", BYTES(HEADER("\201", "\1", "\0", "\0") ASK("\1")), -EBADMSG, 0 },
    { "cut header", PLAIN, ND_HEADER_SIZE - 1, -EBADMSG, 0 },
};

static void check_error_reply(const struct nd_query *query, const uint8_t *asked, int rcode)
{
    static struct message reply;
    reply.len = nd_reply_error(query, rcode, ND_EDE_OTHER, reply.bytes);
    UNIT_REQUIRE(reply.len <= ND_UDP_PLAIN_MAX);

    ldns_pkt *packet = packet_read(&reply);
    UNIT_REQUIRE(ldns_pkt_qr(packet) && ldns_pkt_id(packet) == nd_get16(asked));
    UNIT_REQUIRE(ldns_pkt_get_opcode(packet) == LDNS_OPCODE_WIRE(asked));
    UNIT_REQUIRE((ldns_pkt_edns_extended_rcode(packet) << 4 | (int)ldns_pkt_get_rcode(packet)) ==
                 rcode);
    ldns_pkt_free(packet);
}

START_TEST(queries_get_their_verdict)
{
    uint8_t *msg = exact_copy(queries[_i].msg, queries[_i].len);
    struct nd_query query;
    int got = nd_query_parse(msg, queries[_i].len, false, 0, &query);
    ck_assert_msg(got == queries[_i].want, "%s: got %d", queries[_i].label, got);
    if (got >= 0) {
        ck_assert_int_eq(query.max_reply, queries[_i].max_reply);
        check_error_reply(&query, msg, got);
    }
    free(msg);
}
END_TEST

/* The flags of a query, the rcode that it is given, and the flags of the reply. */
static const struct {
    const char *label;
    uint16_t asked, rcode, want;
} error_flags[] = {
    { "RD and CD are echoed", 0x0110, ND_SERVFAIL, 0x8192 },
    { "AA, TC, Z, AD and an rcode are not", 0x066f, ND_REFUSED, 0x8085 },
    { "a lame server's empty reply", 0x0100, ND_NOERROR, 0x8100 },
    { "an unknown opcode", 0x7800, ND_NOTIMP, 0xf804 },
    { "an unknown opcode with every flag", 0x7ff0, ND_NOTIMP, 0xf804 },
};

START_TEST(an_error_has_only_the_flags_that_apply)
{
    uint8_t msg[] = PLAIN ASK("\1"), reply[ND_UDP_PLAIN_MAX];
    nd_put16(msg + ND_AT_FLAGS, error_flags[_i].asked);
    struct nd_query query;
    ck_assert_int_ge(nd_query_parse(msg, sizeof(msg) - 1, false, 0, &query), 0);

    nd_reply_error(&query, error_flags[_i].rcode, ND_EDE_NONE, reply);
    uint16_t got = nd_get16(reply + ND_AT_FLAGS);
    ck_assert_msg(got == error_flags[_i].want, "%s: got %#x", error_flags[_i].label, got);
}
END_TEST

START_TEST(damaged_queries_get_a_sound_reply_or_none)
{
    struct nd_random random = { 0 };
    size_t accepted = 0;

    for (int round = 0; round < 20000; round++) {
        size_t row = nd_random_below(&random, ND_LEN(queries));
        size_t len = queries[row].len - (round % 4 ? 0 : nd_random_below(&random, 10));
        uint8_t *msg = exact_copy(queries[row].msg, len);
        msg[nd_random_below(&random, len)] = nd_random_next(&random);

        struct nd_query query;
        int rcode = nd_query_parse(msg, len, round % 2, 0, &query);
        if (rcode >= 0)
            check_error_reply(&query, msg, rcode);
        accepted += rcode == ND_NOERROR;
        free(msg);
    }
    ck_assert_uint_gt(accepted, 1000);
}
END_TEST

START_TEST(a_server_is_asked_the_key)
{
    bool edns = _i & 1, dnssec_ok = _i & 2, checking_disabled = _i & 4;
    struct nd_key key;
    nd_key_init(&key, (const uint8_t *)"\1x", ND_TYPE_TXT, ND_CLASS_CH);
    key.bits = (dnssec_ok ? ND_KEY_DO : 0) | (checking_disabled ? ND_KEY_CD : 0);

    static struct message sent;
    sent.len = nd_query_write(&key, 7, edns, sent.bytes);
    ck_assert_mem_eq(sent.bytes + ND_HEADER_SIZE, "\1x\0\0\20\0\3", 7);

    ldns_pkt *packet = packet_read(&sent);
    ck_assert(ldns_pkt_id(packet) == 7 && ldns_pkt_rd(packet) && !ldns_pkt_qr(packet));
    ck_assert_int_eq(ldns_pkt_cd(packet), checking_disabled);
    ck_assert_int_eq(ldns_pkt_edns_udp_size(packet), edns ? 1232 : 0);
    ck_assert_int_eq(ldns_pkt_edns_do(packet), edns && dnssec_ok);
    ldns_pkt_free(packet);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("query");
    TCase *tcase = unit_case(suite, "query");
    UNIT_ADD_ROWS(tcase, queries_get_their_verdict, queries);
    tcase_add_test(tcase, damaged_queries_get_a_sound_reply_or_none);
    tcase_add_loop_test(tcase, a_server_is_asked_the_key, 0, 8);
    UNIT_ADD_ROWS(tcase, an_error_has_only_the_flags_that_apply, error_flags);
    return suite;
}
