/* Questions and answers as zone-file text, through ldns. Allocates, so it is not for the packet
 * path. All text is printable ASCII. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "wire/answer.h"

struct nd_mnemonic {
    char s[24];
};

/* Such as AAAA, IN and NXDOMAIN, or TYPE999 for what has no name. */
struct nd_mnemonic nd_type_text(uint16_t type);
struct nd_mnemonic nd_class_text(uint16_t class);
struct nd_mnemonic nd_rcode_text(unsigned rcode);

/* Reads what nd_rcode_text writes, in either letter case. Returns an rcode up to ND_BADVERS, or
 * -EINVAL. */
int nd_rcode_parse(const char *text);

/* Calls `line` for each record, with this TTL. Compressed names can make an answer's text a hundred
 * times its size, so no record is begun past this much. Returns 0, -E2BIG if records were left out,
 * or -ENOMEM. */
#define ND_ANSWER_TEXT_BYTES (64 * 1024)
int nd_answer_text(const struct nd_answer *answer, uint32_t ttl_s,
                   void (*line)(void *ctx, const char *text), void *ctx);

/* The same for the answer section alone, with only each record's type and data. */
int nd_answer_brief(const struct nd_answer *answer, size_t max_bytes,
                    void (*line)(void *ctx, const char *text), void *ctx);
