#include "stamp.h"

#include <string.h>

#include "wire/opt.h"

#define DIGITS 5        /* of the first label, in base 16 as the letters a to p */
#define SOA_NAMES_LEN 2 /* the root, twice */

void stamp_key(unsigned name, bool in_corp, struct nd_key *out)
{
    uint8_t wire[32] = { DIGITS }, *at = wire + 1;
    for (unsigned i = 0; i < DIGITS; i++)
        *at++ = 'a' + (name / STAMP_WALK >> 4 * i) % 16;
    *at++ = 1;
    *at++ = '0' + name % STAMP_WALK;
    memcpy(at, in_corp ? "\4corp" : "\4test", sizeof("\4test"));
    nd_key_init(out, wire, ND_TYPE_A, ND_CLASS_IN);
}

bool stamp_name_of(const struct nd_key *key, unsigned *name)
{
    if (key->question[0] != DIGITS)
        return false;
    *name = key->question[DIGITS + 2] - '0';
    for (unsigned i = 0; i < DIGITS; i++)
        *name += STAMP_WALK * ((key->question[1 + i] - 'a') << 4 * i);
    return true;
}

/* Writes a reply's header and question, and returns where its records go. */
static uint8_t *begin_reply(const struct nd_key *key, unsigned flags, uint8_t *out)
{
    size_t len = nd_query_write(key, 0, true, out);
    nd_put16(out + ND_AT_FLAGS, ND_FLAG_QR | ND_FLAG_RA | flags);
    return out + len - ND_OPT_SIZE;
}

static size_t end_reply(const uint8_t *msg, uint8_t *at)
{
    return nd_put_opt(at, ND_NOERROR, false, ND_EDE_NONE) - msg;
}

size_t stamp_write_empty(const struct nd_key *key, unsigned flags, uint8_t *out)
{
    return end_reply(out, begin_reply(key, flags, out));
}

size_t stamp_write(const struct nd_key *key, struct stamp stamp, bool negative, uint32_t ttl_s,
                   uint8_t *out)
{
    uint32_t packed = stamp.name << 8 | stamp.server << 4 | stamp.version;
    uint8_t *at = begin_reply(key, negative ? ND_NXDOMAIN : ND_NOERROR, out);
    nd_put16(out + ND_AT_COUNTS + 2 * (negative ? ND_SECTION_AUTHORITY : ND_SECTION_ANSWER), 1);

    at = nd_put16(at, 0xc000 | ND_HEADER_SIZE);
    at = nd_put16(at, negative ? ND_TYPE_SOA : ND_TYPE_A);
    at = nd_put32(nd_put16(at, ND_CLASS_IN), ttl_s);
    if (!negative)
        return end_reply(out, nd_put32(nd_put16(at, 4), packed));

    at = nd_put16(nd_put16(at, SOA_NAMES_LEN + 5 * 4), 0);
    at = nd_put32(at, packed);
    for (int field = 0; field < 4; field++)
        at = nd_put32(at, 86400);
    return end_reply(out, at);
}

struct stamp stamp_read(const struct nd_key *key, const uint8_t *msg, uint32_t *ttl_s)
{
    const uint8_t *fixed = msg + ND_HEADER_SIZE + key->len + 2;
    size_t skip = nd_get16(fixed) == ND_TYPE_SOA ? SOA_NAMES_LEN : 0;
    uint32_t packed = nd_get32(fixed + ND_RR_FIXED_SIZE + skip);
    *ttl_s = nd_get32(fixed + 4);
    return (struct stamp){ packed >> 8, packed >> 4 & 15, packed & 15 };
}
