/* Local records: a table that is filled once, and then only read. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "wire/query.h"

enum nd_record_source {
    ND_FROM_SETTINGS, /* its name is never forwarded */
    ND_FROM_HOSTS,    /* for its name, types other than addresses are still forwarded */

    /* These are no records, but mark where a zone begins. A wildcard reaches into neither. */
    ND_LOCAL_ZONE,
    ND_FORWARDED_ZONE,
};

struct nd_local_record {
    const uint8_t *name; /* in any case; a first label of * makes it a wildcard */
    enum nd_record_source source;
    uint16_t type;
    uint32_t ttl_s;
    const uint8_t *data; /* with no compressed names */
    uint16_t len;
    bool host_only; /* true only on this host, so a remote client is never given it */
};

/* All zeroes is an empty table. */
struct nd_records {
    uint8_t *rows;
    size_t size, capacity;
    uint32_t *index; /* offsets in rows, sorted */
    size_t count;
    bool has_wildcards, has_zones; /* without them, one search answers a question */
    bool has_aliases;
};

/* Returns 0, -ENOMEM, or -EBADMSG if the data is not what its type calls for. */
int nd_records_check(const struct nd_local_record *record);

/* Both return 0 or -ENOMEM. Finish before reading. */
int nd_records_add(struct nd_records *records, const struct nd_local_record *record);
int nd_records_finish(struct nd_records *records);

/* Adds again the records that were added to `from` while its size grew from begin to end. They
 * must be of a hosts file. Returns 0 or -ENOMEM. */
int nd_records_add_from(struct nd_records *records, const struct nd_records *from, size_t begin,
                        size_t end);

void nd_records_deinit(struct nd_records *records);

/* Whether the question is answered here. `remote` is the field of struct nd_client. */
bool nd_records_cover(const struct nd_records *records, const struct nd_key *key, bool remote);

/* Whether the question is answered by the name's own records, or by a wildcard in `zone`, which the
 * name lies within. */
bool nd_records_answer_within(const struct nd_records *records, const struct nd_key *key,
                              bool remote, const uint8_t *zone);

/* Writes the reply that a server would give to a question that is covered, and returns its length.
 * out has room for any message. An alias that leads nowhere gives SERVFAIL, and one that leads out
 * gives its chain alone. */
size_t nd_records_reply(const struct nd_records *records, const struct nd_key *key, bool remote,
                        uint8_t *out);

/* Whether the question is to be followed along an alias to a name that has no records here. If so,
 * *target is the same question about that name. */
bool nd_records_outside_target(const struct nd_records *records, const struct nd_key *key,
                               struct nd_key *target);

/* Whether a name's aliases end within a few steps, at a name that has records here or that lies
 * outside the local zones. */
bool nd_records_resolve_alias(const struct nd_records *records, const uint8_t *name);

/* How many records a name has itself. */
size_t nd_records_count(const struct nd_records *records, const uint8_t *name);
