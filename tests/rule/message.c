#include "message.h"

#include <string.h>

#include "util/macro.h"

#define POINTER_TO_QUESTION (0xc000 | ND_HEADER_SIZE)

struct text question_text(const struct names *names, struct question question)
{
    struct text text;
    snprintf(text.s, sizeof(text.s), "%s %s", names_text(names, question.name),
             question.alias  ? "CNAME"
             : question.aaaa ? "AAAA"
                             : "A");
    return text;
}

struct text response_text(const struct response *response)
{
    static const char *const kinds[] = { "silence", "", "port closed", "hung up", "looped" };
    static const char *const rcodes[] = { "NOERROR",  "FORMERR", "SERVFAIL",
                                          "NXDOMAIN", "NOTIMP",  "REFUSED" };
    struct text text;
    if (response->kind != RESPONSE_MESSAGE)
        snprintf(text.s, sizeof(text.s), "%s", kinds[response->kind]);
    else
        snprintf(text.s, sizeof(text.s), "%s, %u addresses%s%s",
                 response->rcode < ND_LEN(rcodes) ? rcodes[response->rcode] : "error",
                 response->address_count, response->truncated ? ", TC" : "",
                 response->lame ? ", lame" : "");
    return text;
}

struct nd_key message_key(const struct names *names, struct question question)
{
    uint8_t wire[ND_NAME_MAX] = { 0 }, *at = wire;
    for (const char *label = names_text(names, question.name); *label; label++) {
        size_t len = strcspn(label, ".");
        *at++ = len;
        at = mempcpy(at, label, len);
        label += len;
    }

    struct nd_key key = { 0 };
    uint16_t type = question.aaaa ? ND_TYPE_AAAA : ND_TYPE_A;
    nd_key_init(&key, wire, question.alias ? ND_TYPE_CNAME : type, ND_CLASS_IN);
    return key;
}

struct question message_question(const struct names *names, const struct nd_key *key)
{
    char text[ND_NAME_MAX + 1] = "", *at = text;
    for (const uint8_t *label = key->question; *label; label += 1 + *label) {
        at = mempcpy(at, label + 1, *label);
        *at++ = '.';
    }

    uint16_t type = nd_key_type(key);
    bool is_modelled = type == ND_TYPE_A || type == ND_TYPE_AAAA || type == ND_TYPE_CNAME;
    int name = is_modelled ? names_find(names, text) : NAME_FOREIGN;
    if (name == NAME_FOREIGN)
        return (struct question){ .name = name };
    return (struct question){ name, type != ND_TYPE_A, type == ND_TYPE_CNAME };
}

/* Writes a record's type, class, TTL and data length, and returns where its data goes. */
static uint8_t *put_fixed(uint8_t *at, uint16_t type, uint16_t class, uint32_t ttl_s, uint16_t len)
{
    return nd_put16(nd_put32(nd_put16(nd_put16(at, type), class), ttl_s), len);
}

size_t message_write(const struct response *response, const struct nd_key *key, unsigned ttl_s,
                     uint8_t out[static MESSAGE_MAX])
{
    bool has_soa = nd_rcode_is_answer(response->rcode) && !response->address_count &&
                   !response->truncated && !response->lame;
    memset(out, 0, MESSAGE_MAX);
    uint8_t *at =
        nd_put16(out + ND_AT_FLAGS, ND_FLAG_QR | ND_FLAG_RD | (response->lame ? 0 : ND_FLAG_RA) |
                                        (response->truncated ? ND_FLAG_TC : 0) | response->rcode);
    at = nd_put16(nd_put16(at, 1), response->address_count);
    at = nd_put16(nd_put16(at, has_soa), response->opt != OPT_NONE);
    at = mempcpy(at, key->question, key->len);

    /* An address begins with its own index and the number of its name. */
    for (unsigned i = 0; i < response->address_count; i++) {
        uint16_t len = response->question.aaaa ? 16 : 4;
        at = nd_put16(at, POINTER_TO_QUESTION);
        at = put_fixed(at, nd_key_type(key), ND_CLASS_IN, ttl_s, len);
        nd_put16(nd_put16(at, 0x0a00 | i), response->host);
        at += len;
    }
    if (has_soa) {
        at = put_fixed(at + 1, ND_TYPE_SOA, ND_CLASS_IN, ttl_s - response->age_s, 22);
        at = nd_put32(at + 18, ttl_s);
    }
    if (response->opt == OPT_PRESENT)
        at = put_fixed(at + 1, ND_TYPE_OPT, ND_UDP_MAX, 0, 0);
    return at - out;
}

static const uint8_t *skip_name(const uint8_t *at)
{
    while (*at && *at <= ND_LABEL_MAX)
        at += 1 + *at;
    return at + (*at ? 2 : 1);
}

struct response message_read(const struct names *names, const uint8_t *msg, size_t len)
{
    struct nd_key key;
    if (nd_key_read(&key, msg, len, 0) < 0)
        abort();

    uint16_t flags = nd_get16(msg + ND_AT_FLAGS);
    struct response response = {
        .kind = RESPONSE_MESSAGE,
        .question = message_question(names, &key),
        .rcode = flags & ND_RCODE_MASK,
        .address_count = nd_get16(msg + ND_AT_COUNTS),
        .truncated = flags & ND_FLAG_TC,
    };
    response.lame = response.rcode == ND_NOERROR && !response.address_count &&
                    !(flags & (ND_FLAG_AA | ND_FLAG_RA));
    if (response.address_count)
        response.host = nd_get16(skip_name(msg + ND_HEADER_SIZE + key.len) + ND_RR_FIXED_SIZE + 2);
    return response;
}
