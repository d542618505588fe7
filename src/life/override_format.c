#include "life/override_format.h"

#include <errno.h>
#include <string.h>

#include "util/hash.h"
#include "util/macro.h"
#include "util/timers.h"

static const char magic[] = "neardns overrides\n";

enum {
    MAGIC_SIZE = sizeof(magic) - 1,
    CHECK_SIZE = 8,
    ROW_MAX = 1 + 8 + 8 + ND_NAME_MAX + 1 + ND_PIN_ADDRESSES_MAX * (1 + 16),
};

#define HAS_NO_END UINT64_MAX

_Static_assert(MAGIC_SIZE + 4 + ND_MOMENT_SIZE + ND_OVERRIDES_MAX * ROW_MAX + CHECK_SIZE <=
                   ND_OVERRIDES_BYTES_MAX,
               "a full table fits");

static uint64_t check_of(const uint8_t *bytes, size_t len)
{
    return nd_hash(&(struct nd_secret){ 0 }, bytes, len);
}

static uint8_t *put_row(uint8_t *at, const struct nd_override *row, uint64_t now_ms)
{
    uint64_t left_ms = row->ends_ms - ND_MIN(row->ends_ms, now_ms);
    *at++ = row->kind;
    at = nd_put64(nd_put64(at, row->set_at_s), row->ends_ms == ND_NEVER ? HAS_NO_END : left_ms);
    at = mempcpy(at, row->name.wire, nd_name_len(row->name.wire));

    *at++ = row->address_count;
    for (size_t i = 0; i < row->address_count; i++) {
        size_t len;
        const uint8_t *bytes = nd_addr_bytes(&row->addresses[i], &len);
        *at++ = len;
        at = mempcpy(at, bytes, len);
    }
    return at;
}

size_t nd_overrides_write(const struct nd_overrides *table, const struct nd_moment *now,
                          uint8_t out[static ND_OVERRIDES_BYTES_MAX])
{
    uint8_t *at = nd_put32(mempcpy(out, magic, MAGIC_SIZE), ND_OVERRIDES_VERSION);
    at = nd_moment_put(at, now);
    for (size_t i = 0; i < table->count; i++)
        at = put_row(at, &table->rows[i], now->now_ms);
    return nd_put64(at, check_of(out, at - out)) - out;
}

static bool read_addresses(struct nd_reader *reader, struct nd_override *row)
{
    row->address_count = nd_read8(reader);
    if (row->address_count > ND_PIN_ADDRESSES_MAX || !row->address_count != (row->kind == ND_BLOCK))
        return false;

    for (size_t i = 0; i < row->address_count; i++) {
        size_t len = nd_read8(reader);
        const uint8_t *bytes = nd_read_bytes(reader, len);
        if (!bytes || (len != 4 && len != 16))
            return false;
        row->addresses[i] = nd_addr_from_bytes(len == 4 ? AF_INET : AF_INET6, bytes);
    }
    return !reader->failed;
}

static int read_row(struct nd_reader *reader, uint64_t age_ms, uint64_t now_ms,
                    struct nd_overrides *table)
{
    struct nd_override row = { .kind = nd_read8(reader) };
    row.set_at_s = nd_read64(reader);
    uint64_t left_ms = nd_read64(reader);
    for (size_t i = nd_read_name(reader, row.name.wire); i-- > 0;)
        row.name.wire[i] = nd_lower(row.name.wire[i]);

    if (row.kind > ND_PIN || !row.name.wire[0] || !read_addresses(reader, &row) ||
        (left_ms != HAS_NO_END && left_ms > ND_OVERRIDE_MAX_S * UINT64_C(1000)))
        return -EBADMSG;
    if (left_ms != HAS_NO_END && left_ms <= age_ms)
        return 0;

    row.ends_ms = left_ms == HAS_NO_END ? ND_NEVER : now_ms + (left_ms - age_ms);
    int ret = nd_overrides_put(table, &row);
    return ret == -ENOSPC ? -EBADMSG : ret;
}

/* Verifies the magic string, the version and the checksum. Afterwards the reader covers only the
 * bytes between the version and the checksum. */
static int read_frame(struct nd_reader *reader)
{
    const uint8_t *start = nd_read_bytes(reader, MAGIC_SIZE);
    uint32_t version = nd_read32(reader);
    if (reader->failed || memcmp(start, magic, MAGIC_SIZE) != 0)
        return -EBADMSG;
    if (version != ND_OVERRIDES_VERSION)
        return -EPROTONOSUPPORT;
    if (nd_read_left(reader) < CHECK_SIZE)
        return -EBADMSG;

    struct nd_reader check = { reader->msg, .at = reader->end - CHECK_SIZE, .end = reader->end };
    reader->end = check.at;
    return nd_read64(&check) == check_of(reader->msg, reader->end) ? 0 : -EBADMSG;
}

int nd_overrides_read(const uint8_t *bytes, size_t len, const struct nd_moment *now,
                      struct nd_overrides *out)
{
    struct nd_reader reader = { .msg = bytes, .end = len };
    struct nd_overrides table = { 0 };
    uint64_t age_ms = 0;

    int ret = read_frame(&reader);
    if (ret == 0)
        ret = nd_moment_read_age(&reader, now, &age_ms);
    while (ret == 0 && nd_read_left(&reader))
        ret = read_row(&reader, age_ms, now->now_ms, &table);

    if (ret == 0)
        *out = table;
    else
        nd_overrides_deinit(&table);
    return ret;
}
