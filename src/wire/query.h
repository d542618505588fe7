/* Checks queries from clients, writes queries for servers, and defines the cache key. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "wire/dns.h"

/* The cache key: a question, and the query's DO and CD bits (ND_KEY_BITS). */
struct nd_key {
    uint16_t len; /* of question */
    uint8_t bits;
    uint8_t question[ND_QUESTION_MAX]; /* the name in lower case, then type and class */
};

struct nd_query {
    uint16_t id, flags;
    uint16_t max_reply; /* in bytes */
    bool edns;
    struct nd_key key;          /* len is 0 if there was no usable question */
    uint8_t asked[ND_NAME_MAX]; /* the name in the client's letter case */
};

/* Parses a client's query. Returns ND_NOERROR if it should be resolved, another rcode if it should
 * be rejected with that rcode, or -EBADMSG if it should get no reply. Unless the result is
 * negative, *out has all that is needed to write a reply. max_udp_size is the field of struct
 * nd_client. */
int nd_query_parse(const uint8_t *msg, size_t len, bool over_tcp, uint16_t max_udp_size,
                   struct nd_query *out);

#define ND_QUERY_WRITE_MAX (ND_HEADER_SIZE + ND_QUESTION_MAX + ND_OPT_SIZE)

/* Writes a query for a server, with or without EDNS, and returns its length. */
size_t nd_query_write(const struct nd_key *key, uint16_t id, bool edns,
                      uint8_t out[static ND_QUERY_WRITE_MAX]);

/* `name` must be in lower case. */
void nd_key_init(struct nd_key *key, const uint8_t *name, uint16_t type, uint16_t class);

/* Makes the same question about another name: the first `len` bytes of the key's name, followed by
 * `suffix`. Returns false if that name would be too long. */
bool nd_key_with_suffix(const struct nd_key *key, size_t len, const uint8_t *suffix,
                        struct nd_key *out);

/* The same question for another type. */
struct nd_key nd_key_with_type(const struct nd_key *key, uint16_t type);

/* Makes a key from the first question of any message. Returns 0 or -EBADMSG. */
int nd_key_read(struct nd_key *key, const uint8_t *msg, size_t len, uint8_t bits);

bool nd_key_equal(const struct nd_key *a, const struct nd_key *b);

/* Whether msg has exactly one question, and it is the key's, in any letter case. */
bool nd_key_matches(const struct nd_key *key, const uint8_t *msg, size_t len);

static inline uint16_t nd_key_type(const struct nd_key *key)
{
    return nd_get16(key->question + key->len - 4);
}

static inline uint16_t nd_key_class(const struct nd_key *key)
{
    return nd_get16(key->question + key->len - 2);
}
