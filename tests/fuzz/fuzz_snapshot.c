/* Fuzzes the snapshot reader: once with the input as it is, and once with each part of the input
 * framed as a block with valid checksums. */
#include <errno.h>

#include "answers.h"
#include "fixture.h"
#include "fuzz.h"
#include "resolver/zone.h"
#include "seal.h"

/* The clock is late enough that no age in a snapshot reaches back before time 0. */
#define NOW_MS (UINT64_C(100) * 24 * 3600 * 1000)

static const struct nd_moment now = { NOW_MS, 5000, NOW_MS, "this boot" };

static struct nd_snapshot_reader *reader_new(void (*restore)(void *, const struct nd_saved_entry *),
                                             void *ctx)
{
    struct nd_snapshot_reader *reader = allocate(sizeof(*reader));
    reader->now = now;
    reader->restore = restore;
    reader->ctx = ctx;
    return reader;
}

static void check_copy(void *ctx, const struct nd_saved_entry *copy)
{
    const struct nd_saved_entry **awaited = ctx, *entry = ND_MOVE(*awaited);
    REQUIRE(entry && nd_answer_same_data(copy->answer, entry->answer));
    REQUIRE(copy->first_server_hash == entry->first_server_hash && copy->ttl_s == entry->ttl_s);
    REQUIRE(copy->use_pattern == entry->use_pattern && copy->hits == entry->hits);
    REQUIRE(copy->reused == entry->reused && copy->counting_down == entry->counting_down);
    REQUIRE(copy->provenance.server.sa.sa_family == AF_UNSPEC ||
            nd_addr_equal(&copy->provenance.server, &entry->provenance.server));
    REQUIRE(copy->expires_ms == entry->expires_ms || entry->expires_ms < NOW_MS);
    REQUIRE(copy->expires_ms < NOW_MS || entry->expires_ms >= NOW_MS);
}

/* An entry that was read can be saved and read again, but not if a bit is changed in between. */
static void check_round_trip(const struct nd_saved_entry *entry)
{
    static struct nd_snapshot_writer writer;
    nd_snapshot_begin(&writer, &now);
    REQUIRE(nd_snapshot_add(&writer, entry));
    size_t len = nd_snapshot_take(&writer, true);

    const struct nd_saved_entry *awaited = entry;
    ND_AUTO(nd_freep) struct nd_snapshot_reader *reader = reader_new(check_copy, (void *)&awaited);
    REQUIRE(nd_snapshot_read(reader, writer.piece, len) == 0 && reader->ended && !awaited);

    writer.piece[entry->asked_ms % len] ^= 1 << entry->hits % 8;
    ND_AUTO(nd_freep) struct nd_snapshot_reader *checker = reader_new(NULL, NULL);
    REQUIRE(nd_snapshot_read(checker, writer.piece, len) < 0);
}

static void restore(void *ctx, const struct nd_saved_entry *entry)
{
    struct fixture *fixture = ctx;
    check_answer(entry->answer);
    check_round_trip(entry);

    /* The first server is saved as a hash, which a fuzzer could no more guess than a checksum. */
    struct nd_saved_entry ours = *entry;
    if (entry->first_server_hash % 2 == 0)
        ours.first_server_hash = nd_resolver_zone(fixture->core.resolver, 0)->first_server_hash;
    nd_resolver_restore(fixture->core.resolver, &ours, fixture->now_ms);

    struct nd_key key;
    uint8_t msg[ND_QUERY_WRITE_MAX];
    nd_answer_key(entry->answer, &key);
    REQUIRE(fixture_ask(fixture, msg, nd_query_write(&key, 1, true, msg)));
}

static bool read_piece(struct nd_snapshot_reader *reader, struct input piece)
{
    ND_AUTO(nd_freep) uint8_t *bytes = input_copy(piece);
    int ret = nd_snapshot_read(reader, bytes, piece.len);
    REQUIRE(ret == 0 || ret == -EPROTONOSUPPORT || ret == -ENODATA || ret == -EBADMSG);
    return ret == 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = { data, size };
    struct fixture fixture;
    fixture_init(&fixture, NOW_MS);

    ND_AUTO(nd_freep) struct nd_snapshot_reader *plain = reader_new(restore, &fixture);
    read_piece(plain, input);

    ND_AUTO(nd_freep) struct nd_snapshot_reader *sealed = reader_new(restore, &fixture);
    ND_AUTO(nd_freep) uint8_t *piece = allocate(size + SEAL_OVERHEAD);
    for (struct seal seal = { 0 }; input.len;)
        if (!read_piece(sealed,
                        (struct input){ piece, seal_block(&seal, input_part(&input), piece) }))
            break;

    fixture_deinit(&fixture);
    return 0;
}
