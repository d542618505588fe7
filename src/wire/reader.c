#include "wire/reader.h"

#include <string.h>

#define POINTER 0xc0
#define MAX_POINTERS (ND_NAME_MAX / 2) /* one for each label that a name can have */

size_t nd_read_name(struct nd_reader *reader, uint8_t out[static ND_NAME_MAX])
{
    const uint8_t *msg = reader->msg;
    size_t at = reader->at, len = 0;

    for (int pointers = 0; at < reader->end && pointers <= MAX_POINTERS; pointers++) {
        size_t start = at;
        while (at < reader->end && msg[at] && msg[at] <= ND_LABEL_MAX)
            at += 1 + msg[at];
        if (at >= reader->end || len + (at - start) >= ND_NAME_MAX)
            break;
        memcpy(out + len, msg + start, at - start);
        len += at - start;

        if (!msg[at]) {
            if (!pointers)
                reader->at = at + 1;
            out[len] = 0;
            return len + 1;
        }

        if (msg[at] < POINTER || at + 2 > reader->end)
            break;
        if (!pointers)
            reader->at = at + 2;
        at = nd_get16(msg + at) & 0x3fff;
        if (at < ND_HEADER_SIZE || at >= start)
            break;
    }

    nd_read_fail(reader);
    out[0] = 0;
    return 1;
}

bool nd_read_record(struct nd_reader *reader, struct nd_record *out)
{
    nd_read_name(reader, out->owner);
    out->type = nd_read16(reader);
    out->class = nd_read16(reader);
    out->ttl = nd_read32(reader);
    size_t len = nd_read16(reader);
    out->data = (struct nd_reader){ .msg = reader->msg, .at = reader->at, .end = reader->at + len };
    nd_read_bytes(reader, len);
    return !reader->failed;
}

bool nd_read_edns(struct nd_record *opt, struct nd_edns *out)
{
    *out = (struct nd_edns){
        .udp_size = opt->class,
        .rcode_high = opt->ttl >> 24,
        .version = opt->ttl >> 16,
        .dnssec_ok = opt->ttl & ND_EDNS_DO,
        .ede = ND_EDE_NONE,
    };

    /* Only version 0 says what the data looks like. */
    while (out->version == 0 && nd_read_left(&opt->data)) {
        uint16_t code = nd_read16(&opt->data);
        uint16_t len = nd_read16(&opt->data);
        const uint8_t *value = nd_read_bytes(&opt->data, len);
        if (value && code == ND_OPTION_EDE && len >= 2 && out->ede == ND_EDE_NONE)
            out->ede = nd_get16(value);
    }
    return !opt->data.failed && opt->owner[0] == 0;
}
