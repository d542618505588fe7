/* Tests the history of replies: how it merges them into rows, and how it keeps to its budget. */
#include <stdio.h>
#include <string.h>

#include "history/reader.h"
#include "history/transfer.h"
#include "messages.h"
#include "util/macro.h"
#include "util/random.h"
#include "wire/name.h"

#define START_MS UINT64_C(40000000000)
#define MINUTE_MS UINT64_C(60000)
#define MIB ((size_t)1 << 20)

static struct nd_history *history;

static struct nd_history *history_of(size_t max_bytes)
{
    struct nd_history *made = nd_history_new(&(struct nd_secret){ 1, 2 });
    ck_assert_int_eq(nd_history_resize(made, max_bytes, START_MS), 0);
    return made;
}

static void set_up(void)
{
    history = history_of(8 * MIB);
}

static void tear_down(void)
{
    nd_history_free(history);
}

static union nd_addr client_number(unsigned number)
{
    return nd_addr_from_bytes(AF_INET, (uint8_t[]){ 10, number >> 16, number >> 8, number });
}

/* The answer is borrowed until the next call. */
static const struct nd_answer *answer_of(const char *name, const char *records)
{
    static union nd_answer_buffer buffer;
    static struct message message;
    ldns_pkt *packet = packet_new(name, ND_TYPE_A, ND_FLAG_QR | ND_FLAG_RA);
    packet_add(packet, LDNS_SECTION_ANSWER, records);
    packet_write(packet, true, &message);
    ldns_pkt_free(packet);

    struct nd_key key;
    struct nd_answer_facts facts;
    ck_assert_int_eq(nd_key_read(&key, message.bytes, message.len, 0), 0);
    ck_assert_int_eq(nd_answer_parse(&key, message.bytes, message.len, &buffer, &facts), 0);
    return &buffer.answer;
}

/* Adds an event to the history, with defaults for the fields that it leaves out. */
static void add(unsigned client, uint64_t at_ms, struct nd_event event)
{
    union nd_addr addr = client_number(client);
    event.client = &addr;
    event.question = event.answer ? event.answer->body : event.question;
    event.count = event.count ?: 1;
    event.first_ms = event.last_ms = START_MS + at_ms;
    nd_history_add(history, &event);
}

static void deny(unsigned client, const char *pod, uint64_t at_ms, const char *name, uint16_t type)
{
    struct nd_name wire;
    struct nd_key key;
    UNIT_REQUIRE(nd_name_parse(name, &wire) == 0);
    nd_key_init(&key, wire.wire, type, ND_CLASS_IN);
    add(client, at_ms,
        (struct nd_event){ .pod = pod, .question = key.question, .rcode = ND_NXDOMAIN });
}

static void deny_number(unsigned client, uint64_t at_ms, unsigned number)
{
    uint8_t question[] = "\0100000000n\4test\0\0\1\0\1";
    for (size_t i = 7; i > 0; i--, number /= 10)
        question[i] = '0' + number % 10;
    add(client, at_ms, (struct nd_event){ .question = question, .rcode = ND_NXDOMAIN });
}

struct sums {
    size_t rows;
    uint64_t replies, by_source[ND_SOURCES], lost, lost_until_ms;
    uint64_t digest; /* of all that the rows hold, in any order */
    const union nd_addr *only;
};

static void sum_gap(void *ctx, const struct nd_history_gap *gap)
{
    struct sums *sums = ctx;
    if (sums->only && !(gap->client && nd_addr_same_host(gap->client, sums->only)))
        return;
    sums->lost += gap->replies;
    sums->lost_until_ms = ND_MAX(sums->lost_until_ms, gap->until_ms);
}

static uint64_t digest_of(const struct nd_history_row *row)
{
    const struct nd_event *event = &row->event;
    struct nd_secret secret = { event->first_ms ^ event->last_ms << 20,
                                event->rcode + 32 * event->outcome + 1024 * row->is_cut +
                                    ((uint64_t)event->total_us << 16) };
    secret.k0 = nd_hash(&secret, row->counts, sizeof(row->counts));
    secret.k0 = nd_hash(&secret, &event->client->in.sin_addr, sizeof(struct in_addr));
    secret.k0 = event->pod ? nd_hash(&secret, event->pod, strlen(event->pod)) : secret.k0;
    return event->answer ? nd_hash(&secret, event->answer->body, event->answer->len) : secret.k0;
}

/* Also checks that the rows come in order. */
static struct sums sum_up(struct nd_history *from, const union nd_addr *only)
{
    struct sums sums = { .only = only };
    struct nd_history_reader *reader = nd_history_reader_new(from);
    uint64_t previous_ms = 0;
    for (const struct nd_history_row *row; (row = nd_history_read(reader));) {
        UNIT_REQUIRE(row->event.first_ms >= previous_ms);
        UNIT_REQUIRE(row->event.last_ms - row->event.first_ms <= ND_HISTORY_FOLD_MS);
        previous_ms = row->event.first_ms;
        if (only && !nd_addr_same_host(row->event.client, only))
            continue;
        sums.rows++;
        sums.replies += row->event.count;
        sums.digest += digest_of(row);
        for (size_t source = 0; source < ND_SOURCES; source++)
            sums.by_source[source] += row->counts[source];
    }
    nd_history_reader_free(reader);
    nd_history_each_gap(from, sum_gap, &sums);
    return sums;
}

static struct sums sum_of(unsigned client)
{
    union nd_addr addr = client_number(client);
    return sum_up(history, &addr);
}

#define TWO_ADDRESSES "a.test. A 192.0.2.1\na.test. A 192.0.2.2"

START_TEST(repeats_are_folded_with_their_sources_and_times)
{
    const struct nd_answer *answer = answer_of("a.test.", TWO_ADDRESSES);
    add(1, 500,
        (struct nd_event){ .answer = answer, .outcome = ND_OUTCOME_FETCHED, .total_us = 900 });
    add(1, 700, (struct nd_event){ .answer = answer, .total_us = 20 });
    answer = answer_of("a.test.", "a.test. A 192.0.2.2\na.test. A 192.0.2.1");
    add(1, 400, (struct nd_event){ .answer = answer, .by_kernel = true, .count = 40 });

    struct nd_history_reader *reader = nd_history_reader_new(history);
    const struct nd_history_row *row = nd_history_read(reader);
    ck_assert_mem_eq(row->counts, ((uint32_t[]){ 40, 1, 1 }), sizeof(row->counts));
    ck_assert_uint_eq(row->event.first_ms, START_MS + 400);
    ck_assert_uint_eq(row->event.last_ms, START_MS + 700);
    ck_assert_uint_eq(row->event.total_us, 900);
    ck_assert_uint_eq(row->event.answer->counts[ND_SECTION_ANSWER], 2);
    ck_assert_ptr_null(nd_history_read(reader));
    nd_history_reader_free(reader);
}
END_TEST

static const struct {
    const char *label, *name, *records;
    unsigned client;
    uint64_t at_ms;
    struct nd_event event;
} differences[] = {
    { "client", "a.test.", TWO_ADDRESSES, .client = 1 },
    { "pod", "a.test.", TWO_ADDRESSES, .event.pod = "prod/web" },
    { "name", "b.test.", "b.test. A 192.0.2.1\nb.test. A 192.0.2.2", .client = 0 },
    { "address", "a.test.", "a.test. A 192.0.2.1\na.test. A 192.0.2.3", .client = 0 },
    { "outcome", "a.test.", TWO_ADDRESSES, .event.outcome = ND_OUTCOME_STALE },
    { "rcode", "a.test.", TWO_ADDRESSES, .event.rcode = ND_NXDOMAIN },
    { "time", "a.test.", TWO_ADDRESSES, .at_ms = ND_HISTORY_FOLD_MS + 1 },
};

START_TEST(replies_that_differ_are_kept_apart)
{
    add(0, 0, (struct nd_event){ .answer = answer_of("a.test.", TWO_ADDRESSES) });
    struct nd_event event = differences[_i].event;
    event.answer = answer_of(differences[_i].name, differences[_i].records);
    add(differences[_i].client, differences[_i].at_ms, event);
    add(differences[_i].client, differences[_i].at_ms, event);

    struct sums sums = sum_up(history, NULL);
    ck_assert_msg(sums.rows == 2 && sums.replies == 3, "%s: %zu rows", differences[_i].label,
                  sums.rows);
}
END_TEST

static const struct nd_answer *long_answer(unsigned last)
{
    char records[200 * 32], *at = records;
    for (unsigned i = 0; i < 200; i++)
        at += sprintf(at, "a.test. A 10.0.%u.%u\n", i, i == 199 ? last : 0);
    at[-1] = '\0';
    return answer_of("a.test.", records);
}

START_TEST(a_long_answer_is_cut_but_still_told_from_another)
{
    add(1, 0, (struct nd_event){ .answer = long_answer(1) });
    add(1, 1, (struct nd_event){ .answer = long_answer(2) });

    struct nd_history_reader *reader = nd_history_reader_new(history);
    for (int i = 0; i < 2; i++) {
        const struct nd_history_row *row = nd_history_read(reader);
        ck_assert(row->is_cut);
        ck_assert_uint_eq(row->event.answer->counts[ND_SECTION_ANSWER], 93);
    }
    nd_history_reader_free(reader);
}
END_TEST

/* A node at Kubernetes' limit of 110 pods. Each pod uses 20 outside hosts, and so asks 160
 * questions, every 30 s. */
static void run_busy_node(uint64_t from_ms, uint64_t until_ms)
{
    static const char *const suffixes[] = { "production.svc.cluster.local", "svc.cluster.local",
                                            "cluster.local", "" };
    for (uint64_t at_ms = from_ms; at_ms < until_ms; at_ms += 30000) {
        for (unsigned pod = 0; pod < 110; pod++) {
            char pod_name[64], name[128];
            sprintf(pod_name, "production/checkout-7d4b9c8f6d-%05u", pod);
            for (unsigned step = 0; step < 20 * 8; step++) {
                sprintf(name, "service-%02u.vendor.example.%s", step / 8, suffixes[step / 2 % 4]);
                deny(pod, pod_name, at_ms + pod, name, step % 2 ? ND_TYPE_A : ND_TYPE_AAAA);
            }
        }
    }
}

START_TEST(six_mib_hold_a_quarter_hour_of_a_busy_node)
{
    ck_assert_int_eq(nd_history_resize(history, 6 * MIB, START_MS), 0);
    for (uint64_t minute = 0; minute < 45; minute++) {
        run_busy_node(minute * MINUTE_MS, (minute + 1) * MINUTE_MS);
        struct sums gaps = { 0 };
        nd_history_each_gap(history, sum_gap, &gaps);
        ck_assert_uint_lt(gaps.lost_until_ms + 15 * MINUTE_MS, START_MS + (minute + 1) * MINUTE_MS);
    }
    ck_assert_uint_gt(sum_up(history, NULL).lost, 0);
}
END_TEST

START_TEST(a_flood_stays_in_the_budget_and_spares_other_clients)
{
    tear_down();
    size_t before = unit_measure_heap().used_bytes;
    set_up();
    run_busy_node(0, MINUTE_MS);
    struct sums quiet = sum_of(7);

    /* The other clients keep asking meanwhile. */
    for (unsigned n = 0; n < 1000000; n++) {
        deny_number(999, MINUTE_MS + n / 10, n);
        if (n % 1000 == 0)
            deny_number(500, MINUTE_MS + n / 10, 1);
    }
    ck_assert_uint_le(unit_measure_heap().used_bytes - before, 8 * MIB);

    struct sums flood = sum_of(999);
    ck_assert_uint_gt(flood.rows, 50000);
    ck_assert_uint_eq(flood.replies + flood.lost, 1000000);
    ck_assert_uint_eq(sum_up(history, NULL).lost, flood.lost);
    ck_assert_uint_eq(sum_of(7).digest, quiet.digest);
    ck_assert_uint_eq(sum_of(500).rows, 1);
}
END_TEST

START_TEST(a_flood_of_sources_stays_in_the_budget)
{
    tear_down();
    size_t before = unit_measure_heap().used_bytes;
    history = history_of(MIB);
    for (unsigned n = 0; n < 50000; n++)
        deny_number(n, n, 1);

    ck_assert_uint_le(unit_measure_heap().used_bytes - before, MIB);
    struct sums sums = sum_up(history, NULL);
    ck_assert_uint_eq(sums.replies + sums.lost, 50000);
}
END_TEST

START_TEST(old_rows_of_clients_that_have_gone_make_room_for_a_new_one)
{
    ck_assert_int_eq(nd_history_resize(history, MIB, START_MS), 0);
    for (unsigned n = 0; n < 1000; n++)
        deny_number(n, 0, 1);
    for (unsigned n = 0; n < 3000; n++)
        deny_number(5000, 60 * MINUTE_MS, n);
    ck_assert_uint_eq(sum_of(5000).rows, 3000);
}
END_TEST

/* Returns how many replies it added. */
static uint64_t add_at_random(struct nd_random *random, uint64_t now_ms)
{
    static const char *const pods[] = { NULL, "a/b", "a/c" };
    static const enum nd_outcome outcomes[] = { ND_OUTCOME_HIT, ND_OUTCOME_FETCHED,
                                                ND_OUTCOME_STALE, ND_OUTCOME_PINNED };
    uint64_t bits = nd_random_next(random);
    char name[32], records[64];
    sprintf(name, "n%u.test.", (unsigned)(bits >> 32) % 60);
    sprintf(records, "%s CNAME t%u.test.", name, (unsigned)(bits >> 8) % 2);

    struct nd_event event = { .pod = pods[bits % 3],
                              .answer = bits % 13 ? answer_of(name, records) : NULL,
                              .outcome = outcomes[bits >> 4 & 3],
                              .total_us = bits >> 50 };
    event.by_kernel = event.outcome == ND_OUTCOME_HIT && bits >> 6 & 1;
    event.count = event.by_kernel ? 1 + (bits >> 16) % 100 : 1;
    add((bits >> 24) % 12, now_ms - (event.by_kernel ? bits % 2000 : 0), event);
    return event.count;
}

/* A reader runs all along, while rows are dropped and the budget changes. */
START_TEST(every_reply_is_in_a_row_or_in_a_gap)
{
    struct nd_random random = { .secret = { _i, 7 } };
    struct nd_history_reader *reader = nd_history_reader_new(history);
    uint64_t added = 0;

    for (uint64_t step = 0; step < 8000; step++) {
        uint64_t now_ms = 2000 + step * 700;
        added += add_at_random(&random, now_ms);
        if (!nd_history_read(reader)) {
            nd_history_reader_free(reader);
            reader = nd_history_reader_new(history);
        }
        if (step % 1000 == 0) {
            size_t max_bytes = (64 << 10) + nd_random_next(&random) % (100 << 10);
            ck_assert_int_eq(nd_history_resize(history, max_bytes, START_MS + now_ms), 0);
        }
    }
    nd_history_reader_free(reader);
    struct sums sums = sum_up(history, NULL);
    ck_assert_uint_gt(sums.lost, 0);
    ck_assert_uint_eq(sums.replies + sums.lost, added);
}
END_TEST

static struct nd_transfer transfer;

static void write_gap(ND_UNUSED void *ctx, const struct nd_history_gap *gap)
{
    nd_transfer_add_gap(&transfer, gap);
}

static struct nd_history *handed_over(uint64_t after_ms)
{
    struct nd_history *successor = history_of(8 * MIB);
    struct nd_history_reader *reader = nd_history_reader_new(history);
    transfer = (struct nd_transfer){ .boot_offset_ms = 123456789 };
    nd_transfer_add_start(&transfer, START_MS - 5);

    for (bool is_last = false; !is_last; transfer.len = 0) {
        const struct nd_history_row *row = NULL;
        while (nd_transfer_has_room(&transfer) && !(is_last = !(row = nd_history_read(reader))))
            nd_transfer_add_row(&transfer, row);
        if (is_last)
            nd_history_each_gap(history, write_gap, NULL);
        nd_transfer_read(successor, transfer.piece, transfer.len, transfer.boot_offset_ms, after_ms,
                         2 * START_MS);
    }
    nd_history_reader_free(reader);
    return successor;
}

START_TEST(a_hand_over_changes_no_row_and_no_gap)
{
    struct nd_random random = { .secret = { _i, 9 } };
    ck_assert_int_eq(nd_history_resize(history, 128 << 10, START_MS), 0);
    for (uint64_t step = 0; step < 4000; step++)
        add_at_random(&random, 2000 + step);
    add(1, 7000, (struct nd_event){ .answer = long_answer(1) });

    struct nd_history *successor = handed_over(0);
    struct sums ours = sum_up(history, NULL), theirs = sum_up(successor, NULL);
    ck_assert_uint_gt(ours.lost, 0);
    ck_assert_mem_eq(&ours, &theirs, sizeof(ours));
    ck_assert_uint_eq(nd_history_began_ms(successor), START_MS - 5);
    nd_history_free(successor);

    successor = handed_over(START_MS + 7000);
    ck_assert_uint_eq(sum_up(successor, NULL).rows, 1);
    nd_history_free(successor);
}
END_TEST

START_TEST(a_budget_of_nothing_records_nothing_and_forgets)
{
    deny_number(1, 0, 1);
    ck_assert_int_eq(nd_history_resize(history, 0, START_MS), 0);
    deny_number(1, 0, 2);
    ck_assert_uint_eq(nd_history_began_ms(history), ND_NEVER);

    ck_assert_int_eq(nd_history_resize(history, MIB, START_MS + 9), 0);
    ck_assert_uint_eq(sum_up(history, NULL).rows, 0);
    ck_assert_uint_eq(nd_history_began_ms(history), START_MS + 9);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("history");
    TCase *tcase = unit_case(suite, "history");
    tcase_add_checked_fixture(tcase, set_up, tear_down);
    tcase_add_test(tcase, repeats_are_folded_with_their_sources_and_times);
    UNIT_ADD_ROWS(tcase, replies_that_differ_are_kept_apart, differences);
    tcase_add_test(tcase, a_long_answer_is_cut_but_still_told_from_another);
    tcase_add_test(tcase, six_mib_hold_a_quarter_hour_of_a_busy_node);
    tcase_add_test(tcase, a_flood_stays_in_the_budget_and_spares_other_clients);
    tcase_add_test(tcase, a_flood_of_sources_stays_in_the_budget);
    tcase_add_test(tcase, old_rows_of_clients_that_have_gone_make_room_for_a_new_one);
    tcase_add_loop_test(tcase, every_reply_is_in_a_row_or_in_a_gap, 0, 5);
    tcase_add_loop_test(tcase, a_hand_over_changes_no_row_and_no_gap, 0, 3);
    tcase_add_test(tcase, a_budget_of_nothing_records_nothing_and_forgets);
    return suite;
}
