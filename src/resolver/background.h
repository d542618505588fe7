/* Fetches that no client waits for: refreshes, guesses and witnesses. This decides whether one may
 * begin. From then on it is a fetch like any other. */
#pragma once

#include "resolver/pending.h"

/* For an entry that has come due. */
void nd_background_refresh(struct nd_pending *table, struct nd_entry *entry);

/* Asks a question that no client has asked yet, if it belongs to that zone and the zone can afford
 * it. Returns whether it did. */
bool nd_background_guess(struct nd_pending *table, struct nd_zone *zone, const struct nd_key *key);

/* A cached question has had to be asked again. If it is a denial, this gets it a witness. */
void nd_background_witness(struct nd_pending *table, struct nd_zone *zone,
                           const struct nd_key *key);
