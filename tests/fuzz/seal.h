/* Gives any bytes the framing and checksums of a snapshot, which a fuzzer could never guess. */
#pragma once

#include "fuzz.h"

#define SEAL_OVERHEAD 24

/* Set this to all zeroes before the first block. */
struct seal {
    bool begun;
    uint64_t check;
};

/* `out` must have room for the block plus SEAL_OVERHEAD. Returns the length written. */
size_t seal_block(struct seal *seal, struct input block, uint8_t *out);
