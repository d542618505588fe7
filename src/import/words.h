/* What a single word of a Corefile stands for. Names are in lower case, without the final dot, and
 * the root is ".". */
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

/* Knows NodeLocal DNSCache's own placeholders, and their forms in installers' templates. */
enum nd_placeholder nd_word_placeholder(const char *word);

/* Turns {$NAME} or {$NAME}:PORT into ${NAME}, and asks the user to set it. Else returns NULL. */
const char *nd_word_variable(struct nd_job *job, unsigned line, const char *word);

/* Returns NULL if the word is no domain name. */
const char *nd_word_name(struct nd_job *job, const char *word);

/* Whether a name is neither the root nor like an IPv4 address. */
bool nd_word_is_host_name(const char *name);

/* Adds the zones that the word stands for to the front of a list, or else a leftover. A CIDR range
 * may stand for several reverse zones. */
void nd_word_zones(struct nd_job *job, unsigned line, const char *word, struct nd_word **list);

/* These return -1 for anything else. A duration is as in Go, such as 1h30m, in whole seconds. */
long nd_word_number(const char *word);
long nd_word_duration_s(const char *word);

/* Returns what follows the prefix, in any letter case, or NULL. */
const char *nd_word_after(const char *word, const char *prefix);

void nd_words_push(struct nd_job *job, struct nd_word **list, const char *text);

bool nd_word_within(const char *name, const char *zone);
bool nd_words_cover(const struct nd_word *zones, const char *name);
