/* Fuzzes the parsing of a server's reply. The first three bytes of the input describe the client:
 * its flags, its size limit, and how far its addresses are rotated. */
#include <string.h>

#include "answers.h"
#include "fuzz.h"
#include "wire/name.h"
#include "wire/reader.h"
#include "wire/reply.h"

enum {
    WITH_EDNS = 1,
    WITH_EDE = 2,
    FIRST_OPAQUE_TYPE = 48, /* from here on, no data is rewritten */
};

static struct nd_reader records_of(const uint8_t *msg, size_t len, const struct nd_key *key)
{
    size_t question_len = nd_get16(msg + ND_AT_QDCOUNT) ? key->len : 0;
    return (struct nd_reader){ .msg = msg, .at = ND_HEADER_SIZE + question_len, .end = len };
}

static void check_same_record(const struct nd_record *a, const struct nd_record *b)
{
    REQUIRE(a->type == b->type && a->class == b->class && nd_name_equal(a->owner, b->owner));
    if (a->type < FIRST_OPAQUE_TYPE && a->type != ND_TYPE_TXT && a->type != ND_TYPE_AAAA)
        return;

    size_t len = nd_read_left(&a->data);
    REQUIRE(len == nd_read_left(&b->data));
    REQUIRE(memcmp(a->data.msg + a->data.at, b->data.msg + b->data.at, len) == 0);
}

/* A client gets the server's records in the server's order, and none is kept past its TTL. */
static void check_transparency(struct input original, const struct nd_key *key,
                               const struct nd_answer *answer, uint32_t ttl_s)
{
    static uint8_t msg[ND_MESSAGE_MAX];
    struct nd_query query = query_for(key, sizeof(msg), false);
    size_t len = nd_reply_answer(&query, answer, 0, 0, ND_EDE_NONE, msg);
    struct nd_reader ours = records_of(msg, len, key);
    struct nd_reader theirs = records_of(original.bytes, original.len, key);

    for (size_t section = 0; section < ND_SECTIONS; section++) {
        for (size_t n = nd_get16(original.bytes + ND_AT_COUNTS + 2 * section); n > 0; n--) {
            struct nd_record sent, given;
            REQUIRE(nd_read_record(&theirs, &sent));
            if (sent.type == ND_TYPE_OPT || sent.type == ND_TYPE_TSIG)
                continue;
            REQUIRE(ttl_s <= sent.ttl);
            REQUIRE(nd_read_record(&ours, &given));
            check_same_record(&sent, &given);
        }
    }
    REQUIRE(!nd_read_left(&ours));
}

/* Checks the answer without addresses that `filter-aaaa` makes from an A answer. */
static void check_without_data(const struct nd_answer *answer)
{
    static union nd_answer_buffer emptied;
    if (nd_answer_without_data(answer, ND_TYPE_AAAA, &emptied) < 0)
        return;
    check_answer(&emptied.answer);
    REQUIRE(!nd_answer_has_data(&emptied.answer) && !(emptied.answer.flags & ND_FLAG_AD));
    REQUIRE(nd_answer_rcode(&emptied.answer) == nd_answer_rcode(answer));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = { data, size };
    uint8_t flags = input_byte(&input);
    uint16_t max_reply = ND_UDP_PLAIN_MAX + 3 * input_byte(&input);
    uint8_t turn = input_byte(&input);

    struct nd_key key;
    if (nd_key_read(&key, input.bytes, input.len, flags) < 0)
        nd_key_init(&key, (const uint8_t *)"\4test", ND_TYPE_A, ND_CLASS_IN);

    static union nd_answer_buffer buffer;
    struct nd_answer_facts facts;
    if (nd_answer_parse(&key, input.bytes, input.len, &buffer, &facts) < 0)
        return 0;

    /* Copy only the bytes that the cache would keep, so that a read beyond them is caught. */
    ND_AUTO(nd_freep)
    void *answer = input_copy((struct input){ buffer.room, nd_answer_size(&buffer.answer) });
    REQUIRE(nd_answer_is_for(answer, &key));
    check_answer(answer);
    check_transparency(input, &key, answer, facts.ttl_s);
    check_without_data(answer);
    REQUIRE(nd_answer_has_data(answer) ==
            (!facts.negative && nd_answer_rcode(answer) == ND_NOERROR));

    struct nd_query query = query_for(&key, max_reply, flags & WITH_EDNS);
    check_reply(&query, answer, turn, flags & WITH_EDE ? ND_EDE_STALE : ND_EDE_NONE);
    return 0;
}
