/* Formats questions and answers as zone-file text, using ldns. These functions allocate memory, so
 * they are not for the packet path. All the text is printable ASCII. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "wire/answer.h"

struct nd_mnemonic {
    char s[24];
};

/* These give a name such as AAAA, IN or NXDOMAIN, or a form such as TYPE999 for a number that has
 * no name. */
struct nd_mnemonic nd_type_text(uint16_t type);
struct nd_mnemonic nd_class_text(uint16_t class);
struct nd_mnemonic nd_rcode_text(unsigned rcode);

/* Reads what nd_rcode_text writes, in either letter case. Returns an rcode up to ND_BADVERS, or
 * -EINVAL. */
int nd_rcode_parse(const char *text);

/* nd_answer_text calls `line` for each record, and shows ttl_s as its TTL. Compressed names can
 * make an answer's text a hundred times its size, so no further record is started once the text has
 * reached ND_ANSWER_TEXT_BYTES. Returns 0, -E2BIG if records were left out, or -ENOMEM. */
#define ND_ANSWER_TEXT_BYTES (64 * 1024)
int nd_answer_text(const struct nd_answer *answer, uint32_t ttl_s,
                   void (*line)(void *ctx, const char *text), void *ctx);

/* Like nd_answer_text, but for the answer section alone, with only each record's type and data, and
 * with max_bytes as the limit. */
int nd_answer_brief(const struct nd_answer *answer, size_t max_bytes,
                    void (*line)(void *ctx, const char *text), void *ctx);
