/*
 * The names that the benchmarks ask for, and their answers.
 *
 * Host N is hNNNNNNNN.bench.example. Its address is 10.0.0.0 + N, so a client can check any answer
 * without a table. From ZONE_FIRST_LARGE on, a host has 24 addresses: 11.0.0.0 + N too, and so on.
 * Any name that starts with a host's label and ends in com, net, org, io or dev is that host too.
 *
 * The cluster has the namespaces default and ns00 to ns99. Service N is sNNNNNNNN, in namespace
 * N / 10000 of svc.cluster.local, and has the address of host N. As with CoreDNS, a namespace's
 * name exists without records.
 *
 * No other name exists, apart from the ancestors of these names.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    ZONE_HOSTS_MAX = 1 << 24,
    ZONE_FIRST_LARGE = 16000000,
    ZONE_QUERY_SIZE = 41,
    ZONE_REPLY_MAX = 512,
};

/* A parsed question. It points into the query, which must outlive it. */
struct question {
    const uint8_t *query;
    size_t name_len;
    uint16_t type;
    bool edns;
};

/* Returns one of a host's addresses, in host byte order. */
uint32_t zone_address(uint32_t host, uint32_t index);

/* Writes the query for a host's address. */
void zone_write_query(uint8_t query[ZONE_QUERY_SIZE], uint16_t id, uint32_t host);

/* Whether `reply` is the right answer to a query from zone_write_query(). */
bool zone_check_reply(const uint8_t query[ZONE_QUERY_SIZE], const uint8_t *reply, size_t len);

/* Returns false unless the message is a query with one well-formed question. */
bool zone_parse_question(const uint8_t *query, size_t len, struct question *out);

/* Returns a hash that is equal for questions that differ only in letter case. */
uint64_t zone_hash_question(const struct question *question);

/*
 * Returns the length of the reply. A denial carries an SOA, and lasts `ttl_s` too. The SOA's
 * MINIMUM field is `full_ttl_s`, since a cache counts down only the record's own TTL.
 */
size_t zone_write_reply(uint8_t reply[ZONE_REPLY_MAX], const struct question *question,
                        uint32_t ttl_s, uint32_t full_ttl_s);

/* The ID of a message of two bytes or more. */
uint16_t zone_message_id(const uint8_t *message);
