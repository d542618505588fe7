/* The resolver holds all of the daemon's policy for answering queries. It is given events and the
 * time, and says what to send and when to call it again. It does no I/O, reads no clock and is not
 * thread-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "cache/cache.h"
#include "cache/snapshot.h"
#include "resolver/io.h"
#include "resolver/overrides.h"
#include "resolver/server.h"
#include "stats/stats.h"
#include "util/hash.h"
#include "wire/records.h"
#include "wire/route.h"

struct nd_resolver;
struct nd_zone;

/* Borrows the cache and the stats. The secret seeds all randomness. Call nd_resolver_configure
 * before any other function. Returns 0 or -ENOMEM. */
int nd_resolver_new(struct nd_cache *cache, struct nd_stats *stats, const struct nd_secret *secret,
                    const struct nd_resolver_io *io, struct nd_resolver **out);

/* Waiting queries get no reply. Accepts NULL. */
void nd_resolver_free(struct nd_resolver *resolver);

/* Sets the zones, which have distinct names and include the root. Waiting queries carry on. Names
 * whose first server changes are dropped from the cache. Returns 0, or -ENOMEM with no change. */
int nd_resolver_configure(struct nd_resolver *resolver, const struct nd_zone_options *zones,
                          size_t count, uint64_t now_ms);

/* Borrows local records until the next call, and drops what the cache has for their names. Call it
 * after each nd_resolver_configure. */
void nd_resolver_use_records(struct nd_resolver *resolver, const struct nd_records *records);

/* Handles a message from a client, and returns whether it gets a reply. If so, it gets exactly one,
 * during this call or within ND_FETCH_MS. */
bool nd_resolver_query(struct nd_resolver *resolver, const struct nd_client *client,
                       const uint8_t *msg, size_t len, uint64_t now_ms);

void nd_resolver_result(struct nd_resolver *resolver, const struct nd_exchange *exchange,
                        const struct nd_result *result, uint64_t now_ms);

/* Returns when to call nd_resolver_tick, or ND_NEVER. Any other call may change that time. */
uint64_t nd_resolver_next_ms(const struct nd_resolver *resolver);

/* Does a bounded amount of the work that is due. */
void nd_resolver_tick(struct nd_resolver *resolver, uint64_t now_ms);

/* Drops the entries for `names`, the entries whose aliases pass through those names, and their
 * remembered failures. Replies that are on their way for those names are ignored. Queries see the
 * effect at once; `done`, which may be NULL, is called once the entries have been removed. Returns
 * 0 or -ENOMEM. */
int nd_resolver_flush(struct nd_resolver *resolver, const struct nd_selection *names,
                      nd_resolver_flushed_fn *done, void *ctx);

/* While `held` is true, flushes take effect but their `done` is not called yet. This is for the
 * time in which a copy of the cache, such as the snapshot, still has the flushed entries. */
void nd_resolver_hold_flushes(struct nd_resolver *resolver, bool held);

/* Whether the cache still holds entries that a purge has hidden from queries. */
bool nd_resolver_is_purging(const struct nd_resolver *resolver);

/* Blocks or pins a name at once, for waiting queries too. It replaces any override of the same name
 * and kind. Returns 0, -ENOSPC if the table is full, or -ENOMEM. */
int nd_resolver_set_override(struct nd_resolver *resolver, const struct nd_override *override,
                             uint64_t now_ms);

/* Ends an override. Does nothing if there is no such override. */
void nd_resolver_lift_override(struct nd_resolver *resolver, enum nd_override_kind kind,
                               const uint8_t *name);

/* Replaces all overrides, and takes ownership of the table's rows. */
void nd_resolver_take_overrides(struct nd_resolver *resolver, const struct nd_overrides *table,
                                uint64_t now_ms);

const struct nd_overrides *nd_resolver_overrides(const struct nd_resolver *resolver);

/* Counts hits that the kernel cache has answered as use of the entry. */
void nd_resolver_note_hits(struct nd_resolver *resolver, struct nd_entry *entry, uint32_t hits,
                           uint64_t now_ms);

/* These three are for reports. A zone pointer is valid until the next nd_resolver_configure. */
size_t nd_resolver_zone_count(const struct nd_resolver *resolver);
const struct nd_zone *nd_resolver_zone(const struct nd_resolver *resolver, size_t index);
const struct nd_zone *nd_resolver_zone_for(const struct nd_resolver *resolver,
                                           const struct nd_key *key);

/* Reports whether an entry is fresh, stale or in use, and where it came from. It adds and removes
 * no entries, so it may be called during nd_cache_walk. */
struct nd_entry_status nd_resolver_entry_status(struct nd_resolver *resolver,
                                                struct nd_entry *entry, uint64_t now_ms);

/* Pauses or resumes refreshes, which a daemon that is not serving has no use for. They are allowed
 * at first. */
void nd_resolver_allow_refresh(struct nd_resolver *resolver, bool allowed);

/* Describes an entry for a snapshot, or returns false if the entry is not worth saving. It may be
 * called during nd_cache_walk. */
bool nd_resolver_save(struct nd_resolver *resolver, struct nd_entry *entry,
                      struct nd_saved_entry *out, uint64_t now_ms);

/* Caches an entry from a snapshot. It skips the entry if its zone has another first server now, if
 * its name is now local or overridden, or if the cache has an entry that expires later. */
void nd_resolver_restore(struct nd_resolver *resolver, const struct nd_saved_entry *saved,
                         uint64_t now_ms);

/* Adopts what another daemon knew about a server, if this daemon has a zone of that name with the
 * same server and transport. */
void nd_resolver_inherit(struct nd_resolver *resolver, const uint8_t *zone_name,
                         const struct nd_server_summary *summary, uint64_t now_ms);

/* Sends the servers of the zone at that index a probe, with the last question that was answered in
 * the zone. */
void nd_resolver_probe(struct nd_resolver *resolver, size_t index, uint64_t now_ms);

/* For a take-over: the old daemon had `key` answered in a zone with that first server. Returns NULL
 * if this daemon's zone for `key` has shown that it works too. Otherwise it returns that zone, and
 * if `probe` is true, sends `key` to the zone's servers. */
const struct nd_zone *nd_resolver_unverified_zone(struct nd_resolver *resolver,
                                                  const struct nd_key *key,
                                                  uint32_t first_server_hash, bool probe,
                                                  uint64_t now_ms);
