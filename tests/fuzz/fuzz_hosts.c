/* Fuzzes hosts files and local records. The first part of the input is a hosts file. Each further
 * part is a local record or, if it is one word, a local zone. Every word is then looked up. */
#include <errno.h>
#include <string.h>

#include "answers.h"
#include "config/build.h"
#include "config/hosts.h"
#include "fuzz.h"

#define MAX_LOOKUPS 16

/* Returns NULL if the question would be forwarded. */
static const struct nd_answer *look_up(const struct nd_records *records, const uint8_t *name,
                                       uint16_t type)
{
    static uint8_t msg[ND_MESSAGE_MAX];
    static union nd_answer_buffer buffer;
    struct nd_answer_facts facts;
    struct nd_key key;
    nd_key_init(&key, name, type, ND_CLASS_IN);
    if (!nd_records_cover(records, &key, false))
        return NULL;

    REQUIRE(nd_answer_parse(&key, msg, nd_records_reply(records, &key, false, msg), &buffer,
                            &facts) == 0);
    bool has_records = buffer.answer.counts[ND_SECTION_ANSWER] > 0;
    REQUIRE(facts.rcode == ND_NOERROR || (facts.rcode == ND_NXDOMAIN && !has_records));
    REQUIRE(!has_records || facts.ttl_s <= ND_TTL_MAX_S);
    check_answer(&buffer.answer);
    return &buffer.answer;
}

static void look_up_words(const struct nd_records *records, struct input input)
{
    ND_AUTO(nd_freep) char *text = input_text(input);
    char *rest = text;

    for (int n = 0; n < MAX_LOOKUPS && rest; n++) {
        struct nd_name name;
        if (nd_name_parse(strsep(&rest, " \t\n"), &name) < 0)
            continue;

        /* If a name has a local address of either family, neither family may be forwarded. */
        bool has_ipv4 = look_up(records, name.wire, ND_TYPE_A);
        bool has_ipv6 = look_up(records, name.wire, ND_TYPE_AAAA);
        const struct nd_answer *all = look_up(records, name.wire, ND_TYPE_ANY);
        REQUIRE(has_ipv4 == has_ipv6 && has_ipv4 == (all != NULL));
        REQUIRE(!nd_records_count(records, name.wire) || (all && all->counts[ND_SECTION_ANSWER]));
        look_up(records, name.wire, ND_TYPE_PTR);
    }
}

/* Nothing in a file can hide the line that follows it. */
static void add_hosts(struct nd_records *records, struct input text)
{
    static const char line[] = "\n192.0.2.99 last.test";
    size_t len = text.len + strlen(line);
    ND_AUTO(nd_freep) char *longer = allocate(len + 1);
    memcpy(mempcpy(longer, text.bytes, text.len), line, sizeof(line));

    unsigned bad_line, longer_bad_line;
    ND_AUTO(nd_records_deinit) struct nd_records unused = { 0 };
    ND_AUTO(nd_freep) uint8_t *exact = input_copy(text);
    REQUIRE(nd_hosts_parse((const char *)exact, text.len, &unused, &bad_line) == 0);
    REQUIRE(nd_hosts_parse(longer, len, records, &longer_bad_line) == 0);
    REQUIRE(longer_bad_line == bad_line && records->count == unused.count + 2);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = { data, size };
    ND_AUTO(nd_config_freep) struct nd_config *config = allocate(sizeof(*config));
    REQUIRE(nd_scopes_create(config) == 0);

    add_hosts(&config->records, input_part(&input));
    int ret = 0;
    while (input.len && ret == 0) {
        ND_AUTO(nd_freep) char *text = input_text(input_part(&input));
        ret = nd_scope_add(&config->settings->flags,
                           strchr(text, ' ') ? ND_SET_RECORD : ND_SET_LOCAL_ZONE, text,
                           (struct nd_place){ 0 }, config);
    }
    if (ret == 0)
        ret = nd_local_build(config);
    REQUIRE(ret == 0 || ret == -EINVAL);

    if (ret == 0) {
        REQUIRE(look_up(&config->records, (const uint8_t *)"\4last\4test", ND_TYPE_A));
        look_up_words(&config->records, (struct input){ data, size });
    }
    return 0;
}
