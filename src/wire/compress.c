#include "wire/compress.h"

#include <string.h>

#include "wire/dns.h"

#define POINTER 0xc000
#define POINTER_REACH 0x4000
#define MAX_PROBES 32 /* limits the cost of hash collisions; a label past it is not compressed */

void nd_compress_init(struct nd_compressor *out, uint8_t *body, size_t expected_len)
{
    size_t slots = 64;
    while (slots < expected_len && slots < ND_SUFFIX_SLOTS)
        slots *= 2;

    out->body = body;
    out->len = 0;
    out->full = false;
    out->mask = slots - 1;
    memset(out->suffixes, 0, slots * sizeof(out->suffixes[0]));
}

void nd_compress_bytes(struct nd_compressor *out, const uint8_t *bytes, size_t len)
{
    out->full |= ND_HEADER_SIZE + out->len + len > ND_MESSAGE_MAX;
    if (out->full || !bytes)
        return;
    memcpy(out->body + out->len, bytes, len);
    out->len += len;
}

/* Returns the slot that holds the suffix, or the free slot where it belongs, or -1 if there are too
 * many collisions. */
static int find_slot(const struct nd_compressor *out, const uint8_t *label, size_t rest)
{
    uint32_t hash = rest;
    for (size_t i = 0; i <= *label; i++)
        hash = (hash ^ label[i]) * 0x9e3779b1;

    for (size_t probe = 0; probe < MAX_PROBES; probe++) {
        size_t slot = ((hash >> 16) + probe) & out->mask;
        if (!out->suffixes[slot].at)
            return slot;

        const uint8_t *known = out->body + out->suffixes[slot].at - ND_HEADER_SIZE;
        if (out->suffixes[slot].rest == rest && *known == *label &&
            memcmp(known + 1, label + 1, *label) == 0)
            return slot;
    }
    return -1;
}

size_t nd_compress_name(struct nd_compressor *out, const uint8_t *name, bool may_shorten)
{
    uint8_t starts[ND_NAME_MAX / 2 + 1] = { 0 };
    size_t labels = 0;
    for (; name[starts[labels]]; labels++)
        starts[labels + 1] = starts[labels] + 1 + name[starts[labels]];

    /* From the root outwards, find the longest suffix that has been written. */
    size_t rest = 0, unknown = labels;
    for (; unknown > 0; unknown--) {
        int slot = find_slot(out, name + starts[unknown - 1], rest);
        if (slot < 0 || !out->suffixes[slot].at)
            break;
        rest = out->suffixes[slot].at;
    }

    size_t name_at = ND_HEADER_SIZE + out->len;
    if (rest && may_shorten) {
        uint8_t pointer[2];
        nd_put16(pointer, POINTER | rest);
        nd_compress_bytes(out, name, starts[unknown]);
        nd_compress_bytes(out, pointer, sizeof(pointer));
    } else {
        nd_compress_bytes(out, name, starts[labels] + 1);
    }

    while (unknown-- > 0 && !out->full) {
        size_t at = name_at + starts[unknown];
        int slot = at < POINTER_REACH ? find_slot(out, name + starts[unknown], rest) : -1;
        if (slot >= 0) {
            out->suffixes[slot].at = at;
            out->suffixes[slot].rest = rest;
        }
        rest = at;
    }
    return rest;
}
