/* Keeps many denials fresh with one query. If a name is NXDOMAIN, so is every name below it (RFC
 * 8020). In a cluster's domain, such a name is the witness of the cached denials below it. Only the
 * witness is refreshed, and each denial is extended to the witness's expiry. docs/search-walks.md
 * gives the conditions and their reasons. */
#pragma once

#include <string.h>

#include "resolver/freshness.h"

/* A Service's name is SERVICE.NAMESPACE.svc.DOMAIN. */
#define ND_SERVICES_LABEL ((const uint8_t *)"\3svc")
#define ND_SERVICES_LABEL_LEN 4

static inline bool nd_is_services_label(const uint8_t *label)
{
    return *label == *ND_SERVICES_LABEL &&
           memcmp(label, ND_SERVICES_LABEL, ND_SERVICES_LABEL_LEN) == 0;
}

/* Sets *key to the question that is asked about a witness. Its type is CNAME, because for an
 * address type CoreDNS would look up the target of an ExternalName Service, outside the cluster. */
void nd_witness_key(struct nd_key *key, const uint8_t *name);

/* Like nd_entry_note_query, but first lets the entry's witness extend it. The query counts as use
 * of the witness too. */
bool nd_witness_note_query(struct nd_context *cx, struct nd_entry *entry);

/* If the entry has expired, lets its witness extend it, as a query for the entry would. */
void nd_witness_revive(struct nd_context *cx, struct nd_entry *entry);

/* Calls nd_witness_revive, and then returns whether the entry is fresh. */
bool nd_witness_is_fresh(struct nd_context *cx, struct nd_entry *entry);

/* For an entry whose refresh is due: returns whether its witness makes that refresh unnecessary. If
 * so, the entry is no longer due. */
bool nd_witness_replaces_refresh(struct nd_context *cx, struct nd_entry *entry);

/* Returns whether an answer is missing from the cache that could give the entry a witness, and if
 * so sets *question to what must be fetched. */
bool nd_witness_needs_fetch(struct nd_context *cx, const struct nd_entry *entry,
                            struct nd_key *question);

/* Returns the entry's witness, which may have expired, or NULL. Adds and removes nothing. */
const struct nd_entry *nd_witness_of(struct nd_context *cx, const struct nd_entry *entry);
