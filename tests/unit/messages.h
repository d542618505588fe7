/* Messages built and read by ldns, which shares no code with the parsers under test. */
#pragma once

#include <stdbool.h>

#include <ldns/ldns.h>

#include "unit.h"
#include "wire/answer.h"
#include "wire/query.h"

struct message {
    size_t len;
    uint8_t bytes[ND_MESSAGE_MAX];
};

/* The caller frees every packet and record that these return. */
ldns_pkt *packet_new(const char *name, uint16_t type, uint16_t flags);
ldns_pkt *packet_read(const struct message *message);
ldns_rr *record_new(const char *text);

/* Adds records in zone-file syntax, one on each line. `lines` may be NULL. */
void packet_add(ldns_pkt *packet, ldns_pkt_section section, const char *lines);

void packet_write(const ldns_pkt *packet, bool compress, struct message *out);
ldns_rr_list *packet_section(const ldns_pkt *packet, size_t section);

/* Passes a client's query through nd_query_parse, which must accept it. */
struct nd_query query_from(const ldns_pkt *packet, bool over_tcp);

/* A copy with no byte to spare, so that the sanitizer sees any read past its end. */
uint8_t *exact_copy(const void *bytes, size_t len);
