/* Gives any bytes the framing and checksums of a snapshot, which a fuzzer could never guess. */
#pragma once

#include "fuzz.h"

#define SEAL_OVERHEAD 24

/* All zeroes before the first block. */
struct seal {
    bool begun;
    uint64_t check;
};

/* out has room for the block and SEAL_OVERHEAD. Returns the length. */
size_t seal_block(struct seal *seal, struct input block, uint8_t *out);
