#include "seal.h"

#include <string.h>

#include "cache/snapshot.h"
#include "util/hash.h"

size_t seal_block(struct seal *seal, struct input block, uint8_t *out)
{
    uint8_t *at = out;
    if (!seal->begun)
        at = nd_put32(mempcpy(at, "neardns\n", 8), ND_SNAPSHOT_VERSION);
    seal->begun = true;
    seal->check = nd_hash(&(struct nd_secret){ .k0 = seal->check }, block.bytes, block.len);

    at = mempcpy(nd_put32(at, block.len), block.bytes, block.len);
    return nd_put32(nd_put32(at, seal->check >> 32), seal->check) - out;
}
