/* Writes the body of a message, and compresses its names. Once full, it writes nothing more. */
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

    /* A hash table of the names written so far: each is a label, followed by the name `rest`. */
    size_t mask;
    struct {
        uint16_t at, rest;
    } suffixes[ND_SUFFIX_SLOTS];
};

/* body has room for the largest message. expected_len only sizes the table. */
void nd_compress_init(struct nd_compressor *out, uint8_t *body, size_t expected_len);

void nd_compress_bytes(struct nd_compressor *out, const uint8_t *bytes, size_t len);

/* Keeps letter case. Later names may point to this one even if it may not be shortened itself.
 * Returns where the name was first written, which tells equal names apart from others. */
size_t nd_compress_name(struct nd_compressor *out, const uint8_t *name, bool may_shorten);
