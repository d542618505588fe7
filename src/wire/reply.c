#include "wire/reply.h"

#include <string.h>

#include "util/macro.h"
#include "wire/opt.h"

/* Completes a reply whose body is already in place: writes the header, the name in the client's
 * letter case, and the OPT record. Returns the reply's length. */
static size_t frame(const struct nd_query *query, unsigned flags, enum nd_rcode rcode,
                    const uint16_t counts[static ND_SECTIONS], size_t body_len, enum nd_ede ede,
                    uint8_t *out)
{
    /* Another opcode may give the flags other meanings (RFC 8906 section 8.1.4). */
    unsigned opcode = query->flags & ND_OPCODE_MASK;
    flags = ND_FLAG_QR | (opcode ? opcode : flags | (query->flags & (ND_FLAG_RD | ND_FLAG_CD)));

    uint8_t *at = nd_put16(out, query->id);
    at = nd_put16(at, flags | (rcode & ND_RCODE_MASK));
    at = nd_put16(at, query->key.len != 0);
    at = nd_put16(at, counts[ND_SECTION_ANSWER]);
    at = nd_put16(at, counts[ND_SECTION_AUTHORITY]);
    at = nd_put16(at, counts[ND_SECTION_ADDITIONAL] + query->edns);
    if (query->key.len)
        memcpy(at, query->asked, query->key.len - 4);

    at += body_len;
    if (query->edns)
        at = nd_put_opt(at, rcode, query->key.bits & ND_KEY_DO, ede);
    return at - out;
}

/* Only the addresses move, and not the whole records, so the records' names and the compression
 * pointers to them stay valid. */
static void rotate_addresses(const struct nd_answer *answer, unsigned turn, uint8_t *body,
                             size_t body_len)
{
    size_t count = answer->address_count;
    size_t size = nd_get16(answer->body + answer->address_at - 2), step = size + ND_ADDRESS_GAP;
    size_t from = turn % count;

    for (size_t i = 0, at = answer->address_at; i < count && at < body_len; i++, at += step) {
        memcpy(body + at, answer->body + answer->address_at + from * step, size);
        from = from + 1 < count ? from + 1 : 0;
    }
}

/* Whether a client needs an authority record to understand the answer. A signature counts as the
 * type that it covers. */
static bool is_needed(const uint8_t *type_field, bool denial, bool dnssec_ok)
{
    uint16_t type = nd_get16(type_field);
    if (type == ND_TYPE_RRSIG)
        type = nd_get16(type_field + ND_RR_FIXED_SIZE);

    if (type == ND_TYPE_NS)
        return false;
    return type == ND_TYPE_SOA ? denial : denial || dnssec_ok;
}

/* For an answer that is larger than `room`, chooses how many records of each section to send.
 * Leaving out optional records does not count as truncation (RFC 2181 section 9). Only records at
 * the end can be left out, because a compressed name may point into any record before it. */
static void drop_optional(const struct nd_key *key, const struct nd_answer *answer, size_t room,
                          uint16_t wanted[static ND_SECTIONS])
{
    const uint8_t *body = answer->body;
    size_t at = key->len;
    bool has_asked_type = false;
    for (size_t i = 0; i < answer->counts[ND_SECTION_ANSWER]; i++) {
        at = nd_answer_skip_name(body, at);
        has_asked_type |=
            nd_get16(body + at) == nd_key_type(key) || nd_key_type(key) == ND_TYPE_ANY;
        at = nd_answer_skip_data(body, at);
    }

    bool denial = !has_asked_type || nd_answer_rcode(answer) != ND_NOERROR;
    size_t needed = 0;
    for (size_t i = 0; i < answer->counts[ND_SECTION_AUTHORITY]; i++) {
        at = nd_answer_skip_name(body, at);
        if (is_needed(body + at, denial, key->bits & ND_KEY_DO))
            needed = i + 1;
        at = nd_answer_skip_data(body, at);
    }

    /* A referral has nothing but its NS records. */
    bool is_referral = !answer->counts[ND_SECTION_ANSWER] && !needed;
    if (at > room && !is_referral)
        wanted[ND_SECTION_AUTHORITY] = needed;
    wanted[ND_SECTION_ADDITIONAL] = 0;
}

size_t nd_reply_answer(const struct nd_query *query, const struct nd_answer *answer, uint32_t ttl_s,
                       unsigned turn, enum nd_ede ede, uint8_t *out)
{
    size_t room = query->max_reply - ND_HEADER_SIZE - (query->edns ? ND_OPT_SIZE : 0);
    if ((size_t)answer->len + ND_EDE_SIZE > room)
        ede = ND_EDE_NONE;

    uint8_t *body = out + ND_HEADER_SIZE;
    memcpy(body, answer->body, ND_MIN(answer->len, room));

    uint16_t wanted[ND_SECTIONS];
    memcpy(wanted, answer->counts, sizeof(wanted));
    if (answer->len > room)
        drop_optional(&query->key, answer, room, wanted);

    uint16_t counts[ND_SECTIONS] = { 0 };
    unsigned flags = ND_FLAG_RA;
    size_t len = query->key.len;

    for (size_t section = 0; section < ND_SECTIONS && !(flags & ND_FLAG_TC); section++) {
        for (; counts[section] < wanted[section]; counts[section]++) {
            size_t type_at = nd_answer_skip_name(answer->body, len);
            size_t end = nd_answer_skip_data(answer->body, type_at);
            if (end > room) {
                flags |= ND_FLAG_TC;
                break;
            }
            nd_put32(body + type_at + 4, ttl_s);
            len = end;
        }
    }

    if (nd_answer_rotates(answer))
        rotate_addresses(answer, turn, body, len);

    /* AD is for clients that show they understand it (RFC 6840 section 5.8). */
    if (query->flags & ND_FLAG_AD || query->key.bits & ND_KEY_DO)
        flags |= answer->flags & ND_FLAG_AD;
    return frame(query, flags, nd_answer_rcode(answer), counts, len, ede, out);
}

size_t nd_reply_error(const struct nd_query *query, enum nd_rcode rcode, enum nd_ede ede,
                      uint8_t *out)
{
    static const uint16_t no_records[ND_SECTIONS];

    memcpy(out + ND_HEADER_SIZE, query->key.question, query->key.len);
    return frame(query, rcode == ND_NOERROR ? 0 : ND_FLAG_RA, rcode, no_records, query->key.len,
                 ede, out);
}
