/* Tests SipHash-1-3 against CPython's hash(bytes(i % 256 for i in range(len))) % 2**64. */
#include "unit.h"
#include "util/hash.h"

static const struct {
    const char *label;
    struct nd_secret secret;
    size_t len;
    uint64_t want;
} vectors[] = {
    /* PYTHONHASHSEED=0 gives the zero key. */
    { "one byte", { 0, 0 }, 1, 0x68a914128e01e473 },
    { "under a word", { 0, 0 }, 7, 0x2f098ab0c751325a },
    { "one word", { 0, 0 }, 8, 0xead411e67ebe2eea },
    { "over a word", { 0, 0 }, 9, 0x75927f9d95124362 },
    { "two words", { 0, 0 }, 16, 0x8972188433a5c5b7 },
    { "longest name", { 0, 0 }, 255, 0x5dc1f93ea135eb43 },
    { "length over a byte", { 0, 0 }, 259, 0x1e95f6de082ca35d },
    { "PYTHONHASHSEED=1", { 0xaed66ce184be2329, 0xebe9bbf1f1499052 }, 27, 0x6d4615212085f9ad },
};

START_TEST(hash_is_siphash_1_3)
{
    uint8_t bytes[259];
    for (size_t i = 0; i < sizeof(bytes); i++)
        bytes[i] = i;
    ck_assert_msg(nd_hash(&vectors[_i].secret, bytes, vectors[_i].len) == vectors[_i].want, "%s",
                  vectors[_i].label);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("hash");
    TCase *tcase = unit_case(suite, "hash");
    UNIT_ADD_ROWS(tcase, hash_is_siphash_1_3, vectors);
    return suite;
}
