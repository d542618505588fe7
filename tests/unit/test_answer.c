/* Tests what the parser learns from a server's reply, and how an answer's addresses rotate. */
#include <errno.h>
#include <string.h>

#include "messages.h"
#include "wire/reply.h"

#define A(n) "q. 60 A 192.0.2." #n "\n"
#define AAAA(n) "q. 60 AAAA 2001:db8::" #n "\n"
#define CNAME "q. 40 CNAME r.\n"
#define SOA ". 50 SOA m. r. 1 2 3 4 20\n"
#define NS(name) "q. 60 NS " name "\n"

static union nd_answer_buffer parsed;
static struct nd_answer_facts facts;

/* Leaves the answer in `parsed`, and returns a query for it. */
static struct nd_query parse(uint16_t type, uint16_t flags, const char *answers,
                             const char *authority)
{
    ldns_pkt *packet = packet_new("q.", type, 0);
    struct nd_query query = query_from(packet, false);
    ldns_pkt_free(packet);

    static struct message reply;
    packet = packet_new("q.", type, ND_FLAG_QR | flags);
    packet_add(packet, LDNS_SECTION_ANSWER, answers);
    packet_add(packet, LDNS_SECTION_AUTHORITY, authority);
    packet_write(packet, true, &reply);
    ldns_pkt_free(packet);
    ck_assert_int_eq(nd_answer_parse(&query.key, reply.bytes, reply.len, &parsed, &facts), 0);
    return query;
}

static const struct {
    const char *label;
    uint16_t type, flags;
    uint32_t ttl_s;
    const char *answers, *authority;
    bool negative, lame;
} meanings[] = {
    { "address", ND_TYPE_A, 0, 60, A(1), NULL, false, false },
    { "shortest link", ND_TYPE_A, 0, 40, CNAME "r. 60 A 192.0.2.1", NULL, false, false },
    { "MINIMUM is for denials", ND_TYPE_A, 0, 50, A(1), SOA, false, false },
    { "NODATA", ND_TYPE_A, ND_FLAG_AA, 20, NULL, SOA, true, false },
    { "NODATA after a CNAME", ND_TYPE_A, 0, 20, CNAME, SOA, true, false },
    { "NXDOMAIN", ND_TYPE_A, ND_NXDOMAIN, 20, NULL, SOA, true, false },
    { "NXDOMAIN with the type asked for", ND_TYPE_ANY, ND_NXDOMAIN, 20, CNAME, SOA, true, false },
    { "no records", ND_TYPE_A, 0, UINT32_MAX, NULL, NULL, true, true },
    { "no records, with recursion", ND_TYPE_A, ND_FLAG_RA, UINT32_MAX, NULL, NULL, true, false },
    { "referral", ND_TYPE_A, 0, 60, NULL, NS("n."), true, true },
    { "NODATA with NS", ND_TYPE_A, ND_FLAG_RA, 60, NULL, NS("n."), true, false },
};

START_TEST(replies_are_understood)
{
    const char *label = meanings[_i].label;
    parse(meanings[_i].type, meanings[_i].flags, meanings[_i].answers, meanings[_i].authority);
    ck_assert_msg(facts.ttl_s == meanings[_i].ttl_s, "%s: TTL %u", label, facts.ttl_s);
    ck_assert_msg(facts.negative == meanings[_i].negative, "%s: negative", label);
    ck_assert_msg(facts.lame == meanings[_i].lame, "%s: lame", label);
}
END_TEST

#define BYTES(text) text, sizeof(text) - 1
#define HEADER(flags, questions, answers, additional) \
    "\0\0" flags "\0" questions "\0" answers "\0\0\0" additional
#define QUESTION "\1q\0\0\1\0\1"
#define ONE_ANSWER HEADER("\200\0", "\1", "\1", "\0") QUESTION
#define RECORD(type, data) "\300\14\0" type "\0\1\0\0\0\1\0" data
#define OPT(rcode_high) "\0\0\51\2\0" rcode_high "\0\0\0\0\0"

static const struct {
    const char *label, *msg;
    size_t len;
    int want; /* the rcode, or the error */
} shapes[] = {
    { "sound", BYTES(ONE_ANSWER RECORD("\1", "\4wxyz")), ND_NOERROR },
    { "other letter case", BYTES(HEADER("\200\3", "\1", "\0", "\0") "\1Q\0\0\1\0\1"), ND_NXDOMAIN },
    { "bare FORMERR", BYTES(HEADER("\200\1", "\0", "\0", "\0")), ND_FORMERR },
    { "bare BADVERS", BYTES(HEADER("\200\0", "\0", "\0", "\1") OPT("\1")), ND_BADVERS },
    { "bare NXDOMAIN", BYTES(HEADER("\200\3", "\0", "\0", "\0")), -EBADMSG },
    { "a query", BYTES(HEADER("\0\0", "\1", "\0", "\0") QUESTION), -EBADMSG },
    { "other name", BYTES(HEADER("\200\0", "\1", "\0", "\0") "\1r\0\0\1\0\1"), -EBADMSG },
    { "other type", BYTES(HEADER("\200\0", "\1", "\0", "\0") "\1q\0\0\2\0\1"), -EBADMSG },
    { "missing record", BYTES(ONE_ANSWER), -EBADMSG },
    { "short address", BYTES(ONE_ANSWER RECORD("\1", "\3xyz")), -EBADMSG },
    { "long address", BYTES(ONE_ANSWER RECORD("\1", "\5vwxyz")), -EBADMSG },
    { "name past its record", BYTES(ONE_ANSWER RECORD("\5", "\2\1x\0")), -EBADMSG },
    { "string past its record", BYTES(ONE_ANSWER RECORD("\20", "\2\2xy")), -EBADMSG },
    { "OPT as an answer", BYTES(ONE_ANSWER OPT("\0")), -EBADMSG },
    { "two OPTs", BYTES(HEADER("\200\0", "\1", "\0", "\2") QUESTION OPT("\0") OPT("\0")),
      -EBADMSG },
};

START_TEST(only_sound_replies_to_the_question_pass)
{
    struct nd_key key;
    nd_key_init(&key, (const uint8_t *)"\1q", ND_TYPE_A, ND_CLASS_IN);
    uint8_t *msg = exact_copy(shapes[_i].msg, shapes[_i].len);
    int got = nd_answer_parse(&key, msg, shapes[_i].len, &parsed, &facts);
    free(msg);
    if (got == 0)
        got = facts.rcode;
    ck_assert_msg(got == shapes[_i].want, "%s: got %d", shapes[_i].label, got);
}
END_TEST

static const struct {
    const char *label;
    uint16_t type;
    unsigned turn;
    const char *given, *want;
} rotations[] = {
    { "one place", ND_TYPE_A, 1, A(1) A(2) A(3), A(2) A(3) A(1) },
    { "more than a round", ND_TYPE_A, 5, A(1) A(2) A(3), A(3) A(1) A(2) },
    { "IPv6", ND_TYPE_AAAA, 1, AAAA(1) AAAA(2), AAAA(2) AAAA(1) },
    { "the CNAME stays first", ND_TYPE_A, 1, "p. CNAME q.\n" A(1) A(2), "p. CNAME q.\n" A(2) A(1) },
    { "owners keep their own", ND_TYPE_A, 1, "q. A 192.0.2.1\n. A 192.0.2.2",
      "q. A 192.0.2.1\n. A 192.0.2.2" },
    { "A before AAAA", ND_TYPE_ANY, 1, A(1) A(2) AAAA(3), A(2) A(1) AAAA(3) },
    { "AAAA before A", ND_TYPE_ANY, 1, AAAA(1) A(2), AAAA(1) A(2) },
    { "other types stay", ND_TYPE_NS, 1, NS("a.") NS("b."), NS("a.") NS("b.") },
};

START_TEST(addresses_rotate)
{
    struct nd_query query = parse(rotations[_i].type, 0, rotations[_i].given, NULL);
    static struct message reply;
    reply.len =
        nd_reply_answer(&query, &parsed.answer, 60, rotations[_i].turn, ND_EDE_NONE, reply.bytes);

    ldns_pkt *got = packet_read(&reply), *want = ldns_pkt_new();
    packet_add(want, LDNS_SECTION_ANSWER, rotations[_i].want);
    ck_assert_msg(ldns_rr_list_compare(ldns_pkt_answer(got), ldns_pkt_answer(want)) == 0, "%s",
                  rotations[_i].label);
    ldns_pkt_free(got);
    ldns_pkt_free(want);
}
END_TEST

START_TEST(every_address_has_its_turn_in_a_truncated_reply)
{
    char records[4096], *end = records;
    for (int i = 0; i < 100; i++)
        end += sprintf(end, "q. A 192.0.2.%d\n", i);
    struct nd_query query = parse(ND_TYPE_A, 0, records, NULL);

    for (unsigned turn = 0; turn < 100; turn++) {
        uint8_t reply[ND_UDP_PLAIN_MAX];
        size_t len = nd_reply_answer(&query, &parsed.answer, 60, turn, ND_EDE_NONE, reply);
        ck_assert(LDNS_TC_WIRE(reply));
        ck_assert_uint_eq(LDNS_ANCOUNT(reply), 30); /* (512 - 19) / 16 */
        ck_assert_uint_eq(reply[len - 1], (turn + 29) % 100);
    }
}
END_TEST

static const struct {
    const char *label, *a, *b;
    bool want;
} comparisons[] = {
    { "other TTL", A(1), "q. 5 A 192.0.2.1", true },
    { "other order", A(1) A(2), A(2) A(1), true },
    { "other order of compressed names", NS("a.net.") NS("b.net."), NS("b.net.") NS("a.net."),
      true },
    { "other address", A(1) A(2), A(1) A(3), false },
    { "other target", NS("a."), NS("b."), false },
    { "other preference", "q. MX 1 a.", "q. MX 2 a.", false },
    { "other owner", "a. A 192.0.2.1", "b. A 192.0.2.1", false },
    { "one more", A(1), A(1) A(2), false },
};

START_TEST(same_data_ignores_only_order_and_ttl)
{
    static union nd_answer_buffer first;
    parse(ND_TYPE_ANY, 0, comparisons[_i].a, NULL);
    first = parsed;
    parse(ND_TYPE_ANY, 0, comparisons[_i].b, NULL);
    ck_assert_msg(nd_answer_same_data(&first.answer, &parsed.answer) == comparisons[_i].want, "%s",
                  comparisons[_i].label);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("answer");
    TCase *tcase = unit_case(suite, "answer");
    UNIT_ADD_ROWS(tcase, replies_are_understood, meanings);
    UNIT_ADD_ROWS(tcase, only_sound_replies_to_the_question_pass, shapes);
    UNIT_ADD_ROWS(tcase, addresses_rotate, rotations);
    tcase_add_test(tcase, every_address_has_its_turn_in_a_truncated_reply);
    UNIT_ADD_ROWS(tcase, same_data_ignores_only_order_and_ttl, comparisons);
    return suite;
}
