/* Reads untrusted DNS messages with bounds checks. After an error the reader stays failed and
 * returns zeroes, so a caller can read several fields and check `failed` once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "wire/dns.h"

struct nd_reader {
    const uint8_t *msg;
    size_t at, end;
    bool failed;
};

struct nd_record {
    uint8_t owner[ND_NAME_MAX];
    uint16_t type, class;
    uint32_t ttl;
    struct nd_reader data;
};

/* What an OPT record says. */
struct nd_edns {
    uint16_t udp_size;
    uint8_t rcode_high, version;
    bool dnssec_ok;
    enum nd_ede ede; /* the first extended error among the options */
};

static inline size_t nd_read_left(const struct nd_reader *reader)
{
    return reader->end - reader->at;
}

static inline void nd_read_fail(struct nd_reader *reader)
{
    reader->failed = true;
    reader->at = reader->end;
}

/* Returns the next `len` bytes. If fewer are left, it returns NULL and the reader fails. */
static inline const uint8_t *nd_read_bytes(struct nd_reader *reader, size_t len)
{
    if (len > nd_read_left(reader)) {
        nd_read_fail(reader);
        return NULL;
    }
    reader->at += len;
    return reader->msg + reader->at - len;
}

static inline uint8_t nd_read8(struct nd_reader *reader)
{
    const uint8_t *at = nd_read_bytes(reader, 1);
    return at ? *at : 0;
}

static inline uint16_t nd_read16(struct nd_reader *reader)
{
    const uint8_t *at = nd_read_bytes(reader, 2);
    return at ? nd_get16(at) : 0;
}

static inline uint32_t nd_read32(struct nd_reader *reader)
{
    const uint8_t *at = nd_read_bytes(reader, 4);
    return at ? nd_get32(at) : 0;
}

static inline uint64_t nd_read64(struct nd_reader *reader)
{
    uint64_t high = nd_read32(reader);
    return high << 32 | nd_read32(reader);
}

/* Reads and decompresses a name, keeping its letter case, and returns its length. A malformed name
 * fails the reader, and reads as the root. */
size_t nd_read_name(struct nd_reader *reader, uint8_t out[static ND_NAME_MAX]);

/* Returns false if the record is malformed or cut short. */
bool nd_read_record(struct nd_reader *reader, struct nd_record *out);

/* Returns false if the OPT record is malformed. */
bool nd_read_edns(struct nd_record *opt, struct nd_edns *out);
