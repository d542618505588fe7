/* A server's reply is rewritten rather than copied, for two reasons. Some servers compress names
 * poorly, and a client that is limited to 512 bytes needs the best compression. And a server's
 * compression pointer might lead into bytes that neardns changes later, such as a TTL. */
#include "wire/answer.h"

#include <errno.h>
#include <string.h>

#include "util/hash.h"
#include "util/macro.h"
#include "wire/compress.h"
#include "wire/name.h"
#include "wire/reader.h"

/* The record types whose data we must understand. Only RFC 1035's may be compressed, but some
 * servers compress the later ones, so their names are expanded (RFC 3597 section 4).
 *
 *   c  a name that may be compressed     1 2 4  that many bytes
 *   n  a name that may not               s      a string; S: any number     *  any bytes */
static const char *const layouts[] = {
    [2] = "c",          /* NS */
    [3] = "c",          /* MD */
    [4] = "c",          /* MF */
    [5] = "c",          /* CNAME */
    [6] = "cc44444",    /* SOA */
    [7] = "c",          /* MB */
    [8] = "c",          /* MG */
    [9] = "c",          /* MR */
    [12] = "c",         /* PTR */
    [14] = "cc",        /* MINFO */
    [15] = "2c",        /* MX */
    [16] = "S",         /* TXT */
    [17] = "nn",        /* RP */
    [18] = "2n",        /* AFSDB */
    [21] = "2n",        /* RT */
    [24] = "2114442n*", /* SIG */
    [26] = "2nn",       /* PX */
    [30] = "n*",        /* NXT */
    [33] = "222n",      /* SRV */
    [35] = "22sssn",    /* NAPTR */
    [36] = "2n",        /* KX */
    [39] = "n",         /* DNAME */
    [46] = "2114442n*", /* RRSIG */
    [47] = "n*",        /* NSEC */
};

struct rewrite {
    const struct nd_key *key;
    struct nd_answer *answer;
    struct nd_answer_facts *facts;
    bool has_asked_type;
    size_t address_owner, address_size, addresses_end;
    struct nd_compressor out;
};

static bool is_address(const struct nd_record *record)
{
    return record->class == ND_CLASS_IN &&
           (record->type == ND_TYPE_A || record->type == ND_TYPE_AAAA);
}

static const char *layout_of(const struct nd_record *record)
{
    if (is_address(record))
        return record->type == ND_TYPE_A ? "4" : "4444";
    if (record->type == ND_TYPE_A && record->class == ND_CLASS_CH)
        return "n2";
    return record->type < ND_LEN(layouts) && layouts[record->type] ? layouts[record->type] : "*";
}

static void copy_bytes(struct nd_compressor *out, struct nd_reader *data, size_t len)
{
    nd_compress_bytes(out, nd_read_bytes(data, len), len);
}

static void copy_string(struct nd_compressor *out, struct nd_reader *data)
{
    uint8_t len = nd_read8(data);
    nd_compress_bytes(out, &len, 1);
    copy_bytes(out, data, len);
}

static bool copy_data(struct nd_compressor *out, struct nd_reader *data, const char *layout)
{
    for (uint8_t name[ND_NAME_MAX]; *layout; layout++) {
        switch (*layout) {
        case 'c':
        case 'n':
            nd_read_name(data, name);
            nd_compress_name(out, name, *layout == 'c');
            break;
        case 's':
            copy_string(out, data);
            break;
        case 'S':
            while (nd_read_left(data))
                copy_string(out, data);
            break;
        case '*':
            copy_bytes(out, data, nd_read_left(data));
            break;
        default:
            copy_bytes(out, data, *layout - '0');
        }
    }
    return !data->failed && !nd_read_left(data) && !out->full;
}

/* Counts an address record among those that can be rotated. They must have the same owner and size
 * as the first, and follow it at even spacing. */
static void note_address(struct rewrite *rewrite, size_t owner, size_t data_at)
{
    struct nd_answer *answer = rewrite->answer;
    size_t size = rewrite->out.len - data_at;
    if (!answer->address_count) {
        answer->address_at = data_at;
        rewrite->address_owner = owner;
        rewrite->address_size = size;
    } else if (owner != rewrite->address_owner || size != rewrite->address_size ||
               data_at != rewrite->addresses_end + ND_ADDRESS_GAP) {
        return;
    }
    answer->address_count++;
    rewrite->addresses_end = rewrite->out.len;
}

static bool is_denial(const struct rewrite *rewrite)
{
    return nd_answer_rcode(rewrite->answer) == ND_NXDOMAIN || !rewrite->has_asked_type;
}

static bool copy_record(struct rewrite *rewrite, enum nd_record_section section,
                        struct nd_record *record)
{
    struct nd_compressor *out = &rewrite->out;
    struct nd_answer_facts *facts = rewrite->facts;

    size_t owner = nd_compress_name(out, record->owner, true);
    uint8_t fixed[ND_RR_FIXED_SIZE] = { 0 };
    nd_put16(nd_put16(fixed, record->type), record->class);
    nd_compress_bytes(out, fixed, sizeof(fixed));

    size_t data_at = out->len;
    if (!copy_data(out, &record->data, layout_of(record)))
        return false;
    nd_put16(out->body + data_at - 2, out->len - data_at);
    rewrite->answer->counts[section]++;
    facts->ttl_s = ND_MIN(facts->ttl_s, record->ttl);

    uint16_t asked_type = nd_key_type(rewrite->key);
    if (section == ND_SECTION_ANSWER && (record->type == asked_type || asked_type == ND_TYPE_ANY)) {
        rewrite->has_asked_type = true;
        if (is_address(record))
            note_address(rewrite, owner, data_at);
    } else if (section == ND_SECTION_AUTHORITY && record->type == ND_TYPE_SOA) {
        facts->has_soa = true;
        if (is_denial(rewrite)) {
            facts->soa_minimum_s = nd_get32(out->body + out->len - 4);
            facts->ttl_s = ND_MIN(facts->ttl_s, facts->soa_minimum_s);
        }
    } else if (section == ND_SECTION_ANSWER && record->type == ND_TYPE_CNAME) {
        facts->has_alias = true;
    }
    return true;
}

static bool take_record(struct rewrite *rewrite, enum nd_record_section section,
                        struct nd_record *record)
{
    if (record->type == ND_TYPE_TSIG)
        return true;
    if (record->type != ND_TYPE_OPT)
        return copy_record(rewrite, section, record);

    struct nd_edns edns;
    if (rewrite->facts->has_opt || section != ND_SECTION_ADDITIONAL || !nd_read_edns(record, &edns))
        return false;
    rewrite->facts->has_opt = true;
    rewrite->facts->rcode |= edns.rcode_high << 4;
    rewrite->facts->ede = edns.ede;
    return true;
}

static void begin_rewrite(struct rewrite *rewrite, const struct nd_key *key, uint16_t flags,
                          size_t expected_len, struct nd_answer *answer,
                          struct nd_answer_facts *facts)
{
    *answer = (struct nd_answer){ .flags = flags | key->bits };
    *facts = (struct nd_answer_facts){ .rcode = flags & ND_RCODE_MASK,
                                       .ede = ND_EDE_NONE,
                                       .ttl_s = UINT32_MAX };

    /* The fields are set one by one, because an initializer would clear the compressor's whole
     * table, which is large. */
    memset(rewrite, 0, offsetof(struct rewrite, out));
    rewrite->key = key;
    rewrite->answer = answer;
    rewrite->facts = facts;
    nd_compress_init(&rewrite->out, answer->body, expected_len);
    nd_compress_name(&rewrite->out, key->question, false);
    nd_compress_bytes(&rewrite->out, key->question + key->len - 4, 4);
}

int nd_answer_parse(const struct nd_key *key, const uint8_t *msg, size_t len,
                    union nd_answer_buffer *out, struct nd_answer_facts *facts)
{
    if (len < ND_HEADER_SIZE)
        return -EBADMSG;
    uint16_t flags = nd_get16(msg + ND_AT_FLAGS);
    int rcode = flags & ND_RCODE_MASK;
    bool has_question = nd_key_matches(key, msg, len);
    bool is_bare = nd_get16(msg + ND_AT_QDCOUNT) == 0;
    if ((flags & (ND_FLAG_QR | ND_OPCODE_MASK)) != ND_FLAG_QR || !(has_question || is_bare))
        return -EBADMSG;

    struct nd_answer *answer = &out->answer;
    struct rewrite rewrite;
    begin_rewrite(&rewrite, key, rcode | (flags & ND_FLAG_AD), len, answer, facts);

    struct nd_reader reader = { .msg = msg, .at = ND_HEADER_SIZE, .end = len };
    nd_read_bytes(&reader, has_question ? key->len : 0);
    for (size_t section = 0; section < ND_SECTIONS; section++) {
        for (size_t n = nd_get16(msg + ND_AT_COUNTS + 2 * section); n > 0; n--) {
            struct nd_record record;
            if (!nd_read_record(&reader, &record) || !take_record(&rewrite, section, &record))
                return -EBADMSG;
        }
    }
    answer->len = rewrite.out.len;

    /* Only now is the rcode complete: OPT holds its high bits. */
    if (is_bare && nd_rcode_is_answer(facts->rcode))
        return -EBADMSG;

    /* Stub resolvers ignore bytes after the last record, so a reply with such bytes is passed on,
     * but with a TTL of 0. */
    if (nd_read_left(&reader))
        facts->ttl_s = 0;
    facts->negative = is_denial(&rewrite);
    facts->recursive = flags & ND_FLAG_RA;
    facts->lame = facts->rcode == ND_NOERROR && !answer->counts[ND_SECTION_ANSWER] &&
                  !(flags & (ND_FLAG_AA | ND_FLAG_RA));
    return 0;
}

struct nd_reader nd_answer_reader(const struct nd_answer *answer)
{
    /* Compression pointers are offsets from the start of the header, which an answer lacks. So
     * `msg` points into the fields before the body, which are never read through it. */
    _Static_assert(offsetof(struct nd_answer, body) >= ND_HEADER_SIZE, "no room for a header");
    return (struct nd_reader){
        .msg = (const uint8_t *)answer + offsetof(struct nd_answer, body) - ND_HEADER_SIZE,
        .at = ND_HEADER_SIZE + nd_name_len(answer->body) + 4,
        .end = ND_HEADER_SIZE + answer->len,
    };
}

void nd_chain_start(struct nd_chain *chain, const struct nd_answer *answer)
{
    chain->aliases = 0;
    nd_answer_key(answer, &chain->key);
}

static void lower_name(uint8_t *name)
{
    for (size_t i = 0, len = nd_name_len(name); i < len; i++)
        name[i] = nd_lower(name[i]);
}

bool nd_chain_step(struct nd_chain *chain, const struct nd_answer *answer)
{
    size_t count = answer->counts[ND_SECTION_ANSWER];
    if (count == answer->address_count || chain->aliases == ND_CHAIN_MAX)
        return false;

    struct nd_key *key = &chain->key;
    struct nd_reader reader = nd_answer_reader(answer);
    for (struct nd_record record; count > 0 && nd_read_record(&reader, &record); count--) {
        if (record.type != ND_TYPE_CNAME)
            continue;
        lower_name(record.owner);
        if (!nd_name_equal(record.owner, key->question))
            continue;

        uint8_t target[ND_NAME_MAX], bits = key->bits;
        chain->aliases++;
        chain->alias = record;
        nd_read_name(&record.data, target);
        lower_name(target);
        nd_key_init(key, target, nd_key_type(key), nd_key_class(key));
        key->bits = bits;
        return true;
    }
    return false;
}

struct nd_key nd_chain_end(const struct nd_answer *answer)
{
    struct nd_chain chain;
    for (nd_chain_start(&chain, answer); nd_chain_step(&chain, answer);)
        continue;
    return chain.key;
}

int nd_answer_join(const struct nd_answer *first, size_t aliases, const struct nd_answer *rest,
                   union nd_answer_buffer *out, struct nd_answer_facts *facts)
{
    struct nd_key key;
    nd_answer_key(first, &key);
    uint16_t flags = nd_answer_rcode(rest) | (first->flags & rest->flags & ND_FLAG_AD) |
                     (first->flags & ND_ANSWER_IN_ORDER) |
                     ((first->flags | rest->flags) & ND_ANSWER_RAISED);
    struct rewrite rewrite;
    begin_rewrite(&rewrite, &key, flags, first->len + rest->len, &out->answer, facts);

    struct nd_chain chain;
    for (nd_chain_start(&chain, first); chain.aliases < aliases && nd_chain_step(&chain, first);)
        if (!copy_record(&rewrite, ND_SECTION_ANSWER, &chain.alias))
            return -EBADMSG;

    struct nd_reader reader = nd_answer_reader(rest);
    for (size_t section = 0; section < ND_SECTIONS; section++) {
        for (size_t n = rest->counts[section]; n > 0; n--) {
            struct nd_record record;
            if (!nd_read_record(&reader, &record) || !copy_record(&rewrite, section, &record))
                return -EBADMSG;
        }
    }
    out->answer.len = rewrite.out.len;
    facts->negative = is_denial(&rewrite);

    /* Reject a loop of aliases. One that spans two zones would otherwise grow with each join. */
    for (nd_chain_start(&chain, &out->answer); nd_chain_step(&chain, &out->answer);)
        if (chain.aliases == ND_CHAIN_MAX)
            return -EBADMSG;
    return 0;
}

static bool stays_without_data(enum nd_record_section section, uint16_t type)
{
    if (section == ND_SECTION_ANSWER)
        return type == ND_TYPE_CNAME || type == ND_TYPE_DNAME;
    return section == ND_SECTION_AUTHORITY && type == ND_TYPE_SOA;
}

int nd_answer_without_data(const struct nd_answer *answer, uint16_t type,
                           union nd_answer_buffer *out)
{
    struct nd_key key;
    nd_answer_key(answer, &key);
    key = nd_key_with_type(&key, type);
    struct nd_answer_facts facts;
    struct rewrite rewrite;
    begin_rewrite(&rewrite, &key, nd_answer_rcode(answer), answer->len, &out->answer, &facts);

    struct nd_reader reader = nd_answer_reader(answer);
    for (size_t section = 0; section < ND_SECTIONS; section++) {
        for (size_t n = answer->counts[section]; n > 0; n--) {
            struct nd_record record;
            if (!nd_read_record(&reader, &record) || (stays_without_data(section, record.type) &&
                                                      !copy_record(&rewrite, section, &record)))
                return -EBADMSG;
        }
    }
    out->answer.len = rewrite.out.len;
    return 0;
}

bool nd_answer_has_data(const struct nd_answer *answer)
{
    size_t at = nd_name_len(answer->body) + 4;
    uint16_t type = nd_get16(answer->body + at - 4);
    for (size_t n = answer->counts[ND_SECTION_ANSWER]; n > 0; n--) {
        at = nd_answer_skip_name(answer->body, at);
        if (nd_get16(answer->body + at) == type || type == ND_TYPE_ANY)
            return nd_answer_rcode(answer) == ND_NOERROR;
        at = nd_answer_skip_data(answer->body, at);
    }
    return false;
}

bool nd_answer_is_for(const struct nd_answer *answer, const struct nd_key *key)
{
    return (answer->flags & ND_KEY_BITS) == key->bits && answer->len >= key->len &&
           memcmp(answer->body, key->question, key->len) == 0;
}

void nd_answer_key(const struct nd_answer *answer, struct nd_key *out)
{
    out->len = nd_name_len(answer->body) + 4;
    out->bits = answer->flags & ND_KEY_BITS;
    memcpy(out->question, answer->body, out->len);
}

static uint64_t mix(uint64_t hash, const void *bytes, size_t len)
{
    return nd_hash(&(struct nd_secret){ .k0 = hash }, bytes, len);
}

/* Hashes a record. Its names are expanded first, because how they are compressed depends on the
 * records before them. */
static uint64_t digest_record(struct nd_record *record)
{
    uint64_t hash = mix((uint32_t)record->type << 16 | record->class, record->owner,
                        nd_name_len(record->owner));
    struct nd_reader *data = &record->data;

    /* Only fields of a fixed size come before a compressed name. */
    for (const char *field = layout_of(record); strchr(field, 'c'); field++) {
        uint8_t name[ND_NAME_MAX];
        if (*field == 'c')
            hash = mix(hash, name, nd_read_name(data, name));
        else
            hash = mix(hash, nd_read_bytes(data, *field - '0'), *field - '0');
    }
    return mix(hash, data->msg + data->at, nd_read_left(data));
}

/* Hashes an answer's records. Their hashes are added, so that their order does not matter. */
static uint64_t digest(const struct nd_answer *answer)
{
    struct nd_reader reader = nd_answer_reader(answer);
    uint64_t sum = 0;
    for (struct nd_record record; nd_read_left(&reader) && nd_read_record(&reader, &record);)
        sum += digest_record(&record);
    return sum;
}

bool nd_answer_same_data(const struct nd_answer *a, const struct nd_answer *b)
{
    return !((a->flags ^ b->flags) & ~ND_ANSWER_MARKS) &&
           memcmp(a->counts, b->counts, sizeof(a->counts)) == 0 && digest(a) == digest(b);
}
