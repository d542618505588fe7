/* Names that are never forwarded: local records, `localhost` and `invalid` (RFC 6761), and
 * `id.server`, which asks who the server itself is (RFC 4892) and so serves as a probe. */
#include <string.h>

#include "resolver/internal.h"

#define LOCAL_TTL_S 3600

static const uint8_t localhost[] = "\011localhost", invalid[] = "\007invalid";

/* Given the reply that a server would give, so that every answer is made the same way. */
static void give_parsed(struct nd_resolver *r, struct nd_request request, const uint8_t *msg,
                        size_t len)
{
    struct nd_answer_facts facts;
    if (nd_answer_parse(&request.query->key, msg, len, &r->parsed, &facts) == 0)
        nd_give_answer(r, request, ND_OUTCOME_LOCAL, &r->parsed.answer, facts.ttl_s,
                       r->stats->local_answers);
    else
        nd_give_error(r, request, ND_OUTCOME_LOCAL, ND_SERVFAIL, ND_EDE_INVALID_DATA);
}

static void give_local(struct nd_resolver *r, struct nd_request request, enum nd_rcode rcode,
                       const void *data, size_t data_len)
{
    const struct nd_key *key = &request.query->key;
    uint8_t msg[ND_UDP_PLAIN_MAX];
    uint8_t *at = msg + nd_query_write(key, 0, false, msg);
    nd_put16(msg + ND_AT_FLAGS, ND_FLAG_QR | rcode);

    if (data) {
        nd_put16(msg + ND_AT_COUNTS, 1);
        at = nd_put16(at, 0xc000 | ND_HEADER_SIZE);
        at = nd_put16(nd_put16(at, nd_key_type(key)), ND_CLASS_IN);
        at = nd_put16(nd_put32(at, LOCAL_TTL_S), data_len);
        at = mempcpy(at, data, data_len);
    }
    give_parsed(r, request, msg, at - msg);
}

static bool give_record(struct nd_resolver *r, struct nd_request request)
{
    const struct nd_key *key = &request.query->key;
    if (!nd_local_covers(r, key))
        return false;

    /* The buffer is free until the parsed answer is written to it. */
    give_parsed(r, request, r->reply, nd_records_reply(r->records, key, r->reply));
    return true;
}

bool nd_local_covers(const struct nd_resolver *r, const struct nd_key *key)
{
    return r->records && nd_records_cover(r->records, key);
}

bool nd_local_answer(struct nd_resolver *r, struct nd_request request)
{
    const struct nd_key *key = &request.query->key;
    uint16_t type = nd_key_class(key) == ND_CLASS_IN ? nd_key_type(key) : 0;

    if (nd_key_class(key) == ND_CLASS_CH && nd_name_equal(key->question, ND_ID_SERVER))
        give_local(r, request, ND_REFUSED, NULL, 0);
    else if (nd_name_within(key->question, invalid))
        give_local(r, request, ND_NXDOMAIN, NULL, 0);
    else if (!nd_name_within(key->question, localhost))
        return give_record(r, request);
    else if (type == ND_TYPE_A)
        give_local(r, request, ND_NOERROR, (const uint8_t[]){ 127, 0, 0, 1 }, 4);
    else if (type == ND_TYPE_AAAA)
        give_local(r, request, ND_NOERROR, &in6addr_loopback, sizeof(in6addr_loopback));
    else
        give_local(r, request, ND_NOERROR, NULL, 0);
    return true;
}
