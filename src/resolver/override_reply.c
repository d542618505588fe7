#include "resolver/override_reply.h"

#include <string.h>

#include "resolver/policy.h"

static uint8_t *put_address(uint8_t *at, uint16_t type, const union nd_addr *address)
{
    size_t len;
    const uint8_t *bytes = nd_addr_bytes(address, &len);
    at = nd_put16(nd_put16(nd_put16(at, 0xc000 | ND_HEADER_SIZE), type), ND_CLASS_IN);
    return mempcpy(nd_put16(nd_put32(at, ND_OVERRIDE_TTL_S), len), bytes, len);
}

/* Writes the override's answer in the form of a server's reply, and returns its length. */
static size_t write_reply(const struct nd_override *override, const struct nd_key *key,
                          uint8_t *out)
{
    uint8_t *at = out + nd_query_write(key, 0, false, out);
    uint16_t asked = nd_key_class(key) == ND_CLASS_IN ? nd_key_type(key) : 0, count = 0;

    for (size_t i = 0; i < override->address_count; i++) {
        const union nd_addr *address = &override->addresses[i];
        uint16_t type = address->sa.sa_family == AF_INET ? ND_TYPE_A : ND_TYPE_AAAA;
        if (asked == type || asked == ND_TYPE_ANY) {
            at = put_address(at, type, address);
            count++;
        }
    }
    nd_put16(out + ND_AT_FLAGS,
             ND_FLAG_QR | (override->kind == ND_BLOCK ? ND_NXDOMAIN : ND_NOERROR));
    nd_put16(out + ND_AT_COUNTS, count);
    return at - out;
}

/* Parsing cannot fail, since write_reply has just built the message. */
static const struct nd_answer *own_answer(struct nd_context *cx, const struct nd_override *override,
                                          const struct nd_key *key)
{
    struct nd_answer_facts facts;
    nd_answer_parse(key, cx->message, write_reply(override, key, cx->message), &cx->overridden.end,
                    &facts);
    return &cx->overridden.end.answer;
}

/* Returns the real answer's aliases up to the overridden name, followed by the override's answer,
 * so that the reply shows which name is overridden. Returns NULL if that would be too long. */
static const struct nd_answer *answer_after_aliases(struct nd_context *cx,
                                                    const struct nd_override *override,
                                                    const struct nd_answer *real,
                                                    const struct nd_chain *chain)
{
    struct nd_answer_facts facts;
    int ret = nd_answer_join(real, chain->aliases, own_answer(cx, override, &chain->key),
                             &cx->overridden.joined, &facts);
    return ret == 0 ? &cx->overridden.joined.answer : NULL;
}

static uint32_t ttl_s_of(const struct nd_override *override, uint64_t now_ms)
{
    uint64_t left_s = override->ends_ms > now_ms ? (override->ends_ms - now_ms) / 1000 : 0;
    return ND_CLAMP(left_s, 1, ND_OVERRIDE_TTL_S);
}

bool nd_override_delivery(struct nd_context *cx, const struct nd_key *key,
                          struct nd_delivery *delivery)
{
    struct nd_chain chain = { .aliases = 0 };
    const struct nd_override *override =
        delivery->answer ? nd_overrides_find_on_chain(&cx->overrides, delivery->answer, &chain)
                         : nd_overrides_find(&cx->overrides, key);
    if (!override)
        return false;

    const struct nd_answer *joined =
        chain.aliases ? answer_after_aliases(cx, override, delivery->answer, &chain) : NULL;
    uint32_t ttl_s = ttl_s_of(override, cx->now_ms);
    bool is_block = override->kind == ND_BLOCK;

    delivery->outcome = is_block ? ND_OUTCOME_BLOCKED : ND_OUTCOME_PINNED;
    delivery->answer = joined ?: own_answer(cx, override, key);
    delivery->ttl_s = joined ? ND_CLAMP(delivery->ttl_s, 1, ttl_s) : ttl_s;
    delivery->turn = is_block ? cx->stats->blocked_answers++ : cx->stats->pinned_answers++;
    return true;
}
