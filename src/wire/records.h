/* The table of local records, from the settings and from hosts files, and the replies that it
 * gives. The table is filled once, and is then only read. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "wire/query.h"

enum nd_record_source {
    ND_FROM_SETTINGS, /* no query for the record's name is forwarded */
    ND_FROM_HOSTS,    /* queries for other types than addresses are still forwarded */

    /* The next two are not records. They mark where a zone begins, so that a wildcard above the
     * zone does not match names inside it. */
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
    bool host_only; /* the record is valid only on this host, so a remote client never gets it */
};

/* A zeroed struct is an empty table. */
struct nd_records {
    uint8_t *rows;
    size_t size, capacity;
    uint32_t *index; /* offsets in rows, sorted */
    size_t count;
    bool has_wildcards, has_zones; /* if both are false, one search answers a question */
    bool has_aliases;
};

/* Returns 0, -ENOMEM, or -EBADMSG if the data is not what its type calls for. */
int nd_records_check(const struct nd_local_record *record);

/* Add every record, and then call nd_records_finish before reading the table. Both return 0 or
 * -ENOMEM. */
int nd_records_add(struct nd_records *records, const struct nd_local_record *record);
int nd_records_finish(struct nd_records *records);

/* Copies the records that were added to `from` while its `size` field grew from `begin` to `end`.
 * They must have come from a hosts file. Returns 0 or -ENOMEM. */
int nd_records_add_from(struct nd_records *records, const struct nd_records *from, size_t begin,
                        size_t end);

void nd_records_deinit(struct nd_records *records);

/* Whether the table answers this question, so that it must not be forwarded. `remote` is the field
 * of struct nd_client. */
bool nd_records_cover(const struct nd_records *records, const struct nd_key *key, bool remote);

/* Whether the question is answered by the name's own records, or by a wildcard inside `zone`. The
 * name must lie within `zone`. */
bool nd_records_answer_within(const struct nd_records *records, const struct nd_key *key,
                              bool remote, const uint8_t *zone);

/* Writes the reply to a question for which nd_records_cover is true, as a server would send it, and
 * returns its length. `out` must have room for the largest message. An alias that cannot be
 * resolved gives SERVFAIL. If an alias leads to a name outside the table, the reply has only the
 * chain of aliases. */
size_t nd_records_reply(const struct nd_records *records, const struct nd_key *key, bool remote,
                        uint8_t *out);

/* Whether the question's name is a local alias whose chain ends at a name that must be fetched from
 * an upstream. If so, *target is the same question about that name. */
bool nd_records_outside_target(const struct nd_records *records, const struct nd_key *key,
                               struct nd_key *target);

/* Whether a name's aliases end within a few steps, at a name that has records here or that lies
 * outside the local zones. */
bool nd_records_resolve_alias(const struct nd_records *records, const uint8_t *name);

/* How many records have exactly this name, without matching wildcards. */
size_t nd_records_count(const struct nd_records *records, const uint8_t *name);
