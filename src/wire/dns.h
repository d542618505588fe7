/* The numbers of the DNS message format (RFC 1035, 6891 and 8914), and big-endian access. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    ND_HEADER_SIZE = 12,
    ND_RR_FIXED_SIZE = 10, /* type, class, TTL and RDLENGTH */
    ND_OPT_SIZE = 1 + ND_RR_FIXED_SIZE,
    ND_LABEL_MAX = 63,
    ND_NAME_MAX = 255,
    ND_QUESTION_MAX = ND_NAME_MAX + 4,
    ND_UDP_PLAIN_MAX = 512,
    ND_UDP_MAX = 1232, /* fits the smallest IPv6 MTU, so it is never fragmented */
    ND_MESSAGE_MAX = 65535,
    ND_DNS_PORT = 53,
    ND_TLS_PORT = 853,
};

/* Offsets in the header. */
enum {
    ND_AT_ID = 0,
    ND_AT_FLAGS = 2,
    ND_AT_QDCOUNT = 4,
    ND_AT_COUNTS = 6, /* of the three record sections */
};

enum nd_record_section {
    ND_SECTION_ANSWER,
    ND_SECTION_AUTHORITY,
    ND_SECTION_ADDITIONAL,
    ND_SECTIONS,
};

enum {
    ND_FLAG_QR = 0x8000,
    ND_OPCODE_MASK = 0x7800,
    ND_FLAG_AA = 0x0400,
    ND_FLAG_TC = 0x0200,
    ND_FLAG_RD = 0x0100,
    ND_FLAG_RA = 0x0080,
    ND_FLAG_AD = 0x0020,
    ND_FLAG_CD = 0x0010,
    ND_RCODE_MASK = 0x000f,
    ND_EDNS_DO = 0x8000,
};

/* The bits of a query that can change its answer, and so are part of the cache key. Their values do
 * not overlap the rcode or the AD flag, so one field can hold all three. */
enum {
    ND_KEY_CD = ND_FLAG_CD,
    ND_KEY_DO = 0x0040,
    ND_KEY_BITS = ND_KEY_CD | ND_KEY_DO,
};

enum nd_rcode {
    ND_NOERROR = 0,
    ND_FORMERR = 1,
    ND_SERVFAIL = 2,
    ND_NXDOMAIN = 3,
    ND_NOTIMP = 4,
    ND_REFUSED = 5,
    ND_YXDOMAIN = 6,
    ND_BADVERS = 16,
};

enum {
    ND_TYPE_A = 1,
    ND_TYPE_NS = 2,
    ND_TYPE_CNAME = 5,
    ND_TYPE_SOA = 6,
    ND_TYPE_PTR = 12,
    ND_TYPE_TXT = 16,
    ND_TYPE_AAAA = 28,
    ND_TYPE_DNAME = 39,
    ND_TYPE_OPT = 41,
    ND_TYPE_DS = 43,
    ND_TYPE_RRSIG = 46,
    ND_TYPE_SVCB = 64,
    ND_TYPE_HTTPS = 65,
    ND_TYPE_TSIG = 250,
    ND_TYPE_IXFR = 251,
    ND_TYPE_AXFR = 252,
    ND_TYPE_ANY = 255,
    ND_CLASS_IN = 1,
    ND_CLASS_CH = 3,
    ND_OPTION_EDE = 15,
};

/* Extended DNS errors. */
enum nd_ede {
    ND_EDE_NONE = -1,
    ND_EDE_OTHER = 0,
    ND_EDE_STALE = 3,
    ND_EDE_FORGED = 4,
    ND_EDE_CACHED_ERROR = 13,
    ND_EDE_BLOCKED = 15,
    ND_EDE_PROHIBITED = 18,
    ND_EDE_STALE_NXDOMAIN = 19,
    ND_EDE_UNREACHABLE = 22,
    ND_EDE_NETWORK_ERROR = 23,
    ND_EDE_INVALID_DATA = 24,
};

/* Whether an rcode is an answer about the name, rather than a report that the server failed. */
static inline bool nd_rcode_is_answer(int rcode)
{
    return rcode == ND_NOERROR || rcode == ND_NXDOMAIN || rcode == ND_YXDOMAIN;
}

static inline uint16_t nd_get16(const uint8_t *at)
{
    return at[0] << 8 | at[1];
}

static inline uint32_t nd_get32(const uint8_t *at)
{
    return (uint32_t)nd_get16(at) << 16 | nd_get16(at + 2);
}

/* Each nd_put function returns the position after the bytes that it wrote. */
static inline uint8_t *nd_put16(uint8_t *at, uint16_t value)
{
    at[0] = value >> 8;
    at[1] = value;
    return at + 2;
}

static inline uint8_t *nd_put32(uint8_t *at, uint32_t value)
{
    return nd_put16(nd_put16(at, value >> 16), value);
}

static inline uint8_t *nd_put64(uint8_t *at, uint64_t value)
{
    return nd_put32(nd_put32(at, value >> 32), value);
}
