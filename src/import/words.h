/* Interprets single words of a Corefile as names, zones, numbers or placeholders. Names are
 * returned in lower case and without the final dot, and the root is ".". */
#pragma once

#include "import/job.h"

#define ND_USUAL_CLUSTER_DOMAIN "cluster.local"

enum nd_placeholder {
    ND_PLACEHOLDER_NONE,
    ND_PLACEHOLDER_UNKNOWN,
    ND_PLACEHOLDER_DOMAIN,
    ND_PLACEHOLDER_CLUSTER_DNS,
    ND_PLACEHOLDER_NODE_SERVERS,
};

struct nd_word {
    struct nd_word *next;
    const char *text;
};

/* Recognizes the placeholders in NodeLocal DNSCache's manifest, and the forms that they have in
 * installers' templates. */
enum nd_placeholder nd_word_placeholder(const char *word);

/* Turns {$NAME} into ${NAME}, keeping any :PORT, and adds a leftover that asks the user to set the
 * variable. Returns NULL for any other word. */
const char *nd_word_variable(struct nd_job *job, unsigned line, const char *word);

/* Returns the word as a domain name, or NULL if it is not one. */
const char *nd_word_name(struct nd_job *job, const char *word);

/* Whether a name is neither the root nor like an IPv4 address. */
bool nd_word_is_host_name(const char *name);

/* Adds the zones that the word stands for to the front of a list. A CIDR range may stand for
 * several reverse zones. If the word is not a zone, a leftover is added instead. */
void nd_word_zones(struct nd_job *job, unsigned line, const char *word, struct nd_word **list);

/* These return -1 if the word is not a number or a duration. A duration is written as in Go, such
 * as 1h30m, but only with the units h, m and s. */
long nd_word_number(const char *word);
long nd_word_duration_s(const char *word);

/* Returns the rest of the word if it starts with the prefix, in any letter case, or else NULL. */
const char *nd_word_after(const char *word, const char *prefix);

void nd_words_push(struct nd_job *job, struct nd_word **list, const char *text);

bool nd_word_within(const char *name, const char *zone);
bool nd_words_cover(const struct nd_word *zones, const char *name);
