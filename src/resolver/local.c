#include "resolver/local.h"

#include <netinet/in.h>
#include <string.h>

#include "util/macro.h"
#include "wire/name.h"

#define TTL_S 3600

/* What a built-in zone holds. */
enum content {
    LOOPBACK_ADDRESSES, /* every name has 127.0.0.1 and ::1 */
    NO_NAMES,           /* not even the zone's own name exists */
    NO_DATA,            /* every name exists, and has no records */
    REVERSE,            /* empty, except for the PTR record of a loopback address */
};

struct builtin {
    const uint8_t *name;
    size_t len;
    enum content content;
    bool forwardable;       /* a configured zone at or below the name takes its place */
    const uint8_t *pointer; /* the name in a reverse zone that points to localhost, or NULL */
};

#define WIRE(text) ((const uint8_t *)(text))
#define NAME(text) .name = WIRE(text), .len = sizeof(text)

#define LOCALHOST "\011localhost"
#define IN_ADDR_ARPA "\007in-addr\004arpa"
#define ZEROS_3 "\0010\0010\0010"
#define ZEROS_7 ZEROS_3 ZEROS_3 "\0010"
#define IP6_LAST_NIBBLE(digit) \
    "\001" digit ZEROS_3 ZEROS_7 ZEROS_7 ZEROS_7 ZEROS_7 "\003ip6\004arpa"

static const struct builtin builtins[] = {
    /* RFC 6761 */
    { NAME(LOCALHOST), LOOPBACK_ADDRESSES, false, NULL },
    { NAME("\007invalid"), NO_NAMES, false, NULL },

    /* RFC 7686 */
    { NAME("\005onion"), NO_NAMES, true, NULL },

    /* RFC 9462. The upstream's answer would tell clients to bypass neardns and use the upstream's
     * encrypted port. */
    { NAME("\010resolver\004arpa"), NO_DATA, true, NULL },

    /* RFC 6303. The reverse zones of private addresses are left out, because a site's own servers
     * have names for those addresses. */
    { NAME("\003127" IN_ADDR_ARPA), REVERSE, true, WIRE("\0011\0010\0010\003127" IN_ADDR_ARPA) },
    { NAME("\0010" IN_ADDR_ARPA), REVERSE, true, NULL },
    { NAME("\003255\003255\003255\003255" IN_ADDR_ARPA), REVERSE, true, NULL },
    { NAME(IP6_LAST_NIBBLE("1")), REVERSE, true, WIRE(IP6_LAST_NIBBLE("1")) },
    { NAME(IP6_LAST_NIBBLE("0")), REVERSE, true, NULL },
};

/* Returns the built-in zone that answers for the name, or NULL. The memcmp comes first because it
 * rules out nearly every name without stepping through its labels. */
static const struct builtin *builtin_for(const struct nd_key *key, const uint8_t *zone)
{
    size_t len = key->len - 4;
    for (const struct builtin *one = builtins; one < builtins + ND_LEN(builtins); one++)
        if (len >= one->len && memcmp(key->question + len - one->len, one->name, one->len) == 0 &&
            nd_name_within(key->question, one->name))
            return one->forwardable && nd_name_within(zone, one->name) ? NULL : one;
    return NULL;
}

static bool asks_server_id(const struct nd_key *key)
{
    return nd_key_class(key) == ND_CLASS_CH && nd_name_equal(key->question, ND_ID_SERVER);
}

/* Returns the length of the reply so far. */
static size_t begin_reply(const struct nd_key *key, enum nd_rcode rcode, uint8_t *out)
{
    size_t len = nd_query_write(key, 0, false, out);
    nd_put16(out + ND_AT_FLAGS, ND_FLAG_QR | rcode);
    return len;
}

/* Writes a reply with one record, of the name and type that were asked for. */
static size_t write_answer(const struct nd_key *key, const void *data, size_t len, uint8_t *out)
{
    uint8_t *at = out + begin_reply(key, ND_NOERROR, out);
    nd_put16(out + ND_AT_COUNTS, 1);
    at = nd_put16(at, 0xc000 | ND_HEADER_SIZE);
    at = nd_put16(nd_put16(at, nd_key_type(key)), ND_CLASS_IN);
    at = nd_put16(nd_put32(at, TTL_S), len);
    return (uint8_t *)mempcpy(at, data, len) - out;
}

static size_t write_builtin(const struct builtin *builtin, const struct nd_key *key, uint8_t *out)
{
    const uint8_t *name = key->question;
    uint16_t type = nd_key_class(key) == ND_CLASS_IN ? nd_key_type(key) : 0;
    bool exists = builtin->content != NO_NAMES;

    if (builtin->content == LOOPBACK_ADDRESSES) {
        if (type == ND_TYPE_A)
            return write_answer(key, (const uint8_t[]){ 127, 0, 0, 1 }, 4, out);
        if (type == ND_TYPE_AAAA)
            return write_answer(key, &in6addr_loopback, sizeof(in6addr_loopback), out);
    } else if (builtin->content == REVERSE) {
        if (type == ND_TYPE_PTR && builtin->pointer && nd_name_equal(name, builtin->pointer))
            return write_answer(key, LOCALHOST, sizeof(LOCALHOST), out);

        /* NXDOMAIN for a name above the pointer would deny the pointer too (RFC 8020). */
        exists = nd_name_within(builtin->pointer ? builtin->pointer : builtin->name, name);
    }
    return begin_reply(key, exists ? ND_NOERROR : ND_NXDOMAIN, out);
}

bool nd_local_covers(const struct nd_records *records, const struct nd_key *key,
                     const uint8_t *zone)
{
    return asks_server_id(key) || builtin_for(key, zone) ||
           (records && nd_records_cover(records, key, false));
}

/* Whether local records answer the question. Records within a built-in zone take precedence over
 * it. A wildcard or a local zone above the built-in zone does not, since neither is meant to take
 * away `localhost`. */
static bool records_answer(const struct nd_records *records, const struct builtin *builtin,
                           const struct nd_key *key, bool remote)
{
    return records && (builtin ? nd_records_answer_within(records, key, remote, builtin->name)
                               : nd_records_cover(records, key, remote));
}

bool nd_local_alias_leads_out(const struct nd_records *records, const struct nd_key *key,
                              const uint8_t *zone, struct nd_key *target)
{
    return records && nd_records_outside_target(records, key, target) &&
           records_answer(records, builtin_for(key, zone), key, true);
}

size_t nd_local_reply(const struct nd_records *records, const struct nd_key *key,
                      const uint8_t *zone, bool remote, uint8_t *out)
{
    if (asks_server_id(key))
        return begin_reply(key, ND_REFUSED, out);

    const struct builtin *builtin = builtin_for(key, zone);
    if (!records_answer(records, builtin, key, remote))
        return builtin ? write_builtin(builtin, key, out) : 0;

    struct nd_key target;
    return nd_records_outside_target(records, key, &target)
               ? 0
               : nd_records_reply(records, key, remote, out);
}
