/* The table of names that an operator has blocked or pinned. docs/overrides.md gives the rules. */
#pragma once

#include "util/addr.h"
#include "wire/answer.h"
#include "wire/name.h"

/* With these limits, the whole table fits one packet of a hand-over. */
#define ND_OVERRIDES_MAX 256
#define ND_PIN_ADDRESSES_MAX 12
#define ND_OVERRIDE_MAX_S (365 * 24 * 3600) /* the longest time limit that an override may have */

/* The file in the state directory stores these numbers, so they must not change. */
enum nd_override_kind {
    ND_BLOCK, /* a name and all below it */
    ND_PIN,   /* one name */
};

struct nd_override {
    struct nd_name name;
    enum nd_override_kind kind;
    uint64_t set_at_s; /* by the wall clock, and only for people to read */
    uint64_t ends_ms;  /* or ND_NEVER */
    size_t address_count;
    union nd_addr addresses[ND_PIN_ADDRESSES_MAX];
};

/* All zeroes is an empty table. A pointer to a row is valid until the next change. */
struct nd_overrides {
    struct nd_override *rows; /* sorted by name and kind */
    size_t count;
    uint64_t changes; /* counts every change, so that others can tell when to save the table */
};

/* Replaces any override of the same name and kind. Returns 0, -ENOSPC or -ENOMEM. */
int nd_overrides_put(struct nd_overrides *table, const struct nd_override *override);

void nd_overrides_remove(struct nd_overrides *table, const struct nd_override *row);
void nd_overrides_deinit(struct nd_overrides *table);

/* Each of the next five returns NULL if there is no such override. */

const struct nd_override *nd_overrides_get(const struct nd_overrides *table,
                                           enum nd_override_kind kind, const uint8_t *name);

/* Finds the block of the name itself, or else of its closest blocked ancestor. */
const struct nd_override *nd_overrides_block_over(const struct nd_overrides *table,
                                                  const uint8_t *name);

const struct nd_override *nd_overrides_next_to_end(const struct nd_overrides *table);

/* Finds the override that answers the question. */
const struct nd_override *nd_overrides_find(const struct nd_overrides *table,
                                            const struct nd_key *key);

/* Finds the first override that applies to the answer's question or to a name along its aliases,
 * and leaves *chain at that name. */
const struct nd_override *nd_overrides_find_on_chain(const struct nd_overrides *table,
                                                     const struct nd_answer *answer,
                                                     struct nd_chain *chain);

/* Whether an override changes this answer before clients get it. */
static inline bool nd_overrides_alter(const struct nd_overrides *table,
                                      const struct nd_answer *answer)
{
    struct nd_chain chain;
    return table->count && nd_overrides_find_on_chain(table, answer, &chain);
}
