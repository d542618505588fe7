/* What comes back for a query, as the models see it, and its form on the wire. */
#pragma once

#include <stddef.h>

#include "wire/query.h"
#include "world.h"

#define MESSAGE_MAX 2048

struct response {
    enum {
        RESPONSE_NONE,
        RESPONSE_MESSAGE,
        RESPONSE_PORT_CLOSED,
        RESPONSE_HUNG_UP, /* the server closed the connection after another reply */
        RESPONSE_LOOPED,  /* the server passed the query to neardns's address */
    } kind;
    struct question question;
    enum nd_rcode rcode;
    unsigned address_count;
    int host;       /* the name whose addresses these are */
    unsigned age_s; /* for how long a denial has been in the server's cache */
    bool truncated, lame;
    enum {
        OPT_NONE,
        OPT_PRESENT,
        OPT_COUNTED_ONLY
    } opt;
};

/* Returned by value, so that `response_text(r).s` can be an argument. */
struct text {
    char s[NAME_SIZE + 8];
};

struct text question_text(const struct names *names, struct question question);
struct text response_text(const struct response *response);

struct nd_key message_key(const struct names *names, struct question question);
struct question message_question(const struct names *names, const struct nd_key *key);

/* Writes the response in wire format, and returns its length. */
size_t message_write(const struct response *response, const struct nd_key *key, unsigned ttl_s,
                     uint8_t out[static MESSAGE_MAX]);

/* Reads a well-formed reply. */
struct response message_read(const struct names *names, const uint8_t *msg, size_t len);
