#include "cache/snapshot.h"

#include <errno.h>
#include <string.h>

#include "util/hash.h"
#include "util/macro.h"
#include "wire/name.h"
#include "wire/reader.h"
#include "wire/route.h"

static const char magic[8] = "neardns\n";

enum {
    LENGTH_SIZE = 4,
    CHECK_SIZE = 8,
    BLOCK_OVERHEAD = LENGTH_SIZE + CHECK_SIZE,
    ENTRY_FIXED_SIZE = 8 + 8 + 4 + 2 + 4 + 2,
    FLAG_REUSED = 1,
    FLAG_COUNTING_DOWN = 2,
    TRUST_SHIFT = 2, /* trusted_periods takes the other bits of the flags */

    TRAILER_FIXED_SIZE = 1 + 4 + 2,
    TRAILER_MAX_SIZE = TRAILER_FIXED_SIZE + sizeof(struct in6_addr),
    TRAILER_HAS_TIME = 1,
    TRAILER_JOINED = 2,
    TRAILER_IPV4 = 4,
    TRAILER_IPV6 = 8,
};

/* Ages are capped at this, which is well past the longest `max-stale`. */
#define MAX_AGE_MS (INT64_C(30) * 24 * 3600 * 1000)

/* Each block's checksum is keyed with the checksum before it, so a block that is lost or moved is
 * noticed. */
static uint64_t next_check(uint64_t check, const uint8_t *block, size_t len)
{
    return nd_hash(&(struct nd_secret){ .k0 = check }, block, len);
}

/* Writes the current block's length and checksum, and starts the next block. */
static void seal_block(struct nd_snapshot_writer *writer)
{
    uint8_t *content = writer->piece + writer->block_at + LENGTH_SIZE;
    size_t len = writer->piece + writer->len - content;

    nd_put32(content - LENGTH_SIZE, len);
    writer->check = next_check(writer->check, content, len);
    writer->block_at = nd_put64(content + len, writer->check) - writer->piece;
    writer->len = writer->block_at + LENGTH_SIZE;
}

uint8_t *nd_moment_put(uint8_t *at, const struct nd_moment *now)
{
    at = nd_put64(nd_put64(at, now->wall_ms), now->boot_ms);
    return mempcpy(at, now->boot_id, sizeof(now->boot_id));
}

void nd_snapshot_begin(struct nd_snapshot_writer *writer, const struct nd_moment *now)
{
    uint8_t *at = nd_put32(mempcpy(writer->piece, magic, sizeof(magic)), ND_SNAPSHOT_VERSION);
    writer->began_ms = now->now_ms;
    writer->check = 0;
    writer->block_at = at - writer->piece;

    writer->len = nd_moment_put(at + LENGTH_SIZE, now) - writer->piece;
    seal_block(writer);
}

/* Writes an entry's provenance as a trailer, and returns the trailer's length. The trailer follows
 * the entry's DNS message, where releases that do not know of it ignore it. Its length goes in the
 * message's ID field, which those releases leave 0. */
static size_t put_trailer(uint8_t *trailer, const struct nd_saved_entry *entry)
{
    const struct nd_provenance *provenance = &entry->provenance;
    int family = provenance->server.sa.sa_family;
    uint8_t *at = trailer;
    *at++ = (provenance->fetched_ms ? TRAILER_HAS_TIME : 0) |
            (provenance->joined ? TRAILER_JOINED : 0) | (family == AF_INET ? TRAILER_IPV4 : 0) |
            (family == AF_INET6 ? TRAILER_IPV6 : 0);
    at = nd_put32(at, entry->expires_ms - provenance->fetched_ms);
    at = nd_put16(at, nd_addr_port(&provenance->server));
    if (family == AF_UNSPEC)
        return at - trailer;

    size_t len;
    const uint8_t *host = nd_addr_bytes(&provenance->server, &len);
    return (uint8_t *)mempcpy(at, host, len) - trailer;
}

bool nd_snapshot_add(struct nd_snapshot_writer *writer, const struct nd_saved_entry *entry)
{
    const struct nd_answer *answer = entry->answer;
    uint8_t trailer[TRAILER_MAX_SIZE];
    size_t trailer_len = put_trailer(trailer, entry), msg_len = ND_HEADER_SIZE + answer->len;
    if (msg_len + trailer_len > ND_MESSAGE_MAX)
        trailer_len = 0;
    msg_len += trailer_len;
    if (writer->len + ENTRY_FIXED_SIZE + msg_len + 2 * BLOCK_OVERHEAD > sizeof(writer->piece))
        return false;

    uint8_t *at = nd_put64(writer->piece + writer->len, entry->expires_ms - writer->began_ms);
    at = nd_put64(at, entry->asked_ms - writer->began_ms);
    at = nd_put16(nd_put32(at, entry->first_server_hash), entry->ttl_s);
    *at++ = entry->use_pattern;
    *at++ = entry->hits;
    *at++ = (entry->reused ? FLAG_REUSED : 0) | (entry->counting_down ? FLAG_COUNTING_DOWN : 0) |
            entry->trusted_periods << TRUST_SHIFT;
    *at++ = answer->flags & ND_KEY_BITS;

    at = nd_put16(nd_put16(at, msg_len), trailer_len);
    uint16_t flags = answer->flags & (ND_RCODE_MASK | ND_FLAG_AD | ND_ANSWER_RAISED);
    at = nd_put16(nd_put16(at, ND_FLAG_QR | flags), 1);
    for (size_t section = 0; section < ND_SECTIONS; section++)
        at = nd_put16(at, answer->counts[section]);
    at = mempcpy(at, answer->body, answer->len);
    writer->len = (uint8_t *)mempcpy(at, trailer, trailer_len) - writer->piece;
    return true;
}

size_t nd_snapshot_take(struct nd_snapshot_writer *writer, bool is_last)
{
    if (writer->len > writer->block_at + LENGTH_SIZE)
        seal_block(writer);
    if (is_last)
        seal_block(writer);

    size_t len = writer->block_at;
    writer->block_at = 0;
    writer->len = LENGTH_SIZE;
    return len;
}

/* Returns the time from `then` to `now`. Within one boot it uses the boot clock, which cannot be
 * stepped. Across boots only the wall clock spans the gap. If the wall clock has gone back, the age
 * is made so large that every entry has expired. */
static uint64_t age_ms(const struct nd_moment *then, const struct nd_moment *now, bool *is_guessed)
{
    *is_guessed = false;
    if (now->boot_id[0] && memcmp(then->boot_id, now->boot_id, sizeof(now->boot_id)) == 0 &&
        now->boot_ms >= then->boot_ms)
        return now->boot_ms - then->boot_ms;

    *is_guessed = now->wall_ms < then->wall_ms || now->wall_ms - then->wall_ms < now->boot_ms;
    if (now->wall_ms < then->wall_ms)
        return now->boot_ms + ND_TTL_MAX_S * UINT64_C(2000);
    return ND_MAX(now->wall_ms - then->wall_ms, now->boot_ms);
}

static int read_age(struct nd_reader *block, const struct nd_moment *now, uint64_t *out_ms,
                    bool *is_guessed)
{
    struct nd_moment then;
    then.wall_ms = nd_read64(block);
    then.boot_ms = nd_read64(block);
    const uint8_t *boot_id = nd_read_bytes(block, sizeof(then.boot_id));
    if (!boot_id)
        return -EBADMSG;

    memcpy(then.boot_id, boot_id, sizeof(then.boot_id));
    *out_ms = age_ms(&then, now, is_guessed);
    return 0;
}

int nd_moment_read_age(struct nd_reader *block, const struct nd_moment *now, uint64_t *out_ms)
{
    bool is_guessed;
    return read_age(block, now, out_ms, &is_guessed);
}

static int read_moment(struct nd_snapshot_reader *reader, struct nd_reader *block)
{
    uint64_t age;
    if (read_age(block, &reader->now, &age, &reader->age_is_guessed) < 0)
        return -EBADMSG;
    reader->began_ms = reader->now.now_ms - ND_MIN(age, ND_MIN(MAX_AGE_MS, reader->now.now_ms - 1));
    return 0;
}

static uint64_t read_time(const struct nd_snapshot_reader *reader, struct nd_reader *block)
{
    int64_t offset_ms = nd_read64(block);
    offset_ms = ND_CLAMP(offset_ms, -MAX_AGE_MS, MAX_AGE_MS);
    return ND_MAX((int64_t)reader->began_ms + offset_ms, 0);
}

/* A malformed trailer loses only the provenance. The entry is still restored. */
static struct nd_provenance read_trailer(const struct nd_snapshot_reader *reader,
                                         const uint8_t *bytes, size_t len, uint64_t expires_ms)
{
    struct nd_reader trailer = { .msg = bytes, .end = len };
    uint8_t flags = nd_read8(&trailer);
    int64_t fetched_ms = (int64_t)expires_ms - (int32_t)nd_read32(&trailer);
    uint16_t port = nd_read16(&trailer);
    bool is_ipv6 = flags & TRAILER_IPV6, has_server = is_ipv6 || flags & TRAILER_IPV4;
    const uint8_t *host = has_server ? nd_read_bytes(&trailer, is_ipv6 ? 16 : 4) : NULL;
    if (trailer.failed)
        return (struct nd_provenance){ 0 };

    struct nd_provenance provenance = { .joined = flags & TRAILER_JOINED };
    if (flags & TRAILER_HAS_TIME && !reader->age_is_guessed)
        provenance.fetched_ms = ND_MAX(fetched_ms, 0);
    if (host) {
        provenance.server = nd_addr_from_bytes(is_ipv6 ? AF_INET6 : AF_INET, host);
        provenance.server.in.sin_port = htons(port); /* at the same offset for IPv6 */
    }
    return provenance;
}

/* The answer is checked as strictly as a server's reply, because the code that reads the cache
 * assumes that every answer is well formed. */
static int read_entry(struct nd_snapshot_reader *reader, struct nd_reader *block)
{
    struct nd_saved_entry entry = { .answer = &reader->answer.answer };
    entry.expires_ms = read_time(reader, block);
    entry.asked_ms = read_time(reader, block);
    entry.first_server_hash = nd_read32(block);
    entry.ttl_s = nd_read16(block);
    entry.use_pattern = nd_read8(block);
    entry.hits = nd_read8(block);
    uint8_t flags = nd_read8(block);
    entry.reused = flags & FLAG_REUSED;
    entry.counting_down = flags & FLAG_COUNTING_DOWN;
    entry.trusted_periods = flags >> TRUST_SHIFT;

    uint8_t bits = nd_read8(block);
    size_t len = nd_read16(block);
    const uint8_t *msg = nd_read_bytes(block, len);

    if (!msg || len < ND_HEADER_SIZE || nd_get16(msg) > len)
        return -EBADMSG;
    size_t trailer_len = nd_get16(msg);
    len -= trailer_len;

    struct nd_key key;
    struct nd_answer_facts facts;
    if (entry.ttl_s == 0 || entry.ttl_s > ND_TTL_MAX_S || nd_key_read(&key, msg, len, bits) < 0 ||
        nd_answer_parse(&key, msg, len, &reader->answer, &facts) < 0)
        return -EBADMSG;

    reader->answer.answer.flags |= nd_get16(msg + ND_AT_FLAGS) & ND_ANSWER_RAISED;
    entry.negative = facts.negative;
    entry.provenance = read_trailer(reader, msg + len, trailer_len, entry.expires_ms);
    reader->restore(reader->ctx, &entry);
    return 0;
}

static int read_block(struct nd_snapshot_reader *reader, struct nd_reader *bytes)
{
    size_t len = nd_read32(bytes);
    struct nd_reader block = { .msg = nd_read_bytes(bytes, len), .end = len };
    uint64_t check = nd_read64(bytes);
    if (reader->ended || len > ND_SNAPSHOT_PIECE_MAX)
        return -EBADMSG;
    if (bytes->failed)
        return -ENODATA;

    reader->check = next_check(reader->check, block.msg, len);
    if (check != reader->check)
        return -EBADMSG;
    if (!reader->began_ms)
        return read_moment(reader, &block);

    reader->ended = len == 0;
    while (reader->restore && nd_read_left(&block))
        if (read_entry(reader, &block) < 0)
            return -EBADMSG;
    return 0;
}

int nd_snapshot_read(struct nd_snapshot_reader *reader, const uint8_t *bytes, size_t len)
{
    struct nd_reader all = { .msg = bytes, .end = len };

    if (!reader->version) {
        const uint8_t *start = nd_read_bytes(&all, sizeof(magic));
        reader->version = nd_read32(&all);
        if (all.failed)
            return -ENODATA;
        if (memcmp(start, magic, sizeof(magic)) != 0)
            return -EBADMSG;
    }
    if (reader->version != ND_SNAPSHOT_VERSION)
        return -EPROTONOSUPPORT;

    int ret = 0;
    while (ret == 0 && nd_read_left(&all))
        ret = read_block(reader, &all);
    return ret;
}
