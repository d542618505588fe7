#include "wire/query.h"

#include <errno.h>
#include <string.h>

#include "util/macro.h"
#include "wire/name.h"
#include "wire/opt.h"
#include "wire/reader.h"

static void read_question(struct nd_reader *reader, struct nd_query *query)
{
    size_t name_len = nd_read_name(reader, query->asked);
    const uint8_t *type_and_class = nd_read_bytes(reader, 4);
    if (!type_and_class)
        return;

    /* No label is long enough for its length byte to look like a letter. */
    for (size_t i = 0; i < name_len; i++)
        query->key.question[i] = nd_lower(query->asked[i]);
    memcpy(query->key.question + name_len, type_and_class, 4);
    query->key.len = name_len + 4;
}

/* Reads past every record, and takes note of OPT and of the UDP size that it offers. Returns an
 * rcode. */
static enum nd_rcode read_records(struct nd_reader *reader, struct nd_query *query,
                                  uint16_t *offered)
{
    enum nd_rcode rcode = ND_NOERROR;

    for (size_t section = 0; section < ND_SECTIONS; section++) {
        for (size_t n = nd_get16(reader->msg + ND_AT_COUNTS + 2 * section); n > 0; n--) {
            struct nd_record record;
            if (!nd_read_record(reader, &record))
                return ND_FORMERR;
            if (record.type != ND_TYPE_OPT)
                continue;

            bool repeated = query->edns;
            query->edns = true;
            struct nd_edns edns;
            if (repeated || section != ND_SECTION_ADDITIONAL || !nd_read_edns(&record, &edns))
                return ND_FORMERR;

            if (edns.dnssec_ok)
                query->key.bits |= ND_KEY_DO;
            *offered = edns.udp_size;
            if (edns.version != 0)
                rcode = ND_BADVERS;
        }
    }
    return reader->failed || nd_read_left(reader) ? ND_FORMERR : rcode;
}

int nd_query_parse(const uint8_t *msg, size_t len, bool over_tcp, uint16_t max_udp_size,
                   struct nd_query *out)
{
    /* A message with QR set gets no reply, because two servers could otherwise reply to each other
     * forever. */
    if (len < ND_HEADER_SIZE || nd_get16(msg + ND_AT_FLAGS) & ND_FLAG_QR)
        return -EBADMSG;

    out->id = nd_get16(msg + ND_AT_ID);
    out->flags = nd_get16(msg + ND_AT_FLAGS);
    out->edns = false;
    out->key.len = 0;
    out->key.bits = out->flags & ND_KEY_CD;

    struct nd_reader reader = { .msg = msg, .at = ND_HEADER_SIZE, .end = len };
    size_t questions = nd_get16(msg + ND_AT_QDCOUNT);
    for (size_t i = 0; i < questions && !reader.failed; i++)
        read_question(&reader, out);
    if (questions != 1)
        out->key.len = 0;

    uint16_t offered = 0, limit = max_udp_size ? max_udp_size : ND_UDP_MAX;
    enum nd_rcode rcode = read_records(&reader, out, &offered);
    out->max_reply = over_tcp ? ND_MESSAGE_MAX : ND_CLAMP(offered, ND_UDP_PLAIN_MAX, limit);

    if (out->flags & ND_OPCODE_MASK)
        return ND_NOTIMP;
    if (rcode != ND_NOERROR)
        return rcode;
    if (questions != 1)
        return ND_FORMERR;

    uint16_t type = nd_key_type(&out->key);
    if (type == ND_TYPE_AXFR || type == ND_TYPE_IXFR)
        return ND_REFUSED;
    bool has_answer_or_authority = nd_get32(msg + ND_AT_COUNTS) != 0;
    return has_answer_or_authority || type == ND_TYPE_OPT ? ND_FORMERR : ND_NOERROR;
}

size_t nd_query_write(const struct nd_key *key, uint16_t id, bool edns,
                      uint8_t out[static ND_QUERY_WRITE_MAX])
{
    /* AD asks the server to say whether the data is authentic (RFC 6840 5.7). Like EDNS, it is
     * left out for a server that is confused by what is newer than RFC 1035. */
    uint8_t *at = nd_put16(out, id);
    at = nd_put16(at, ND_FLAG_RD | (edns ? ND_FLAG_AD : 0) | (key->bits & ND_KEY_CD));
    at = nd_put16(at, 1);
    at = nd_put32(at, 0);
    at = nd_put16(at, edns);
    at = mempcpy(at, key->question, key->len);
    if (edns)
        at = nd_put_opt(at, ND_NOERROR, key->bits & ND_KEY_DO, ND_EDE_NONE);
    return at - out;
}

void nd_key_init(struct nd_key *key, const uint8_t *name, uint16_t type, uint16_t class)
{
    uint8_t *at = mempcpy(key->question, name, nd_name_len(name));
    key->len = nd_put16(nd_put16(at, type), class) - key->question;
    key->bits = 0;
}

bool nd_key_with_suffix(const struct nd_key *key, size_t len, const uint8_t *suffix,
                        struct nd_key *out)
{
    struct nd_name name;
    if (!nd_name_join(key->question, len, suffix, &name))
        return false;
    nd_key_init(out, name.wire, nd_key_type(key), nd_key_class(key));
    out->bits = key->bits;
    return true;
}

struct nd_key nd_key_with_type(const struct nd_key *key, uint16_t type)
{
    struct nd_key other = *key;
    nd_put16(other.question + other.len - 4, type);
    return other;
}

int nd_key_read(struct nd_key *key, const uint8_t *msg, size_t len, uint8_t bits)
{
    struct nd_query query;
    struct nd_reader reader = { .msg = msg, .end = len };
    nd_read_bytes(&reader, ND_HEADER_SIZE);
    read_question(&reader, &query);
    if (reader.failed)
        return -EBADMSG;

    *key = query.key;
    key->bits = bits & ND_KEY_BITS;
    return 0;
}

bool nd_key_equal(const struct nd_key *a, const struct nd_key *b)
{
    return a->len == b->len && a->bits == b->bits && memcmp(a->question, b->question, a->len) == 0;
}

bool nd_key_matches(const struct nd_key *key, const uint8_t *msg, size_t len)
{
    if (len < (size_t)ND_HEADER_SIZE + key->len || nd_get16(msg + ND_AT_QDCOUNT) != 1)
        return false;

    const uint8_t *question = msg + ND_HEADER_SIZE;
    size_t name_len = key->len - 4;
    for (size_t i = 0; i < name_len; i++)
        if (nd_lower(question[i]) != key->question[i])
            return false;
    return memcmp(question + name_len, key->question + name_len, 4) == 0;
}
