/* Each record is a row. A row's path is its name with the labels reversed, so that it starts at the
 * root, and rows are sorted by path. So all the names below a name directly follow it, and each
 * ancestor of a name is a prefix of its path. */
#include "wire/records.h"

#include <errno.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "util/macro.h"
#include "wire/answer.h"
#include "wire/name.h"
#include "wire/reader.h"

#define MAX_ALIASES 8
#define ROOT ((const uint8_t *)"")

struct row {
    uint32_t ttl_s;
    uint16_t type, len;
    uint8_t source, path_len;
    bool host_only;
    uint8_t bytes[]; /* the path, then the data */
};

struct path {
    size_t len;
    uint8_t bytes[ND_NAME_MAX + 2];
};

/* Positions in the index. */
struct range {
    size_t first, end;
};

static struct path path_of(const uint8_t *name)
{
    struct path path = { .len = nd_name_len(name) - 1 };
    for (size_t at = path.len; *name; name += 1 + *name) {
        at -= 1 + *name;
        for (size_t i = 0; i <= *name; i++)
            path.bytes[at + i] = nd_lower(name[i]);
    }
    return path;
}

static const struct row *row_at(const struct nd_records *records, size_t position)
{
    return (const struct row *)(records->rows + records->index[position]);
}

static const uint8_t *data_of(const struct row *row)
{
    return row->bytes + row->path_len;
}

static size_t row_size(size_t bytes)
{
    return (offsetof(struct row, bytes) + bytes + alignof(struct row) - 1) & -alignof(struct row);
}

static int compare_bytes(const uint8_t *a, size_t a_len, const uint8_t *b, size_t b_len)
{
    int order = memcmp(a, b, ND_MIN(a_len, b_len));
    return order ? order : (int)a_len - (int)b_len;
}

static int compare_paths(const struct row *a, const struct row *b)
{
    return compare_bytes(a->bytes, a->path_len, b->bytes, b->path_len);
}

static int compare_data(const struct row *a, const struct row *b)
{
    return compare_bytes(data_of(a), a->len, data_of(b), b->len);
}

static bool is_host_name(const struct row *row)
{
    return row->source == ND_FROM_HOSTS && row->type == ND_TYPE_PTR;
}

/* The order of the rows of one name: first a mark that a zone begins there, then an alias, and then
 * the other records by type. PTR records from hosts files follow other PTR records. */
static int rank(const struct row *row)
{
    return row->type == ND_TYPE_CNAME ? 1 : 2 * row->type + is_host_name(row);
}

/* Sorts the index. A row comes after any row that hides it. */
static int compare_offsets(const void *x, const void *y, void *rows)
{
    const struct row *a = (struct row *)((uint8_t *)rows + *(const uint32_t *)x);
    const struct row *b = (struct row *)((uint8_t *)rows + *(const uint32_t *)y);

    int order = compare_paths(a, b);
    if (!order)
        order = rank(a) - rank(b);
    if (!order && !is_host_name(a))
        order = compare_data(a, b);
    if (!order)
        order = a->source - b->source;
    return order ? order : (a > b) - (a < b);
}

/* Whether `row` is dropped in favour of an earlier row. Duplicates are dropped. A hosts file also
 * cannot add records to a name that is an alias, or a PTR record to an address that already has
 * one. */
static bool hides(const struct row *earlier, const struct row *row)
{
    if (compare_paths(earlier, row) != 0)
        return false;
    if (earlier->type == ND_TYPE_CNAME && row->source == ND_FROM_HOSTS)
        return true;
    return earlier->type == row->type && (is_host_name(row) || compare_data(earlier, row) == 0);
}

/* Returns zeroed room for one more row, or NULL. */
static struct row *append_row(struct nd_records *records, size_t size)
{
    if (!records->rows || records->size + size > records->capacity) {
        size_t capacity = 2 * (records->size + size);
        uint8_t *rows = capacity <= UINT32_MAX ? realloc(records->rows, capacity) : NULL;
        if (!rows)
            return NULL;
        records->rows = rows;
        records->capacity = capacity;
    }
    records->size += size;
    records->count++;
    return memset(records->rows + records->size - size, 0, size);
}

int nd_records_add(struct nd_records *records, const struct nd_local_record *record)
{
    struct path path = path_of(record->name);
    struct row *row = append_row(records, row_size(path.len + record->len));
    if (!row)
        return -ENOMEM;

    row->ttl_s = record->ttl_s;
    row->type = record->type;
    row->len = record->len;
    row->source = record->source;
    row->path_len = path.len;
    row->host_only = record->host_only;
    memcpy(row->bytes, path.bytes, path.len);
    if (record->len)
        memcpy(row->bytes + path.len, record->data, record->len);
    records->has_wildcards |= record->name[0] == 1 && record->name[1] == '*';
    records->has_aliases |= record->type == ND_TYPE_CNAME;
    records->has_zones |= record->source >= ND_LOCAL_ZONE;
    return 0;
}

int nd_records_add_from(struct nd_records *records, const struct nd_records *from, size_t begin,
                        size_t end)
{
    for (size_t size; begin < end; begin += size) {
        const struct row *row = (const struct row *)(from->rows + begin);
        size = row_size(row->path_len + row->len);
        struct row *copy = append_row(records, size);
        if (!copy)
            return -ENOMEM;
        memcpy(copy, row, size);
    }
    return 0;
}

int nd_records_finish(struct nd_records *records)
{
    if (!records->count)
        return 0;
    records->index = calloc(records->count, sizeof(*records->index));
    if (!records->index)
        return -ENOMEM;

    for (size_t i = 1; i < records->count; i++) {
        const struct row *row = row_at(records, i - 1);
        records->index[i] = records->index[i - 1] + row_size(row->path_len + row->len);
    }
    qsort_r(records->index, records->count, sizeof(*records->index), compare_offsets,
            records->rows);

    size_t kept = 1;
    for (size_t i = 1; i < records->count; i++)
        if (!hides(row_at(records, kept - 1), row_at(records, i)))
            records->index[kept++] = records->index[i];
    records->count = kept;
    return 0;
}

void nd_records_deinit(struct nd_records *records)
{
    free(records->rows);
    free(records->index);
    *records = (struct nd_records){ 0 };
}

/* Returns the first position in the index whose path does not sort before `path`. */
static size_t search(const struct nd_records *records, const uint8_t *path, size_t len)
{
    size_t low = 0, high = records->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        const struct row *row = row_at(records, middle);
        if (compare_bytes(row->bytes, row->path_len, path, len) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Whether the position holds a row whose name is at or below `path`. */
static bool is_within(const struct nd_records *records, size_t position, const uint8_t *path,
                      size_t len)
{
    return position < records->count && row_at(records, position)->path_len >= len &&
           memcmp(row_at(records, position)->bytes, path, len) == 0;
}

static struct range rows_at(const struct nd_records *records, const uint8_t *path, size_t len)
{
    size_t first = search(records, path, len), end = first;
    while (is_within(records, end, path, len) && row_at(records, end)->path_len == len)
        end++;
    return (struct range){ first, end };
}

static const struct row *mark_in(const struct nd_records *records, struct range range)
{
    const struct row *row = range.first < range.end ? row_at(records, range.first) : NULL;
    return row && row->source >= ND_LOCAL_ZONE ? row : NULL;
}

static struct range records_at(const struct nd_records *records, const uint8_t *path, size_t len)
{
    struct range range = rows_at(records, path, len);
    range.first += mark_in(records, range) != NULL;
    return range;
}

/* Returns the mark of the zone that begins at this path, or NULL if none does. */
static const struct row *mark_at(const struct nd_records *records, const struct path *path)
{
    return records->has_zones ? mark_in(records, rows_at(records, path->bytes, path->len)) : NULL;
}

/* A name's own records, or else those of the nearest wildcard above it. The search goes no higher
 * than `top`, or than the start of the name's zone. */
static struct range match_within(const struct nd_records *records, const uint8_t *name,
                                 const uint8_t *top)
{
    struct path path = path_of(name);
    struct range range = records_at(records, path.bytes, path.len);
    if (!records->has_wildcards)
        return range;

    size_t top_len = nd_name_len(top) - 1;
    while (range.first == range.end && path.len > top_len && !mark_at(records, &path)) {
        path.len -= 1 + *name;
        name += 1 + *name;
        path.bytes[path.len] = 1;
        path.bytes[path.len + 1] = '*';
        range = records_at(records, path.bytes, path.len + 2);
    }
    return range;
}

static struct range match(const struct nd_records *records, const uint8_t *name)
{
    return match_within(records, name, ROOT);
}

static bool is_visible(const struct row *row, bool remote)
{
    return !(remote && row->host_only);
}

/* A name that only has records below it still exists. NXDOMAIN for it would deny the names below it
 * too (RFC 8020). */
static bool has_records_below(const struct nd_records *records, const uint8_t *name)
{
    struct path path = path_of(name);
    for (size_t i = search(records, path.bytes, path.len);
         is_within(records, i, path.bytes, path.len); i++)
        if (row_at(records, i)->source < ND_LOCAL_ZONE)
            return true;
    return false;
}

static bool in_local_zone(const struct nd_records *records, const uint8_t *name)
{
    for (struct path path = path_of(name);; name += 1 + *name) {
        const struct row *mark = mark_at(records, &path);
        if (mark || path.len == 0)
            return mark && mark->source == ND_LOCAL_ZONE;
        path.len -= 1 + *name;
    }
}

bool nd_records_answer_within(const struct nd_records *records, const struct nd_key *key,
                              bool remote, const uint8_t *zone)
{
    if (!records->count || nd_key_class(key) != ND_CLASS_IN)
        return false;

    /* SVCB and HTTPS records can carry addresses too. */
    uint16_t type = nd_key_type(key);
    bool seeks_address = type == ND_TYPE_A || type == ND_TYPE_AAAA || type == ND_TYPE_ANY ||
                         type == ND_TYPE_SVCB || type == ND_TYPE_HTTPS;

    struct range range = match_within(records, key->question, zone);
    for (size_t i = range.first; i < range.end; i++) {
        const struct row *row = row_at(records, i);
        if (is_visible(row, remote) &&
            (seeks_address || row->source == ND_FROM_SETTINGS || row->type == type))
            return true;
    }
    return false;
}

bool nd_records_cover(const struct nd_records *records, const struct nd_key *key, bool remote)
{
    return nd_records_answer_within(records, key, remote, ROOT) ||
           (records->has_zones && in_local_zone(records, key->question));
}

/* Returns the CNAME row in this range, or NULL if the name is not an alias. */
static const struct row *alias_in(const struct nd_records *records, struct range range)
{
    const struct row *row = range.first < range.end ? row_at(records, range.first) : NULL;
    return row && row->type == ND_TYPE_CNAME ? row : NULL;
}

static bool follows_aliases(const struct nd_key *key)
{
    return nd_key_type(key) != ND_TYPE_CNAME && nd_key_type(key) != ND_TYPE_ANY;
}

/* A record that does not fit is left out. */
static uint8_t *put_record(uint8_t *msg, uint8_t *at, const uint8_t *owner, const struct row *row)
{
    size_t owner_len = nd_name_len(owner);
    if (at - msg + owner_len + ND_RR_FIXED_SIZE + row->len > ND_MESSAGE_MAX - ND_OPT_SIZE)
        return at;

    nd_put16(msg + ND_AT_COUNTS, nd_get16(msg + ND_AT_COUNTS) + 1);
    at = nd_put16(nd_put16(mempcpy(at, owner, owner_len), row->type), ND_CLASS_IN);
    return mempcpy(nd_put16(nd_put32(at, row->ttl_s), row->len), data_of(row), row->len);
}

size_t nd_records_reply(const struct nd_records *records, const struct nd_key *key, bool remote,
                        uint8_t *out)
{
    uint8_t *at = out + nd_query_write(key, 0, false, out);
    uint16_t type = nd_key_type(key);
    const uint8_t *name = key->question;
    struct range range = match(records, name);
    bool follows = follows_aliases(key);

    enum nd_rcode rcode = ND_NOERROR;
    if (range.first == range.end && !has_records_below(records, name))
        rcode = ND_NXDOMAIN;
    else if (follows && alias_in(records, range) && !nd_records_resolve_alias(records, name))
        rcode = ND_SERVFAIL;
    nd_put16(out + ND_AT_FLAGS, ND_FLAG_QR | rcode);
    if (rcode != ND_NOERROR || nd_key_class(key) != ND_CLASS_IN)
        return at - out;

    for (const struct row *alias; follows && (alias = alias_in(records, range));) {
        at = put_record(out, at, name, alias);
        name = data_of(alias);
        range = match(records, name);
    }
    for (size_t i = range.first; i < range.end; i++) {
        const struct row *row = row_at(records, i);
        if (is_visible(row, remote) && (row->type == type || type == ND_TYPE_ANY))
            at = put_record(out, at, name, row);
    }
    return at - out;
}

/* Returns the first name on the chain that is not an alias, or NULL if the chain is too long. */
static const uint8_t *end_of_aliases(const struct nd_records *records, const uint8_t *name,
                                     bool *has_records)
{
    for (int n = 0; n <= MAX_ALIASES; n++) {
        struct range range = match(records, name);
        const struct row *alias = alias_in(records, range);
        *has_records = range.first < range.end;
        if (!alias)
            return name;
        name = data_of(alias);
    }
    return NULL;
}

bool nd_records_resolve_alias(const struct nd_records *records, const uint8_t *name)
{
    bool has_records;
    const uint8_t *end = end_of_aliases(records, name, &has_records);
    return end && (has_records || !in_local_zone(records, end));
}

bool nd_records_outside_target(const struct nd_records *records, const struct nd_key *key,
                               struct nd_key *target)
{
    if (!records->has_aliases || nd_key_class(key) != ND_CLASS_IN || !follows_aliases(key))
        return false;

    bool has_records;
    const uint8_t *end = end_of_aliases(records, key->question, &has_records);
    if (!end || end == key->question || has_records || in_local_zone(records, end))
        return false;

    uint8_t name[ND_NAME_MAX];
    for (size_t i = 0, len = nd_name_len(end); i < len; i++)
        name[i] = nd_lower(end[i]);
    nd_key_init(target, name, nd_key_type(key), ND_CLASS_IN);
    target->bits = key->bits;
    return true;
}

size_t nd_records_count(const struct nd_records *records, const uint8_t *name)
{
    struct path path = path_of(name);
    struct range range = records_at(records, path.bytes, path.len);
    return range.end - range.first;
}

int nd_records_check(const struct nd_local_record *record)
{
    uint8_t target[ND_NAME_MAX];
    struct nd_reader data = { .msg = record->data, .end = record->len };
    if (record->type == ND_TYPE_CNAME &&
        (nd_read_name(&data, target) != record->len || data.failed))
        return -EBADMSG;

    struct {
        uint8_t msg[ND_MESSAGE_MAX];
        union nd_answer_buffer answer;
    } *scratch = malloc(sizeof(*scratch));
    struct nd_records alone = { 0 };
    struct nd_local_record at_root = *record;
    at_root.name = ROOT;

    int ret = scratch ? nd_records_add(&alone, &at_root) : -ENOMEM;
    if (ret == 0)
        ret = nd_records_finish(&alone);
    if (ret == 0) {
        struct nd_key key;
        struct nd_answer_facts facts;
        nd_key_init(&key, at_root.name, record->type, ND_CLASS_IN);
        size_t len = nd_records_reply(&alone, &key, false, scratch->msg);
        ret = nd_answer_parse(&key, scratch->msg, len, &scratch->answer, &facts);
    }
    nd_records_deinit(&alone);
    free(scratch);
    return ret;
}
