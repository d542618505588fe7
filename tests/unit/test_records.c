/* Tests local records, and the hosts files that they may come from. */
#include <string.h>

#include "config/hosts.h"
#include "messages.h"
#include "resolver/local.h"
#include "util/macro.h"
#include "wire/name.h"
#include "wire/records.h"
#include "wire/text.h"

#define X63 "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx"

struct outcome {
    char s[512];
};

static struct nd_name name_of(const char *text)
{
    struct nd_name name;
    UNIT_REQUIRE(nd_name_parse(text, &name) == 0);
    return name;
}

/* Adds a record in zone-file syntax. A name alone adds a local zone, and >NAME a forwarded zone. */
static void add(struct nd_records *records, const char *text)
{
    if (!strchr(text, ' ')) {
        bool forwarded = *text == '>';
        struct nd_name zone = name_of(text + forwarded);
        struct nd_local_record mark = { .name = zone.wire,
                                        .source = forwarded ? ND_FORWARDED_ZONE : ND_LOCAL_ZONE };
        UNIT_REQUIRE(nd_records_add(records, &mark) == 0);
        return;
    }

    ldns_rr *rr = record_new(text);
    ldns_buffer *data = ldns_buffer_new(64);
    ldns_rr_rdata2buffer_wire(data, rr);
    struct nd_local_record record = {
        .name = ldns_rdf_data(ldns_rr_owner(rr)),
        .type = ldns_rr_get_type(rr),
        .data = ldns_buffer_begin(data),
        .len = ldns_buffer_position(data),
    };
    UNIT_REQUIRE(nd_records_add(records, &record) == 0);
    ldns_buffer_free(data);
    ldns_rr_free(rr);
}

/* Returns the result as text: "forwarded", or where an alias leads, or the rcode and then the last
 * field of each record, as ldns reads them. */
static struct outcome ask_as(bool remote, const char *zone, const struct nd_records *records,
                             const char *name, const char *type)
{
    struct nd_key key;
    nd_key_init(&key, name_of(name).wire, ldns_get_rr_type_by_name(type), ND_CLASS_IN);

    static struct message reply;
    reply.len = nd_local_reply(records, &key, name_of(zone).wire, remote, reply.bytes);
    struct nd_key target;
    bool leads_out = nd_local_alias_leads_out(records, &key, name_of(zone).wire, &target);
    if (!remote)
        UNIT_REQUIRE(nd_local_covers(records, &key, name_of(zone).wire) ==
                     (reply.len || leads_out));

    struct outcome got;
    if (leads_out) {
        UNIT_REQUIRE(!reply.len);
        snprintf(got.s, sizeof(got.s), "leads to %.64s", nd_name_text(target.question).s);
        return got;
    }
    if (!reply.len)
        return (struct outcome){ "forwarded" };
    ldns_pkt *packet = packet_read(&reply);

    snprintf(got.s, sizeof(got.s), "%s", nd_rcode_text(ldns_pkt_get_rcode(packet)).s);
    for (size_t i = 0; i < ldns_pkt_ancount(packet); i++) {
        const ldns_rr *rr = ldns_rr_list_rr(ldns_pkt_answer(packet), i);
        char *field = ldns_rdf2str(ldns_rr_rdf(rr, ldns_rr_rd_count(rr) - 1));
        snprintf(got.s + strlen(got.s), sizeof(got.s) - strlen(got.s), " %s", field);
        free(field);
    }
    ldns_pkt_free(packet);
    return got;
}

static struct outcome ask(const struct nd_records *records, const char *name, const char *type)
{
    return ask_as(false, ".", records, name, type);
}

static unsigned add_hosts(struct nd_records *records, const char *text, size_t len)
{
    ND_AUTO(nd_freep) char *copy = (char *)exact_copy(text, len);
    unsigned bad_line;
    UNIT_REQUIRE(nd_hosts_parse(copy, len, records, &bad_line) == 0);
    return bad_line;
}

static const char site_hosts[] = "10.0.0.1 db.x other.x\n"
                                 "10.0.0.1 later.x db.x\n"
                                 "10.0.0.2 both.x www.x\n"
                                 "0.0.0.0 ads.x\n";

static const char *const site[] = {
    "both.x. A 10.0.0.2",
    "2.0.0.10.in-addr.arpa. PTR own.x.",
    "WWW.x. CNAME a.dev.x.",
    "*.dev.x. CNAME DB.x.",
    "own.dev.x. MX 1 db.x.",
    "lost.x. CNAME nowhere.lan.",
    "out.x. CNAME Elsewhere.x.",
    "loop.x. CNAME loop.x.",
    "a.b.lan. A 10.0.0.3",
    "lan",
    "empty",
    ">vpn.dev.x",
    "away.x. CNAME a.vpn.dev.x.",
};

static const struct {
    const char *label, *name, *type, *want;
} questions[] = {
    { "given twice", "db.x", "A", "NOERROR 10.0.0.1" },
    { "no other family", "db.x", "AAAA", "NOERROR" },
    { "no address hints", "db.x", "HTTPS", "NOERROR" },
    { "other types of a host", "db.x", "MX", "forwarded" },
    { "below a host", "a.db.x", "A", "forwarded" },
    { "a record that hosts has too", "both.x", "MX", "NOERROR" },
    { "first name", "1.0.0.10.in-addr.arpa", "PTR", "NOERROR db.x." },
    { "a record's name first", "2.0.0.10.in-addr.arpa", "PTR", "NOERROR own.x." },
    { "a blocked name", "ads.x", "A", "NOERROR 0.0.0.0" },
    { "has no reverse", "0.0.0.0.in-addr.arpa", "PTR", "NXDOMAIN" },
    { "chain, over hosts", "www.x", "A", "NOERROR a.dev.x. DB.x. 10.0.0.1" },
    { "the alias itself", "www.x", "CNAME", "NOERROR a.dev.x." },
    { "dangling alias", "lost.x", "A", "SERVFAIL" },
    { "alias into a forwarded zone", "away.x", "A", "leads to a.vpn.dev.x." },
    { "alias to a forwarded name", "out.x", "MX", "leads to elsewhere.x." },
    { "that alias itself", "out.x", "CNAME", "NOERROR Elsewhere.x." },
    { "loop", "loop.x", "A", "SERVFAIL" },
    { "own record, not the wildcard", "own.dev.x", "A", "NOERROR" },
    { "any", "own.dev.x", "ANY", "NOERROR db.x." },
    { "a wildcard's parent", "dev.x", "A", "forwarded" },
    { "unknown in a zone", "c.lan", "A", "NXDOMAIN" },
    { "above a record", "b.lan", "A", "NOERROR" },
    { "a zone with nothing", "empty", "A", "NXDOMAIN" },
};

START_TEST(each_question_has_its_answer)
{
    ND_AUTO(nd_records_deinit) struct nd_records records = { 0 };
    add_hosts(&records, site_hosts, strlen(site_hosts));
    for (size_t i = 0; i < ND_LEN(site); i++)
        add(&records, site[i]);
    ck_assert_int_eq(nd_records_finish(&records), 0);

    struct outcome got = ask(&records, questions[_i].name, questions[_i].type);
    ck_assert_msg(strcmp(got.s, questions[_i].want) == 0, "%s: %s", questions[_i].label, got.s);
}
END_TEST

/* In each file, db.lan is 10.0.0.1. */
static const struct {
    const char *label, *text;
    size_t count; /* of records */
    unsigned bad_line;
} files[] = {
    { "no final newline", "10.0.0.1 db.lan", 2, 0 },
    { "spaces, case, final dot", "\n \t10.0.0.1\t\tDB.Lan. \n\n", 2, 0 },
    { "comments", "# 10.0.0.2 a\n10.0.0.1 db.lan#b c\n", 2, 0 },
    { "Windows", "\357\273\27710.0.0.1 db.lan\r\n\r\nbad\r\n", 2, 3 },
    { "CR alone", "10.0.0.2 a\r10.0.0.1 db.lan\r", 4, 0 },
    { "underscore", "10.0.0.1 db.lan a_b", 3, 0 },
    { "name first", "db.lan 10.0.0.2\n10.0.0.1 db.lan", 2, 1 },
    { "scope, prefix, port", "10.0.0.1 db.lan\nfe80::1%lo a\n10.0.0.0/8 b\n10.0.0.2:80 c", 2, 2 },
    { "comma", "10.0.0.1 a, db.lan", 2, 1 },
    { "no-break space", "10.0.0.1 db.lan a\302\240b", 2, 1 },
    { "wildcard, empty label", "10.0.0.1 *.lan a..b . db.lan", 2, 1 },
    { "too long", "10.0.0.1 " X63 "x " X63 "." X63 "." X63 "." X63 " db.lan", 2, 1 },
};

START_TEST(hosts_is_read_as_people_write_it)
{
    ND_AUTO(nd_records_deinit) struct nd_records records = { 0 };
    unsigned bad_line = add_hosts(&records, files[_i].text, strlen(files[_i].text));
    ck_assert_int_eq(nd_records_finish(&records), 0);

    struct outcome got = ask(&records, "db.lan", "A");
    ck_assert_msg(strcmp(got.s, "NOERROR 10.0.0.1") == 0 && records.count == files[_i].count &&
                      bad_line == files[_i].bad_line,
                  "%s: %s, %zu records, line %u", files[_i].label, got.s, records.count, bad_line);
}
END_TEST

START_TEST(a_damaged_line_harms_no_other)
{
    static const char bytes[] = " \t\r\n#.:%*\\01a\377";
    unsigned seed = 1;

    for (int round = 0; round < 2000; round++) {
        char text[] = "2001:db8::2 a.lan b.lan\n10.0.0.1 db.lan";
        for (int n = 0; n < 3; n++)
            text[rand_r(&seed) % strlen("2001:db8::2 a.lan b.lan")] =
                bytes[rand_r(&seed) % sizeof(bytes)];

        ND_AUTO(nd_records_deinit) struct nd_records records = { 0 };
        add_hosts(&records, text, sizeof(text) - 1);
        UNIT_REQUIRE(nd_records_finish(&records) == 0);
        UNIT_REQUIRE(strcmp(ask(&records, "db.lan", "A").s, "NOERROR 10.0.0.1") == 0);
    }
}
END_TEST

/* The model keeps names as text, each label with its dot, and looks through all of them. */

enum kind {
    OWN,
    WILDCARD,
    ZONE,
    FORWARDED,
    KINDS
};

struct model {
    struct {
        char name[16];
        enum kind kind;
    } rows[8];
};

static const char *parent_of(const char *name)
{
    return strchr(name, '.') + 1;
}

static bool is_within(const char *name, const char *zone)
{
    return strcmp(name, zone) == 0 || (*name && is_within(parent_of(name), zone));
}

static bool has(const struct model *model, const char *name, enum kind kind)
{
    for (size_t i = 0; i < ND_LEN(model->rows); i++)
        if (model->rows[i].kind == kind && strcmp(model->rows[i].name, name) == 0)
            return true;
    return false;
}

static struct outcome pointing_at(const char *prefix, const char *name)
{
    struct outcome want;
    snprintf(want.s, sizeof(want.s), "NOERROR %s%s", prefix, name);
    return want;
}

static struct outcome predict(const struct model *model, const char *name)
{
    if (has(model, name, OWN))
        return pointing_at("", name);

    const char *at = name;
    for (; *at; at = parent_of(at)) {
        if (at != name && has(model, at, WILDCARD))
            return pointing_at("*.", at);
        if (has(model, at, ZONE) || has(model, at, FORWARDED))
            break;
    }
    if (!has(model, at, ZONE))
        return (struct outcome){ "forwarded" };

    for (size_t i = 0; i < ND_LEN(model->rows); i++)
        if (model->rows[i].kind < ZONE && is_within(model->rows[i].name, name))
            return (struct outcome){ "NOERROR" };
    return (struct outcome){ "NXDOMAIN" };
}

static void draw_name(unsigned *seed, char *out)
{
    static const char *const labels[] = { "a.", "b.", "ab." };
    for (int n = 1 + rand_r(seed) % 3; n > 0; n--)
        out = stpcpy(out, labels[rand_r(seed) % ND_LEN(labels)]);
}

START_TEST(the_table_agrees_with_a_plain_model)
{
    unsigned seed = 1;
    for (int round = 0; round < 300; round++) {
        ND_AUTO(nd_records_deinit) struct nd_records records = { 0 };
        struct model model;
        for (size_t i = 0; i < ND_LEN(model.rows); i++) {
            char text[64], *name = model.rows[i].name;
            draw_name(&seed, name);
            enum kind kind = model.rows[i].kind = rand_r(&seed) % KINDS;
            const char *star = kind == WILDCARD ? "*." : "";
            snprintf(text, sizeof(text), "%s%.15s PTR %s%.15s", star, name, star, name);
            if (kind >= ZONE)
                snprintf(text, sizeof(text), "%s%.15s", kind == FORWARDED ? ">" : "", name);
            add(&records, text);
        }
        UNIT_REQUIRE(nd_records_finish(&records) == 0);

        for (int n = 0; n < 30; n++) {
            char name[16];
            draw_name(&seed, name);
            struct outcome got = ask(&records, name, "PTR"), want = predict(&model, name);
            if (strcmp(got.s, want.s) != 0)
                ck_abort_msg("round %d, %s: got %s, want %s", round, name, got.s, want.s);
        }
    }
}
END_TEST

#define IP6_ZEROS ".0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.0.ip6.arpa"

static const struct {
    const char *name, *type, *zone, *want;
} special_names[] = {
    { "a.localhost", "A", ".", "NOERROR 127.0.0.1" },
    { "localhost", "AAAA", "localhost", "NOERROR ::1" },
    { "a.invalid", "A", "invalid", "NXDOMAIN" },
    { "a.onion", "A", ".", "NXDOMAIN" },
    { "a.onion", "A", "onion", "forwarded" },
    { "a.b.onion", "A", "b.onion", "forwarded" },
    { "a\\005onion", "A", ".", "forwarded" },
    { "_dns.resolver.arpa", "SVCB", "arpa", "NOERROR" },
    { "_dns.resolver.arpa", "SVCB", "resolver.arpa", "forwarded" },
    { "1.0.0.127.in-addr.arpa", "PTR", "in-addr.arpa", "NOERROR localhost." },
    { "1.0.0.127.in-addr.arpa", "PTR", "127.in-addr.arpa", "forwarded" },
    { "1.0.0.127.in-addr.arpa", "TXT", ".", "NOERROR" },
    { "0.127.in-addr.arpa", "PTR", ".", "NOERROR" },
    { "2.0.0.127.in-addr.arpa", "PTR", ".", "NXDOMAIN" },
    { "0.0.0.0.in-addr.arpa", "PTR", ".", "NXDOMAIN" },
    { "255.255.255.255.in-addr.arpa", "PTR", ".", "NOERROR" },
    { "1" IP6_ZEROS, "PTR", "ip6.arpa", "NOERROR localhost." },
    { "0" IP6_ZEROS, "PTR", ".", "NOERROR" },
    { "2" IP6_ZEROS, "PTR", ".", "forwarded" },
    { "0.0.0.10.in-addr.arpa", "PTR", ".", "forwarded" },
    { "1.0.168.192.in-addr.arpa", "PTR", ".", "forwarded" },
};

START_TEST(special_names_are_answered_unless_their_zone_is_forwarded)
{
    struct outcome got =
        ask_as(false, special_names[_i].zone, NULL, special_names[_i].name, special_names[_i].type);
    ck_assert_str_eq(got.s, special_names[_i].want);
}
END_TEST

static const char loopback_hosts[] = "127.0.0.1 localhost\n"
                                     "127.0.1.1 host.x both.x six.x host.lan\n"
                                     "::1 host.x\n"
                                     "::ffff:127.0.0.1 mapped.x\n"
                                     "192.0.2.2 both.x registry.localhost a.invalid\n"
                                     "fd00::2 six.x\n"
                                     "0.0.0.0 ads.x\n";

static const char *const loopback_site[] = {
    "meant.x. A 127.0.0.2",
    "alias.x. CNAME host.x.",
    "*.k3d.localhost. A 192.0.2.3",
    "*.arpa. A 192.0.2.4",
    "lan",
    "localhost",
};

static const struct {
    const char *name, *type, *on_host, *remote;
} views[] = {
    { "host.x", "A", "NOERROR 127.0.1.1", "forwarded" },
    { "host.x", "AAAA", "NOERROR ::1", "forwarded" },
    { "host.x", "HTTPS", "NOERROR", "forwarded" },
    { "mapped.x", "AAAA", "NOERROR ::ffff:127.0.0.1", "forwarded" },
    { "both.x", "ANY", "NOERROR 127.0.1.1 192.0.2.2", "NOERROR 192.0.2.2" },
    { "six.x", "A", "NOERROR 127.0.1.1", "NOERROR" },
    { "host.lan", "A", "NOERROR 127.0.1.1", "NOERROR" },
    { "alias.x", "A", "NOERROR host.x. 127.0.1.1", "NOERROR host.x." },
    { "1.1.0.127.in-addr.arpa", "PTR", "NOERROR host.x.", "NXDOMAIN" },
    { "1" IP6_ZEROS, "PTR", "NOERROR host.x.", "NOERROR localhost." },
    { "meant.x", "A", "NOERROR 127.0.0.2", "NOERROR 127.0.0.2" },
    { "ads.x", "A", "NOERROR 0.0.0.0", "NOERROR 0.0.0.0" },
    { "localhost", "A", "NOERROR 127.0.0.1", "NOERROR 127.0.0.1" },
    { "registry.localhost", "A", "NOERROR 192.0.2.2", "NOERROR 192.0.2.2" },
    { "registry.localhost", "AAAA", "NOERROR", "NOERROR" },
    { "registry.localhost", "MX", "NOERROR", "NOERROR" },
    { "a.k3d.localhost", "A", "NOERROR 192.0.2.3", "NOERROR 192.0.2.3" },
    { "other.localhost", "A", "NOERROR 127.0.0.1", "NOERROR 127.0.0.1" },
    { "a.invalid", "A", "NOERROR 192.0.2.2", "NOERROR 192.0.2.2" },
    { "a.resolver.arpa", "A", "NOERROR", "NOERROR" },
};

START_TEST(records_outrank_special_names_and_loopback_stays_on_the_host)
{
    ND_AUTO(nd_records_deinit) struct nd_records records = { 0 };
    add_hosts(&records, loopback_hosts, strlen(loopback_hosts));
    for (size_t i = 0; i < ND_LEN(loopback_site); i++)
        add(&records, loopback_site[i]);
    UNIT_REQUIRE(nd_records_finish(&records) == 0);

    struct outcome on_host = ask_as(false, ".", &records, views[_i].name, views[_i].type);
    struct outcome remote = ask_as(true, ".", &records, views[_i].name, views[_i].type);
    ck_assert_str_eq(on_host.s, views[_i].on_host);
    ck_assert_str_eq(remote.s, views[_i].remote);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("records");
    TCase *tcase = unit_case(suite, "records");
    UNIT_ADD_ROWS(tcase, each_question_has_its_answer, questions);
    UNIT_ADD_ROWS(tcase, hosts_is_read_as_people_write_it, files);
    tcase_add_test(tcase, a_damaged_line_harms_no_other);
    tcase_add_test(tcase, the_table_agrees_with_a_plain_model);
    UNIT_ADD_ROWS(tcase, special_names_are_answered_unless_their_zone_is_forwarded, special_names);
    UNIT_ADD_ROWS(tcase, records_outrank_special_names_and_loopback_stays_on_the_host, views);
    return suite;
}
