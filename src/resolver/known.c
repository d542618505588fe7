#include "resolver/known.h"

#include <string.h>

#include "resolver/policy.h"
#include "wire/name.h"
#include "wire/route.h"

/* No answer stays fresh for longer than this, so a name in use is fetched and noted again in every
 * generation. */
#define GENERATION_MS (ND_TTL_MAX_S * UINT64_C(1000))

static void find_places(const struct nd_known *known, const uint8_t *name, size_t places[static 2])
{
    uint64_t hash = nd_hash(&known->secret, name, nd_name_len(name));
    places[0] = hash % ND_KNOWN_BITS;
    places[1] = (hash >> 32) % ND_KNOWN_BITS;
}

static bool is_set(const uint8_t *bits, const size_t places[static 2])
{
    return (bits[places[0] / 8] >> places[0] % 8) & (bits[places[1] / 8] >> places[1] % 8) & 1;
}

bool nd_known_has(const struct nd_known *known, const uint8_t *name)
{
    size_t places[2];
    find_places(known, name, places);
    return is_set(known->bits[0], places) || is_set(known->bits[1], places);
}

void nd_known_note(struct nd_known *known, const uint8_t *name, const uint8_t *domain,
                   uint64_t now_ms)
{
    uint64_t generation = now_ms / GENERATION_MS;
    uint8_t *bits = known->bits[generation % 2];
    if (generation != known->generation)
        memset(bits, 0, sizeof(known->bits[0]));
    known->generation = generation;

    for (size_t depth = nd_name_labels(name) - nd_name_labels(domain); depth > 0; depth--) {
        if (depth <= ND_WITNESS_DEPTH) {
            size_t places[2];
            find_places(known, name, places);
            bits[places[0] / 8] |= 1 << places[0] % 8;
            bits[places[1] / 8] |= 1 << places[1] % 8;
        }
        name = nd_name_skip(name, 1);
    }
}

const uint8_t *nd_known_find_witness(const struct nd_known *known, const uint8_t *name,
                                     const uint8_t *domain)
{
    size_t labels = nd_name_labels(name) - nd_name_labels(domain);
    for (size_t depth = 1; depth <= ND_WITNESS_DEPTH && depth < labels; depth++) {
        const uint8_t *ancestor = nd_name_skip(name, labels - depth);
        if (!nd_known_has(known, ancestor))
            return ancestor;
    }
    return NULL;
}
