/* Builds DNS messages from the text of a step, and checks messages against such text. ldns does the
 * encoding and decoding, so that the code under test does not judge itself. */
#pragma once

#include <stdbool.h>

#include <ldns/ldns.h>

#include "step.h"
#include "wire/records.h"
#include "wire/route.h"

/* Builds a query from the words NAME TYPE OPTION... of the step. */
ldns_pkt *message_query(struct step *step, uint16_t id);

/* The query that a server would receive. */
ldns_pkt *message_of_exchange(const struct nd_exchange *exchange);

/* Builds a server's reply from the words RCODE OPTION... and the records of the step. */
ldns_pkt *message_answer(struct step *step, const ldns_pkt *query);

/* Reads records that have one field each. */
void message_local_records(struct step *step, struct nd_records *records);

/* Whether two messages have the same question, and the same DO and CD bits. */
bool message_same_question(const ldns_pkt *a, const ldns_pkt *b);

/* Checks what must hold of any reply to the query. */
void message_check_frame(const ldns_pkt *reply, const ldns_pkt *query, bool tcp);

/* Reads RCODE FLAG... and records, and checks the reply against them. */
void message_check_content(const ldns_pkt *reply, struct step *step);

ldns_pkt *message_decode(const uint8_t *msg, size_t len);

/* The caller frees the result. */
uint8_t *message_encode(const ldns_pkt *message, size_t *len);
