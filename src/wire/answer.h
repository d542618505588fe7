/* Checks a server's reply, and rewrites it into an answer, which is the form that the cache
 * keeps. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "wire/dns.h"
#include "wire/query.h"
#include "wire/reader.h"

/* The body is the message without its header: the key's question, and then the records. Names are
 * compressed, TTLs are zero, and OPT and TSIG records are left out. Code may read a body without
 * checking it, because only the functions in answer.c make answers. */
struct nd_answer {
    uint16_t len;   /* of body */
    uint16_t flags; /* the rcode, ND_FLAG_AD, the key's bits and the marks below */
    uint16_t counts[ND_SECTIONS];
    uint16_t address_count; /* how many of the addresses asked for can be rotated */
    uint16_t address_at;    /* the offset in body of the first address */
    uint8_t body[];
};

/* Marks that record what the resolver has done with an answer. They are never sent to a client. */
enum {
    ND_ANSWER_RAISED = 0x0100,   /* `min-ttl` raised its TTL; snapshots hold this bit */
    ND_ANSWER_IN_ORDER = 0x0200, /* its addresses are not rotated */
    ND_ANSWER_DERIVED = 0x0400,  /* it was made from the answer to another question */
    ND_ANSWER_MARKS = ND_ANSWER_RAISED | ND_ANSWER_IN_ORDER | ND_ANSWER_DERIVED,
};

/* The number of bytes between one address and the next in a run that can be rotated: a compression
 * pointer, and the record's fixed fields. */
#define ND_ADDRESS_GAP (2 + ND_RR_FIXED_SIZE)

/* Room for any answer. */
union nd_answer_buffer {
    struct nd_answer answer;
    uint8_t room[sizeof(struct nd_answer) + ND_MESSAGE_MAX];
};

/* What a reply said besides its records. */
struct nd_answer_facts {
    int rcode;       /* with its extended bits */
    enum nd_ede ede; /* the reply's first extended error */
    uint32_t ttl_s;  /* the lowest TTL, and for a denial SOA MINIMUM too; UINT32_MAX if none */
    uint32_t soa_minimum_s; /* a denial's SOA MINIMUM, or 0; caches do not count it down */
    bool negative;          /* NXDOMAIN, or no record of the type asked for */
    bool has_soa, has_opt;
    bool has_alias; /* a CNAME among the answers */
    bool recursive; /* the server offers recursion */
    bool lame;      /* NOERROR with no answer records, and with neither AA nor RA set */
};

/* Checks a reply, and rewrites it into *out. Returns 0, or -EBADMSG if msg is malformed or is not a
 * reply to `key`. The TC flag is ignored. A reply with an error rcode may lack its question. */
int nd_answer_parse(const struct nd_key *key, const uint8_t *msg, size_t len,
                    union nd_answer_buffer *out, struct nd_answer_facts *facts);

/* Joins two answers along a chain of aliases. It writes the first `aliases` CNAME records of the
 * chain in `first`, and then all of `rest`, which is the answer for the name that they lead to.
 * Returns 0, or -EBADMSG if the result or its chain is too long. In *facts, only `negative` and
 * `has_soa` are meaningful. */
int nd_answer_join(const struct nd_answer *first, size_t aliases, const struct nd_answer *rest,
                   union nd_answer_buffer *out, struct nd_answer_facts *facts);

/* Makes an answer for another type, as if the name had no records of that type. It keeps the rcode,
 * the aliases and any SOA record. Returns 0 or -EBADMSG. */
int nd_answer_without_data(const struct nd_answer *answer, uint16_t type,
                           union nd_answer_buffer *out);

/* Whether the answer is NOERROR, and has a record of the type that was asked for. */
bool nd_answer_has_data(const struct nd_answer *answer);

/* Returns a reader that is positioned at the answer's first record. */
struct nd_reader nd_answer_reader(const struct nd_answer *answer);

/* A chain of aliases is followed for at most this many steps. A longer chain is most likely a
 * loop. */
#define ND_CHAIN_MAX 16

/* A position on the chain of aliases (CNAME records) that starts at an answer's question. */
struct nd_chain {
    size_t aliases;         /* how many aliases have been followed */
    struct nd_key key;      /* the answer's question, with the name that they lead to */
    struct nd_record alias; /* the last alias that was followed */
};

void nd_chain_start(struct nd_chain *chain, const struct nd_answer *answer);

/* Moves along one alias, or returns false at the end of the chain. */
bool nd_chain_step(struct nd_chain *chain, const struct nd_answer *answer);

/* Returns the answer's question, with its name replaced by the name at the end of the chain. */
struct nd_key nd_chain_end(const struct nd_answer *answer);

static inline size_t nd_answer_size(const struct nd_answer *answer)
{
    return sizeof(*answer) + answer->len;
}

static inline enum nd_rcode nd_answer_rcode(const struct nd_answer *answer)
{
    return answer->flags & ND_RCODE_MASK;
}

static inline bool nd_answer_rotates(const struct nd_answer *answer)
{
    return answer->address_count > 1 && !(answer->flags & ND_ANSWER_IN_ORDER);
}

/* Whether the question's own name does not exist. After an alias, NXDOMAIN is about its target. */
static inline bool nd_answer_denies_name(const struct nd_answer *answer)
{
    return nd_answer_rcode(answer) == ND_NXDOMAIN && !answer->counts[ND_SECTION_ANSWER];
}

bool nd_answer_is_for(const struct nd_answer *answer, const struct nd_key *key);
void nd_answer_key(const struct nd_answer *answer, struct nd_key *out);

/* Whether two answers to one key hold the same data, in whatever order. */
bool nd_answer_same_data(const struct nd_answer *a, const struct nd_answer *b);

/* Given the offset of a record in a body, returns that of its type field. */
static inline size_t nd_answer_skip_name(const uint8_t *body, size_t at)
{
    while (body[at] && body[at] <= ND_LABEL_MAX)
        at += 1 + body[at];
    return at + (body[at] ? 2 : 1);
}

/* Given the offset of a record's type field, returns that of the next record. */
static inline size_t nd_answer_skip_data(const uint8_t *body, size_t at)
{
    return at + ND_RR_FIXED_SIZE + nd_get16(body + at + ND_RR_FIXED_SIZE - 2);
}
