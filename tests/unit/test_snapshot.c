/* Tests that a snapshot reads back as written, that damage is found, and that version 1 stays
 * readable. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cache/snapshot.h"
#include "messages.h"
#include "util/clock.h"
#include "util/macro.h"

/* Users have files in this format, so never regenerate this file, even if the format changes. */
#define VERSION_1_FILE ND_SOURCE_DIR "/tests/unit/data/snapshot-v1"

#define ORIGIN 0x48852e1d /* 127.0.0.10:53 */
#define HOUR_MS INT64_C(3600000)
#define WALL_MS INT64_C(1800000000000)
#define BOOT "11111111-1111-1111-1111-111111111111"
#define OTHER_BOOT "22222222-2222-2222-2222-222222222222"
#define SOA "test. 0 IN SOA ns.test. admin.test. 1 60 60 60 30"

/* The entries of VERSION_1_FILE. Times count from when it was made. */
/* clang-format off */
static const struct row {
    const char *name;
    uint16_t type, bits, flags;
    const char *answer, *authority;
    int64_t expires_ms, asked_ms;
    uint16_t ttl_s;
    uint8_t use_pattern, hits;
    bool reused, counting_down;
} rows[] = {
    { "a.test.", 1, 0, 0, "a.test. 0 IN A 192.0.2.1", NULL, 300000, -1000, 600, 1, 15, true, false },
    { "a.test.", 28, 0, 0, NULL, SOA, 29000, 0, 30, 0, 0, false, false },
    { "gone.test.", 1, 0, ND_NXDOMAIN, NULL, SOA, 25000, -5000, 30, 2, 1, true, true },
    { "www.test.", 1, 0, 0, "www.test. 0 IN CNAME b.test.\nb.test. 0 IN A 192.0.2.2\n"
      "b.test. 0 IN A 192.0.2.3", NULL, HOUR_MS, 0, 3600, 0, 0, false, true },
    { "stale.test.", 28, 0, 0, "stale.test. 0 IN AAAA 2001:db8::1", NULL,
      -HOUR_MS, -2 * HOUR_MS, 1, 0, 3, true, false },
    { "signed.test.", 16, ND_KEY_DO, ND_FLAG_AD, "signed.test. 0 IN TXT \"hello\"\n"
      "signed.test. 0 IN RRSIG TXT 13 2 60 20300101000000 20200101000000 1 test. AAAA", NULL,
      60000, 0, 60, 0, 0, false, false },
    { "unchecked.test.", 15, ND_KEY_CD, 0, "unchecked.test. 0 IN MX 10 mail.test.", NULL,
      60000, 0, 60, 0, 0, false, false },
};
/* clang-format on */

static struct nd_moment moment(int64_t boot_ms, int64_t wall_ms, const char *boot_id)
{
    struct nd_moment made = { ND_CLOCK_START_MS + boot_ms, boot_ms, wall_ms, "" };
    memcpy(made.boot_id, boot_id, ND_MIN(strlen(boot_id), sizeof(made.boot_id)));
    return made;
}

static struct nd_moment when_made(void)
{
    return moment(5 * HOUR_MS, WALL_MS, BOOT);
}

/* The answer is borrowed until the next call. */
static struct nd_saved_entry entry_of(const struct row *row, int64_t made_ms)
{
    static struct message message;
    ldns_pkt *packet = packet_new(row->name, row->type, 0);
    packet_add(packet, LDNS_SECTION_ANSWER, row->answer);
    packet_add(packet, LDNS_SECTION_AUTHORITY, row->authority);
    packet_write(packet, true, &message);
    ldns_pkt_free(packet);
    nd_put16(message.bytes + ND_AT_FLAGS, ND_FLAG_QR | row->flags);

    static union nd_answer_buffer parsed;
    struct nd_key key;
    struct nd_answer_facts facts;
    UNIT_REQUIRE(nd_key_read(&key, message.bytes, message.len, row->bits) == 0);
    UNIT_REQUIRE(nd_answer_parse(&key, message.bytes, message.len, &parsed, &facts) == 0);
    return (struct nd_saved_entry){
        .answer = &parsed.answer,
        .expires_ms = made_ms + row->expires_ms,
        .asked_ms = made_ms + row->asked_ms,
        .first_server_hash = ORIGIN,
        .ttl_s = row->ttl_s,
        .use_pattern = row->use_pattern,
        .hits = row->hits,
        .reused = row->reused,
        .counting_down = row->counting_down,
    };
}

static struct nd_snapshot_writer writer;
static struct nd_snapshot_reader reader;
static struct message file;

static void take_piece(bool is_last)
{
    size_t len = nd_snapshot_take(&writer, is_last);
    memcpy(file.bytes + file.len, writer.piece, len);
    file.len += len;
}

static void write_rows(void)
{
    struct nd_moment now = when_made();
    file.len = 0;
    nd_snapshot_begin(&writer, &now);
    for (size_t i = 0; i < ND_LEN(rows); i++) {
        struct nd_saved_entry entry = entry_of(&rows[i], now.now_ms);
        UNIT_REQUIRE(nd_snapshot_add(&writer, &entry));
        if (i % 3 == 2)
            take_piece(false);
    }
    take_piece(true);
}

struct expectation {
    int64_t made_ms; /* on the reader's clock */
    size_t seen;
};

static void expect_row(void *ctx, const struct nd_saved_entry *got)
{
    struct expectation *expected = ctx;
    ck_assert_uint_lt(expected->seen, ND_LEN(rows));
    struct nd_saved_entry want = entry_of(&rows[expected->seen++], expected->made_ms);

    ck_assert_uint_eq(got->answer->len, want.answer->len);
    ck_assert_mem_eq(got->answer, want.answer, nd_answer_size(want.answer));
    ck_assert_uint_eq(got->expires_ms, want.expires_ms);
    ck_assert_uint_eq(got->asked_ms, want.asked_ms);
    ck_assert_uint_eq(got->first_server_hash, want.first_server_hash);
    ck_assert_uint_eq(got->ttl_s, want.ttl_s);
    ck_assert_uint_eq(got->use_pattern, want.use_pattern);
    ck_assert_uint_eq(got->hits, want.hits);
    ck_assert_uint_eq(got->reused, want.reused);
    ck_assert_uint_eq(got->counting_down, want.counting_down);
    ck_assert(!got->provenance.fetched_ms && got->provenance.server.sa.sa_family == AF_UNSPEC);
}

static void expect_rows(struct nd_moment now, int64_t age_ms)
{
    struct expectation expected = { .made_ms = (int64_t)now.now_ms - age_ms };
    reader = (struct nd_snapshot_reader){ .now = now, .restore = expect_row, .ctx = &expected };
    ck_assert_int_eq(nd_snapshot_read(&reader, file.bytes, file.len), 0);
    ck_assert(reader.ended);
    ck_assert_uint_eq(expected.seen, ND_LEN(rows));
}

static void ignore(ND_UNUSED void *ctx, ND_UNUSED const struct nd_saved_entry *entry)
{
}

/* Returns the result of reading only the file's first `len` bytes. */
static int verdict(size_t len)
{
    ND_AUTO(nd_freep) uint8_t *bytes = exact_copy(file.bytes, len);
    reader = (struct nd_snapshot_reader){ .now = when_made(), .restore = ignore };
    int ret = nd_snapshot_read(&reader, bytes, len);
    return ret == 0 && !reader.ended ? -ENODATA : ret;
}

START_TEST(version_1_opens_whole)
{
    ND_AUTO(nd_fclosep) FILE *in = fopen(VERSION_1_FILE, "re");
    ck_assert_ptr_nonnull(in);
    file.len = fread(file.bytes, 1, sizeof(file.bytes), in);
    expect_rows(when_made(), 0);
}
END_TEST

/* clang-format off */
static const struct {
    int64_t boot_ms, wall_ms;
    const char *boot_id;
    int64_t age_ms;
} later[] = {
    /* The same boot: the wall clock does not matter. */
    { 5 * HOUR_MS, WALL_MS, BOOT, 0 },
    { 5 * HOUR_MS + 7, WALL_MS + HOUR_MS, BOOT, 7 },
    { 5 * HOUR_MS + 7, WALL_MS - HOUR_MS, BOOT, 7 },

    /* After another boot or an unknown one, the wall clock counts, but at least the uptime has
     * passed. */
    { 1000, WALL_MS + 9000, OTHER_BOOT, 9000 },
    { 6 * HOUR_MS, WALL_MS + 9 * HOUR_MS, OTHER_BOOT, 9 * HOUR_MS },
    { 6 * HOUR_MS, WALL_MS + 9 * HOUR_MS, "", 9 * HOUR_MS },
    { 20000, WALL_MS + 9000, OTHER_BOOT, 20000 },

    /* A wall clock that went back expires everything, and one far ahead overflows nothing. */
    { 1000, 0, OTHER_BOOT, 1000 + 2 * HOUR_MS },
    { 1000, INT64_MAX, OTHER_BOOT, 30 * (24 * HOUR_MS) },
};
/* clang-format on */

START_TEST(entries_read_back_aged_by_the_time_between)
{
    write_rows();
    expect_rows(moment(later[_i].boot_ms, later[_i].wall_ms, later[_i].boot_id), later[_i].age_ms);
}
END_TEST

static void keep_provenance(void *kept, const struct nd_saved_entry *entry)
{
    *(struct nd_provenance *)kept = entry->provenance;
}

/* Returns the provenance of the file's last entry. */
static struct nd_provenance read_provenance(struct nd_moment now)
{
    struct nd_provenance kept = { .fetched_ms = 1 };
    reader = (struct nd_snapshot_reader){ .now = now, .restore = keep_provenance, .ctx = &kept };
    ck_assert_int_eq(nd_snapshot_read(&reader, file.bytes, file.len), 0);
    return kept;
}

static const char *const servers[] = { "192.0.2.53:53", "[2001:db8::53]:853" };

START_TEST(provenance_reads_back_unless_its_time_would_be_a_guess)
{
    struct nd_moment now = when_made();
    struct nd_saved_entry entry = entry_of(&rows[0], now.now_ms);
    entry.provenance = (struct nd_provenance){ .fetched_ms = now.now_ms - 7000, .joined = _i };
    ck_assert_int_eq(nd_addr_parse(servers[_i], 0, &entry.provenance.server), 0);
    file.len = 0;
    nd_snapshot_begin(&writer, &now);
    ck_assert(nd_snapshot_add(&writer, &entry));
    take_piece(true);

    now = moment(1000, WALL_MS + 9000, OTHER_BOOT);
    struct nd_provenance got = read_provenance(now);
    ck_assert_uint_eq(now.now_ms - got.fetched_ms, 16000);
    ck_assert(nd_addr_equal(&got.server, &entry.provenance.server) && got.joined == _i);

    got = read_provenance(moment(1000, WALL_MS - HOUR_MS, OTHER_BOOT));
    ck_assert(got.fetched_ms == 0 && nd_addr_equal(&got.server, &entry.provenance.server));
}
END_TEST

START_TEST(every_truncation_is_found)
{
    write_rows();
    ck_assert_int_eq(verdict(file.len), 0);
    for (size_t len = 0; len < file.len; len++)
        ck_assert_msg(verdict(len) == -ENODATA, "cut at %zu", len);
    ck_assert_int_lt(verdict(file.len + 1), 0);
}
END_TEST

START_TEST(every_flipped_bit_and_byte_is_found)
{
    static const uint8_t masks[] = { 1, 2, 4, 8, 16, 32, 64, 128, 255 };
    write_rows();
    for (size_t at = 0; at < file.len; at++) {
        for (size_t i = 0; i < ND_LEN(masks); i++) {
            file.bytes[at] ^= masks[i];
            int ret = verdict(file.len);
            bool in_version = at >= 8 && at < 12;
            UNIT_REQUIRE(ret < 0 && in_version == (ret == -EPROTONOSUPPORT));
            file.bytes[at] ^= masks[i];
        }
    }
}
END_TEST

START_TEST(a_lost_block_is_found)
{
    write_rows();
    uint8_t *first = file.bytes + 12, *second = first + 12 + nd_get32(first);
    size_t len = 12 + nd_get32(second);
    memmove(second, second + len, file.bytes + file.len - (second + len));
    ck_assert_int_eq(verdict(file.len - len), -EBADMSG);
}
END_TEST

START_TEST(a_bad_entry_is_found_under_a_good_checksum)
{
    struct nd_moment now = when_made();
    struct nd_saved_entry entry = entry_of(&rows[0], now.now_ms);
    if (_i == 0)
        entry.ttl_s = 0;
    else if (_i == 1)
        entry.ttl_s = UINT16_MAX;
    else
        ((struct nd_answer *)entry.answer)->len--;

    file.len = 0;
    nd_snapshot_begin(&writer, &now);
    nd_snapshot_add(&writer, &entry);
    take_piece(true);
    ck_assert_int_eq(verdict(file.len), -EBADMSG);
}
END_TEST

START_TEST(a_full_piece_refuses_entries_and_still_ends)
{
    struct nd_moment now = when_made();
    struct nd_saved_entry entry = entry_of(&rows[_i], now.now_ms);
    nd_snapshot_begin(&writer, &now);
    while (nd_snapshot_add(&writer, &entry))
        UNIT_REQUIRE(writer.len <= sizeof(writer.piece));

    size_t len = nd_snapshot_take(&writer, true);
    ck_assert_uint_le(len, ND_SNAPSHOT_PIECE_MAX);
    reader = (struct nd_snapshot_reader){ .now = now, .restore = ignore };
    ck_assert_int_eq(nd_snapshot_read(&reader, writer.piece, len), 0);
    ck_assert(reader.ended);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("snapshot");
    TCase *tcase = unit_case(suite, "snapshot");
    tcase_add_test(tcase, version_1_opens_whole);
    UNIT_ADD_ROWS(tcase, entries_read_back_aged_by_the_time_between, later);
    UNIT_ADD_ROWS(tcase, provenance_reads_back_unless_its_time_would_be_a_guess, servers);
    tcase_add_test(tcase, every_truncation_is_found);
    tcase_add_test(tcase, every_flipped_bit_and_byte_is_found);
    tcase_add_test(tcase, a_lost_block_is_found);
    tcase_add_loop_test(tcase, a_bad_entry_is_found_under_a_good_checksum, 0, 3);
    UNIT_ADD_ROWS(tcase, a_full_piece_refuses_entries_and_still_ends, rows);
    return suite;
}
