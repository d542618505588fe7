#include "zone.h"

#include <arpa/nameser.h>
#include <ctype.h>
#include <string.h>
#include <strings.h>

/* Header fields, by offset. */
enum {
    FLAGS = 2,
    QDCOUNT = 4,
    ANCOUNT = 6,
    ARCOUNT = 10
};

enum {
    FLAG_QR = 0x8000,
    FLAG_TC = 0x0200,
    FLAG_RD = 0x0100,
    FLAG_RA = 0x0080,
    RCODE_MASK = 0x000f,
    POINTER = 0xc000,
    EDNS_SIZE = 1232,
    FIRST_NETWORK = 10,
    LARGE_ADDRESSES = 24,
    HOST_DIGITS = 8,
    NAMESPACE_DIGITS = 2,
    SERVICES_PER_NAMESPACE = 10000,
};

enum presence {
    ABSENT,
    EMPTY,
    ADDRESSED
};

/* Names in wire form: the NUL of each string is its root label. */
static const char host_pattern[] = "\11h00000000\5bench\7example";
static const char host_zone[] = "\5bench\7example";
static const char host_tld[] = "\7example";
static const char cluster_zone[] = "\7cluster\5local";
static const char service_zone[] = "\3svc\7cluster\5local";
static const char default_namespace[] = "\7default\3svc\7cluster\5local";
static const char *const outside_tlds[] = { "\3com", "\3net", "\3org", "\2io", "\3dev" };

_Static_assert(ZONE_QUERY_SIZE == NS_HFIXEDSZ + sizeof(host_pattern) + NS_QFIXEDSZ, "query size");

static uint16_t get16(const uint8_t *at)
{
    return (uint16_t)(at[0] << 8 | at[1]);
}

static uint32_t get32(const uint8_t *at)
{
    return (uint32_t)get16(at) << 16 | get16(at + 2);
}

static uint8_t *put16(uint8_t *at, uint32_t value)
{
    at[0] = (uint8_t)(value >> 8);
    at[1] = (uint8_t)value;
    return at + 2;
}

static uint8_t *put32(uint8_t *at, uint32_t value)
{
    return put16(put16(at, value >> 16), value);
}

static uint8_t *put_header(uint8_t *at, uint16_t id, uint16_t flags, uint16_t answers,
                           bool authority, bool additional)
{
    at = put16(put16(at, id), flags);
    return put16(put16(put16(put16(at, 1), answers), authority), additional);
}

/* Writes all of a record except its data. `owner` is the offset of a name in the message. */
static uint8_t *put_record(uint8_t *at, size_t owner, uint16_t type, uint32_t ttl_s,
                           uint16_t data_len)
{
    at = put16(at, POINTER | (uint32_t)owner);
    at = put16(put16(at, type), ns_c_in);
    return put16(put32(at, ttl_s), data_len);
}

static uint8_t *put_soa(uint8_t *at, size_t owner, uint32_t ttl_s, uint32_t minimum_s)
{
    enum {
        NUMBERS = 5
    };

    at = put_record(at, owner, ns_t_soa, ttl_s, 2 + NUMBERS * NS_INT32SZ);
    *at++ = 0; /* MNAME */
    *at++ = 0; /* RNAME */

    for (int i = 0; i < NUMBERS - 1; i++)
        at = put32(at, 86400);
    return put32(at, minimum_s);
}

static uint8_t *put_opt(uint8_t *at)
{
    *at++ = 0;
    at = put16(put16(at, ns_t_opt), EDNS_SIZE);
    return put16(put32(at, 0), 0);
}

static bool name_equals(const uint8_t *name, const char *other)
{
    return strcasecmp((const char *)name, other) == 0;
}

static const uint8_t *parent_of(const uint8_t *name)
{
    return name + 1 + *name;
}

/* Whether the first label of `name` is `prefix` and then a number of `digits` digits. */
static bool parse_label(const uint8_t *name, const char *prefix, size_t digits, uint32_t *number)
{
    size_t prefix_len = strlen(prefix);
    if (name[0] != prefix_len + digits ||
        strncasecmp((const char *)name + 1, prefix, prefix_len) != 0)
        return false;

    *number = 0;
    for (const uint8_t *digit = name + 1 + prefix_len; digit < parent_of(name); digit++) {
        if (!isdigit(*digit))
            return false;
        *number = *number * 10 + (uint32_t)(*digit - '0');
    }
    return *number < ZONE_HOSTS_MAX;
}

static bool parse_host(const uint8_t *name, uint32_t *host)
{
    return parse_label(name, "h", HOST_DIGITS, host) && name_equals(parent_of(name), host_zone);
}

static bool parse_namespace(const uint8_t *name, uint32_t *number)
{
    return parse_label(name, "ns", NAMESPACE_DIGITS, number) &&
           name_equals(parent_of(name), service_zone);
}

static bool parse_service(const uint8_t *name, uint32_t *service)
{
    uint32_t home = 0;
    return parse_label(name, "s", HOST_DIGITS, service) &&
           parse_namespace(parent_of(name), &home) && *service / SERVICES_PER_NAMESPACE == home;
}

static bool has_outside_tld(const uint8_t *name)
{
    while (*name && *parent_of(name))
        name = parent_of(name);
    for (size_t i = 0; i < sizeof(outside_tlds) / sizeof(*outside_tlds); i++) {
        if (name_equals(name, outside_tlds[i]))
            return true;
    }
    return false;
}

/* Finds out whether a name exists. For ADDRESSED, it sets `host` to the host whose addresses the
 * name has. */
static enum presence look_up(const uint8_t *name, uint32_t *host)
{
    if (parse_host(name, host) || parse_service(name, host))
        return ADDRESSED;
    if (has_outside_tld(name))
        return parse_label(name, "h", HOST_DIGITS, host) ? ADDRESSED : EMPTY;

    uint32_t number = 0;
    bool is_parent = name_equals(name, host_tld) || name_equals(name, service_zone) ||
                     name_equals(name, default_namespace) || parse_namespace(name, &number);
    return is_parent ? EMPTY : ABSENT;
}

/* Returns the suffix of `name` that owns its SOA record: one of the two zones, or else the root. */
static const uint8_t *find_apex(const uint8_t *name)
{
    while (*name && !name_equals(name, host_zone) && !name_equals(name, cluster_zone))
        name = parent_of(name);
    return name;
}

static uint16_t count_addresses(uint32_t host)
{
    return host < ZONE_FIRST_LARGE ? 1 : LARGE_ADDRESSES;
}

uint32_t zone_address(uint32_t host, uint32_t index)
{
    return (FIRST_NETWORK + index) << 24 | host;
}

uint16_t zone_message_id(const uint8_t *message)
{
    return get16(message);
}

void zone_write_query(uint8_t query[ZONE_QUERY_SIZE], uint16_t id, uint32_t host)
{
    uint8_t *name = put_header(query, id, FLAG_RD, false, false, false);
    memcpy(name, host_pattern, sizeof(host_pattern));
    for (uint8_t *digit = name + 1 + HOST_DIGITS; host > 0; host /= 10)
        *digit-- = (uint8_t)('0' + host % 10);
    put16(put16(name + sizeof(host_pattern), ns_t_a), ns_c_in);
}

/* Returns the end of the record at `at`, or NULL unless it is an address of `name`. */
static const uint8_t *read_address(const uint8_t *at, const uint8_t *end, const uint8_t *name,
                                   uint32_t *address)
{
    bool compressed = end - at >= NS_INT16SZ && get16(at) == (POINTER | NS_HFIXEDSZ);
    size_t owner_len = compressed ? NS_INT16SZ : sizeof(host_pattern);
    if ((size_t)(end - at) < owner_len + NS_RRFIXEDSZ + NS_INADDRSZ ||
        (!compressed && memcmp(at, name, owner_len) != 0))
        return NULL;

    const uint8_t *fields = at + owner_len;
    const uint8_t *data = fields + NS_RRFIXEDSZ;
    if (get16(fields) != ns_t_a || get16(fields + NS_INT16SZ) != ns_c_in ||
        get16(data - NS_INT16SZ) != NS_INADDRSZ)
        return NULL;
    *address = get32(data);
    return data + NS_INADDRSZ;
}

bool zone_check_reply(const uint8_t query[ZONE_QUERY_SIZE], const uint8_t *reply, size_t len)
{
    const uint8_t *name = query + NS_HFIXEDSZ;
    uint32_t host = 0;
    if (len < ZONE_QUERY_SIZE + NS_INT16SZ || !parse_host(name, &host))
        return false;
    if (get16(reply) != get16(query) ||
        (get16(reply + FLAGS) & (FLAG_QR | FLAG_TC | RCODE_MASK)) != FLAG_QR ||
        get16(reply + QDCOUNT) != 1 || get16(reply + ANCOUNT) != count_addresses(host) ||
        memcmp(reply + NS_HFIXEDSZ, name, ZONE_QUERY_SIZE - NS_HFIXEDSZ) != 0)
        return false;

    /* Each address must come once, in any order. */
    const uint8_t *at = reply + ZONE_QUERY_SIZE;
    for (uint32_t missing = (1U << count_addresses(host)) - 1; missing;) {
        uint32_t address = 0;
        at = read_address(at, reply + len, name, &address);
        uint32_t index = (address >> 24) - FIRST_NETWORK;
        if (!at || index >= LARGE_ADDRESSES || !(missing & 1U << index) ||
            address != zone_address(host, index))
            return false;
        missing &= ~(1U << index);
    }
    return true;
}

bool zone_parse_question(const uint8_t *query, size_t len, struct question *out)
{
    if (len < NS_HFIXEDSZ || get16(query + FLAGS) & FLAG_QR || get16(query + QDCOUNT) != 1)
        return false;

    size_t root = NS_HFIXEDSZ;
    while (root < len && query[root] > 0 && query[root] <= NS_MAXLABEL)
        root += 1U + query[root];

    size_t name_len = root + 1 - NS_HFIXEDSZ;
    if (root + 1 + NS_QFIXEDSZ > len || query[root] != 0 || name_len > NS_MAXCDNAME)
        return false;

    *out = (struct question){
        .query = query,
        .name_len = name_len,
        .type = get16(query + root + 1),
        .edns = get16(query + ARCOUNT) > 0,
    };
    return true;
}

uint64_t zone_hash_question(const struct question *question)
{
    /* FNV-1a */
    const uint64_t prime = UINT64_C(0x100000001b3);
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < question->name_len; i++)
        hash = (hash ^ (uint64_t)tolower(question->query[NS_HFIXEDSZ + i])) * prime;
    return (hash ^ question->type) * prime;
}

size_t zone_write_reply(uint8_t reply[ZONE_REPLY_MAX], const struct question *question,
                        uint32_t ttl_s, uint32_t full_ttl_s)
{
    const uint8_t *query = question->query;
    const uint8_t *name = query + NS_HFIXEDSZ;
    const uint8_t *apex = find_apex(name);

    uint32_t host = 0;
    enum presence presence = look_up(name, &host);
    bool exists = presence != ABSENT || name == apex;
    uint16_t answers =
        presence == ADDRESSED && question->type == ns_t_a ? count_addresses(host) : 0;
    uint16_t flags = FLAG_QR | FLAG_RA | (get16(query + FLAGS) & FLAG_RD) |
                     (exists ? ns_r_noerror : ns_r_nxdomain);

    uint8_t *at = put_header(reply, get16(query), flags, answers, !answers, question->edns);
    at = mempcpy(at, name, question->name_len + NS_QFIXEDSZ);
    for (uint32_t i = 0; i < answers; i++)
        at = put32(put_record(at, NS_HFIXEDSZ, ns_t_a, ttl_s, NS_INADDRSZ), zone_address(host, i));
    if (!answers)
        at = put_soa(at, (size_t)(apex - query), ttl_s, full_ttl_s);
    if (question->edns)
        at = put_opt(at);
    return (size_t)(at - reply);
}
