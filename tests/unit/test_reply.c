/* Passes random replies from a server to every kind of client. Check's loop index is the seed. */
#include <string.h>

#include "messages.h"
#include "util/macro.h"
#include "util/random.h"
#include "wire/opt.h"
#include "wire/reply.h"

#define NAME "db.svc.example."
#define NAME_AS_ASKED "dB.SvC.eXAMPLE."
#define TTL_S 77

/* Each @ becomes a random name, each $ a number, and each ~ a string. */
static const char *const templates[] = {
    "@ A 192.0.2.$",
    "@ AAAA 2001:db8::$",
    "@ NS @",
    "@ CNAME @",
    "@ PTR @",
    "@ MX $ @",
    "@ SOA @ @ $ $ $ $ $",
    "@ MINFO @ @",
    "@ TXT ~ ~ ~",
    "@ HINFO ~ ~",
    "@ RP @ @",
    "@ AFSDB $ @",
    "@ SRV $ $ $ @",
    "@ NAPTR $ $ ~ ~ ~ @",
    "@ KX $ @",
    "@ DNAME @",
    "@ NSEC @ A MX",
    "@ RRSIG A 13 2 $ 20300101000000 20200101000000 $ @ AAECAw==",
    "@ DS $ 13 2 c00cc00c",
    "@ CAA 0 issue \"ca$\"",
    "@ HTTPS 1 @ port=$",
    "@ TYPE65280 \\# 4 c00cc00c",
    "@ TYPE65281 \\# 0",
};

static struct nd_random dice;
static struct message upstream, reply;
static union nd_answer_buffer parsed;

static uint32_t roll(uint32_t sides)
{
    return nd_random_below(&dice, sides);
}

static void print_name(FILE *text)
{
    static const char *const labels[] = {
        "a", "db", "svc", "\\192\\012", "x\\.y", "a-longer-label"
    };
    static const char *const endings[] = { NAME, NAME, "example.", "test." };
    for (size_t n = roll(4); n > 0; n--)
        fprintf(text, "%s.", labels[roll(ND_LEN(labels))]);
    fputs(roll(20) ? endings[roll(ND_LEN(endings))] : "last.", text);
}

static ldns_rr *random_record(void)
{
    char line[2048];
    FILE *text = fmemopen(line, sizeof(line), "w");
    for (const char *c = templates[roll(ND_LEN(templates))]; *c; c++) {
        if (*c == '@')
            print_name(text);
        else if (*c == '$')
            fprintf(text, "%u", roll(256));
        else if (*c == '~')
            fprintf(text, "\"%0*d\"", (int)roll(roll(4) ? 8 : 256), 0);
        else
            fputc(*c, text);
    }
    fclose(text);
    return record_new(line);
}

/* Writes a reply to `upstream` that would take up to max_len bytes without compression. */
static ldns_pkt *random_reply(size_t max_len)
{
    uint16_t flags =
        ND_FLAG_QR | ND_FLAG_AA | (roll(2) ? ND_FLAG_AD : 0) | (roll(4) ? 0 : ND_NXDOMAIN);
    ldns_pkt *packet = packet_new(NAME, ND_TYPE_ANY, flags);
    ldns_pkt_set_edns_udp_size(packet, roll(2) * 4096);

    size_t len = ND_HEADER_SIZE + sizeof(NAME) + 4 + ND_OPT_SIZE + ND_EDE_SIZE;
    ldns_rr *record;
    while (record = random_record(), (len += ldns_rr_uncompressed_size(record)) <= max_len)
        ldns_pkt_push_rr(packet, LDNS_SECTION_ANSWER + roll(ND_SECTIONS), record);
    ldns_rr_free(record);
    packet_write(packet, roll(2), &upstream);
    return packet;
}

struct client {
    uint16_t udp_size; /* 0 without EDNS */
    uint16_t flags, max_reply;
    bool tcp, dnssec_ok;
};

static const struct client clients[] = {
    { .max_reply = 512, .flags = ND_FLAG_RD },
    { .max_reply = 512, .udp_size = 512, .flags = ND_FLAG_AD },
    { .max_reply = 700, .udp_size = 700, .flags = ND_FLAG_CD },
    { .max_reply = 1232, .udp_size = 4096, .dnssec_ok = true },
    { .max_reply = 65535, .tcp = true },
    { .max_reply = 65535, .tcp = true, .udp_size = 512, .dnssec_ok = true },
};

static struct nd_query query_of(const struct client *client)
{
    ldns_pkt *packet = packet_new(NAME_AS_ASKED, ND_TYPE_ANY, client->flags);
    ldns_pkt_set_id(packet, 4321);
    ldns_pkt_set_edns_udp_size(packet, client->udp_size);
    ldns_pkt_set_edns_do(packet, client->dnssec_ok);
    struct nd_query query = query_from(packet, client->tcp);
    ldns_pkt_free(packet);
    return query;
}

static void write_reply(const struct nd_query *query, unsigned turn, enum nd_ede ede)
{
    uint8_t *exact = malloc(query->max_reply);
    reply.len = nd_reply_answer(query, &parsed.answer, TTL_S, turn, ede, exact);
    memcpy(reply.bytes, exact, reply.len);
    free(exact);
}

/* ldns accepts short data and trailing bytes, so the records' bounds are checked here. ldns also
 * parses types that a forwarder treats as opaque, so only the other types must parse. */
static void check_framing(void)
{
    const uint8_t *msg = reply.bytes;
    size_t at = ND_HEADER_SIZE + sizeof(NAME) + 4;

    for (int n = LDNS_ANCOUNT(msg) + LDNS_NSCOUNT(msg) + LDNS_ARCOUNT(msg); n > 0; n--) {
        size_t start = at;
        ldns_rdf *owner;
        UNIT_REQUIRE(ldns_wire2dname(&owner, msg, reply.len, &at) == LDNS_STATUS_OK);
        ldns_rdf_deep_free(owner);
        uint16_t type = nd_get16(msg + at);
        at += ND_RR_FIXED_SIZE + nd_get16(msg + at + 8);

        if (type == LDNS_RR_TYPE_NS || type == LDNS_RR_TYPE_CNAME || type == LDNS_RR_TYPE_SOA ||
            type == LDNS_RR_TYPE_PTR || type == LDNS_RR_TYPE_MX || type == LDNS_RR_TYPE_TXT ||
            type == LDNS_RR_TYPE_SRV || type == LDNS_RR_TYPE_NAPTR) {
            ldns_rr *record;
            UNIT_REQUIRE(ldns_wire2rr(&record, msg, at, &start, LDNS_SECTION_ANSWER) ==
                         LDNS_STATUS_OK);
            UNIT_REQUIRE(start == at);
            ldns_rr_free(record);
        }
    }
    UNIT_REQUIRE(at == reply.len);
}

static void check_header(const ldns_pkt *got, const ldns_pkt *sent, const struct client *client)
{
    bool understands_ad = client->dnssec_ok || client->flags & ND_FLAG_AD;
    UNIT_REQUIRE(ldns_pkt_id(got) == 4321 && ldns_pkt_qr(got) && ldns_pkt_ra(got) &&
                 !ldns_pkt_aa(got));
    UNIT_REQUIRE(ldns_pkt_get_rcode(got) == ldns_pkt_get_rcode(sent));
    UNIT_REQUIRE(ldns_pkt_rd(got) == !!(client->flags & ND_FLAG_RD));
    UNIT_REQUIRE(ldns_pkt_cd(got) == !!(client->flags & ND_FLAG_CD));
    UNIT_REQUIRE(ldns_pkt_ad(got) == (ldns_pkt_ad(sent) && understands_ad));
    UNIT_REQUIRE(ldns_pkt_edns_udp_size(got) == (client->udp_size ? ND_UDP_MAX : 0));
    UNIT_REQUIRE(ldns_pkt_edns_do(got) == client->dnssec_ok);
    UNIT_REQUIRE(memcmp(reply.bytes + ND_HEADER_SIZE, "\2dB\3SvC\7eXAMPLE\0\0\377\0\1", 20) == 0);
}

/* The records must be a prefix of those that the server sent. Returns the first incomplete
 * section. */
static size_t check_records(const ldns_pkt *got, const ldns_pkt *sent)
{
    size_t cut = ND_SECTIONS;
    for (size_t section = 0; section < ND_SECTIONS; section++) {
        const ldns_rr_list *have = packet_section(got, section),
                           *all = packet_section(sent, section);
        size_t count = ldns_rr_list_rr_count(have);
        UNIT_REQUIRE(count <= (section > cut ? 0 : ldns_rr_list_rr_count(all)));
        for (size_t i = 0; i < count; i++) {
            UNIT_REQUIRE(ldns_rr_compare(ldns_rr_list_rr(have, i), ldns_rr_list_rr(all, i)) == 0);
            UNIT_REQUIRE(ldns_rr_ttl(ldns_rr_list_rr(have, i)) == TTL_S);
        }
        if (count < ldns_rr_list_rr_count(all))
            cut = ND_MIN(cut, section);
    }
    return cut;
}

static void check_crossing(const ldns_pkt *sent, const struct client *client)
{
    struct nd_query query = query_of(client);
    struct nd_answer_facts facts;
    UNIT_REQUIRE(nd_answer_parse(&query.key, upstream.bytes, upstream.len, &parsed, &facts) == 0);
    size_t whole_len = ND_HEADER_SIZE + parsed.answer.len;
    UNIT_REQUIRE(whole_len <= upstream.len);
    whole_len += client->udp_size ? ND_OPT_SIZE : 0;

    write_reply(&query, 0, ND_EDE_STALE);
    UNIT_REQUIRE(reply.len <= client->max_reply);
    check_framing();

    ldns_pkt *got = packet_read(&reply);
    check_header(got, sent, client);
    size_t cut = check_records(got, sent);
    UNIT_REQUIRE((cut == ND_SECTIONS) == (whole_len <= client->max_reply));
    if (cut != ND_SECTION_AUTHORITY) /* which has a test of its own */
        UNIT_REQUIRE(ldns_pkt_tc(got) == (cut == ND_SECTION_ANSWER));
    if (client->udp_size && whole_len + ND_EDE_SIZE <= client->max_reply)
        UNIT_REQUIRE(memcmp(reply.bytes + reply.len - ND_EDE_SIZE, "\0\17\0\2\0\3", ND_EDE_SIZE) ==
                     0);
    ldns_pkt_free(got);
}

START_TEST(legal_replies_cross_intact)
{
    dice = (struct nd_random){ .secret = { _i, 0 } };
    for (int round = 0; round < 50; round++) {
        ldns_pkt *sent = random_reply(round ? roll(2500) : ND_MESSAGE_MAX);
        for (size_t i = 0; i < ND_LEN(clients); i++)
            check_crossing(sent, &clients[i]);
        ldns_pkt_free(sent);
    }
}
END_TEST

START_TEST(damaged_replies_are_refused_or_come_out_sound)
{
    dice = (struct nd_random){ .secret = { _i, 1 } };
    struct nd_query query = query_of(&clients[_i]);
    size_t accepted = 0, refused = 0;

    for (int round = 0; round < 4000; round++) {
        if (round % 100 == 0)
            ldns_pkt_free(random_reply(roll(1500)));
        size_t len = roll(8) ? upstream.len : 1 + roll(upstream.len);
        uint8_t *msg = exact_copy(upstream.bytes, len);
        for (size_t n = 1 + roll(3); n > 0; n--)
            msg[roll(len)] = roll(4) ? roll(256) : 0xc0;

        struct nd_answer_facts facts;
        if (nd_answer_parse(&query.key, msg, len, &parsed, &facts) == 0) {
            write_reply(&query, round, ND_EDE_NONE);
            check_framing();
            UNIT_REQUIRE(nd_answer_same_data(&parsed.answer, &parsed.answer));
            accepted++;
        } else {
            refused++;
        }
        free(msg);
    }
    ck_assert_uint_gt(accepted, 400);
    ck_assert_uint_gt(refused, 400);
}
END_TEST

#define X50 "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx"
#define LONG(letter) letter X50 "." letter X50 "." letter X50 "." letter X50 "." letter "."

#define ADDRESS NAME " A 192.0.2.1\n"
#define ALIAS NAME " CNAME other.example.\n"
#define ONE_NS "example. NS ns.example.\n"
#define LONG_NS "example. NS " LONG("a") "\nexample. NS " LONG("b") "\nexample. NS " LONG("c") "\n"
#define SOA "example. SOA ns.example. root.example. 1 2 3 4 5\n"
#define LONG_SOA LONG("d") " SOA " LONG("e") " " LONG("f") " 1 2 3 4 5\n"
#define NSEC "a.example. NSEC z.example. A\n"
#define LONG_NSEC LONG("g") " NSEC " LONG("h") " A\n" LONG("i") " NSEC z.example. A\n"
#define SIGNED(type) \
    "example. RRSIG " type " 13 1 9 20300101000000 20200101000000 1 example. AAAA\n"

/* Each reply is too large for 512 bytes. */
static const struct {
    const char *label, *answer, *authority, *additional;
    bool dnssec_ok, truncated;
    size_t authority_count;
} crowded[] = {
    { "NS after an address", ADDRESS, LONG_NS, NULL, false, false, 0 },
    { "NS after an alias", ALIAS, LONG_NS, NULL, false, false, 0 },
    { "NS that fits", ADDRESS, ONE_NS, LONG_NS, false, false, 1 },
    { "signed NS", ADDRESS, LONG_NS SIGNED("NS"), NULL, true, false, 0 },
    { "SOA after an address", ADDRESS, LONG_SOA, NULL, false, false, 0 },
    { "a denial's SOA", NULL, LONG_SOA, NULL, false, true, 0 },
    { "a denial's SOA after an alias", ALIAS, LONG_SOA, NULL, false, true, 0 },
    { "NS after a denial's SOA", NULL, SOA LONG_NS, NULL, false, false, 1 },
    { "NS before a denial's SOA", NULL, LONG_NS SOA, NULL, false, true, 2 },
    { "a denial's proof", NULL, SOA LONG_NSEC, NULL, true, true, 1 },
    { "a wildcard's proof", ADDRESS, LONG_NSEC, NULL, true, true, 1 },
    { "a proof without DO", ADDRESS, LONG_NSEC, NULL, false, false, 0 },
    { "NS after a proof", ADDRESS, NSEC SIGNED("NSEC") LONG_NS, NULL, true, false, 2 },
    { "a referral", NULL, LONG_NS, NULL, false, true, 2 },
};

START_TEST(only_needed_authority_records_cause_truncation)
{
    ldns_pkt *packet = packet_new(NAME, ND_TYPE_A, 0);
    ldns_pkt_set_edns_udp_size(packet, 512);
    ldns_pkt_set_edns_do(packet, crowded[_i].dnssec_ok);
    struct nd_query query = query_from(packet, false);

    ldns_pkt_set_qr(packet, true);
    packet_add(packet, LDNS_SECTION_ANSWER, crowded[_i].answer);
    packet_add(packet, LDNS_SECTION_AUTHORITY, crowded[_i].authority);
    packet_add(packet, LDNS_SECTION_ADDITIONAL, crowded[_i].additional);
    packet_write(packet, false, &upstream);

    struct nd_answer_facts facts;
    UNIT_REQUIRE(nd_answer_parse(&query.key, upstream.bytes, upstream.len, &parsed, &facts) == 0);
    UNIT_REQUIRE(parsed.answer.len > 512);
    write_reply(&query, 0, ND_EDE_NONE);
    check_framing();

    ldns_pkt *got = packet_read(&reply);
    ck_assert_msg(ldns_pkt_tc(got) == crowded[_i].truncated &&
                      ldns_pkt_ancount(got) == ldns_pkt_ancount(packet) &&
                      ldns_pkt_nscount(got) == crowded[_i].authority_count,
                  "%s: got TC %d and %d authority records", crowded[_i].label, ldns_pkt_tc(got),
                  ldns_pkt_nscount(got));
    ldns_pkt_free(got);
    ldns_pkt_free(packet);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("reply");
    TCase *tcase = unit_case(suite, "reply");
    tcase_add_loop_test(tcase, legal_replies_cross_intact, 0, 3);
    UNIT_ADD_ROWS(tcase, damaged_replies_are_refused_or_come_out_sound, clients);
    UNIT_ADD_ROWS(tcase, only_needed_authority_records_cause_truncation, crowded);
    return suite;
}
