/* Keeping many denials fresh with one query. If a name is NXDOMAIN, so is all below it (RFC 8020).
 * In a cluster's domain, such an ancestor is the witness of each denial below it, and extends it to
 * its own expiry. docs/search-walks.md gives the conditions, and their reasons. */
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

/* The question that is asked about a witness. Its type is CNAME, because for an address CoreDNS
 * would look up the target of an ExternalName Service, outside the cluster. */
void nd_witness_key(struct nd_key *key, const uint8_t *name);

/* nd_entry_note_query, for an entry that may have a witness. The query counts as use of the witness
 * too.
 */
bool nd_witness_note_query(struct nd_context *cx, struct nd_entry *entry);

/* Lets the witness of an entry that has expired extend it, as a query for the entry would. */
void nd_witness_revive(struct nd_context *cx, struct nd_entry *entry);

/* nd_entry_is_fresh, after nd_witness_revive. */
bool nd_witness_is_fresh(struct nd_context *cx, struct nd_entry *entry);

/* For an entry that has come due. Returns whether its witness stands in for a refresh, in which
 * case it is no longer due. */
bool nd_witness_replaces_refresh(struct nd_context *cx, struct nd_entry *entry);

/* Returns whether the entry could have a witness once the answer to *question is cached. */
bool nd_witness_needs_fetch(struct nd_context *cx, const struct nd_entry *entry,
                            struct nd_key *question);

/* Returns the entry's witness, which may have expired, or NULL. Adds and removes nothing. */
const struct nd_entry *nd_witness_of(struct nd_context *cx, const struct nd_entry *entry);
