#include "upstream/question.h"

#include <stdbool.h>
enum {
    CLASS_HESIOD = 4,
    CLASS_NONE = 254,
    CLASS_ANY = 255,
    STAND_IN_LABEL_LEN = 16, /* a letter for each four bits of the hash */
};

/* c-ares 1.34 also accepts a dot inside a label, but it escapes the dot, which can make the name
 * too long. So a dot counts as not accepted here. */
static bool ares_accepts_byte(uint8_t c)
{
    return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '-' || c == '_' || c == '/' ||
           c == '*';
}

static bool ares_accepts(const struct nd_key *key)
{
    for (const uint8_t *label = key->question; *label; label += 1 + *label)
        for (size_t i = 1; i <= *label; i++)
            if (!ares_accepts_byte(label[i]))
                return false;

    uint16_t class = nd_key_class(key);
    return class == ND_CLASS_IN || class == ND_CLASS_CH || class == CLASS_HESIOD ||
           class == CLASS_NONE || class == CLASS_ANY;
}

static const struct nd_key *make_stand_in(const struct nd_key *key, const struct nd_secret *secret,
                                          struct nd_key *out)
{
    uint8_t name[1 + STAND_IN_LABEL_LEN + 1] = { STAND_IN_LABEL_LEN };
    uint64_t hash = nd_hash(secret, key->question, key->len);
    for (int i = 1; i <= STAND_IN_LABEL_LEN; i++, hash >>= 4)
        name[i] = 'a' + (hash & 15);
    nd_key_init(out, name, ND_TYPE_A, ND_CLASS_IN);
    return out;
}

size_t nd_question_write(const struct nd_key *key, uint16_t id, uint16_t flags,
                         const struct nd_secret *secret, uint8_t out[static ND_QUERY_WRITE_MAX])
{
    struct nd_key stand_in;
    if (!ares_accepts(key))
        key = make_stand_in(key, secret, &stand_in);

    size_t len = nd_query_write(key, id, false, out);
    nd_put16(out + ND_AT_FLAGS, flags);
    return len;
}
