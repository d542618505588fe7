/* Writes the body of a DNS message, and compresses its names. Once the message is full, it sets
 * `full` and writes nothing more. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ND_SUFFIX_SLOTS 8192

/* Offsets count from the start of the message, as pointers do. */
struct nd_compressor {
    uint8_t *body;
    size_t len;
    bool full;

    /* A hash table of the names written so far. Each element is the offset of a label, and the
     * offset of the rest of its name, or 0 for the root. */
    size_t mask;
    struct {
        uint16_t at, rest;
    } suffixes[ND_SUFFIX_SLOTS];
};

/* body has room for the largest message. expected_len only sizes the table. */
void nd_compress_init(struct nd_compressor *out, uint8_t *body, size_t expected_len);

void nd_compress_bytes(struct nd_compressor *out, const uint8_t *bytes, size_t len);

/* Writes a name, and keeps its letter case. Later names may point to this name even if may_shorten
 * is false. Returns the offset at which the name was first written, so equal names give the same
 * result. */
size_t nd_compress_name(struct nd_compressor *out, const uint8_t *name, bool may_shorten);
