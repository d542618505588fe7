#include "names.h"

#include <string.h>

#include "wire/opt.h"

#define TYPE_NULL 10
#define TTL_S 20

void name_key(unsigned name, struct nd_key *out)
{
    nd_key_init(out, (const uint8_t[]){ 1, 'a' + name, 0 }, ND_TYPE_A, ND_CLASS_IN);
}

unsigned name_of(const struct nd_key *key)
{
    return key->question[0] == 1 ? key->question[1] - 'a' : NAMES;
}

static uint8_t *put_record(uint8_t *at, uint16_t type, uint16_t len)
{
    at = nd_put16(nd_put16(nd_put16(at, 0xc000 | ND_HEADER_SIZE), type), ND_CLASS_IN);
    return nd_put16(nd_put32(at, TTL_S), len);
}

size_t name_write_reply(const struct nd_key *key, uint32_t version, size_t padding, uint8_t *out)
{
    uint8_t *at = out + nd_query_write(key, 0, false, out);
    nd_put16(out + ND_AT_FLAGS, ND_FLAG_QR | ND_FLAG_RA);
    nd_put16(nd_put16(nd_put16(out + ND_AT_COUNTS, 1), 0), 2);
    at = nd_put32(put_record(at, ND_TYPE_A, 4), version);
    at = (uint8_t *)memset(put_record(at, TYPE_NULL, padding), 0, padding) + padding;
    return nd_put_opt(at, ND_NOERROR, false, ND_EDE_NONE) - out;
}

uint64_t name_expiry_in(struct core *core, unsigned name)
{
    struct nd_key key;
    name_key(name, &key);
    const struct nd_entry *entry = nd_cache_find(core->cache, &key);
    return entry ? entry->expires_ms : 0;
}

uint32_t name_version_in(struct core *core, unsigned name, uint64_t now_ms)
{
    struct nd_key key;
    name_key(name, &key);
    struct nd_entry *entry = nd_cache_find(core->cache, &key);
    if (!entry || nd_resolver_entry_status(core->resolver, entry, now_ms).state >= ND_ENTRY_EXPIRED)
        return NO_VERSION;
    return nd_get32(entry->answer.body + entry->answer.address_at);
}
