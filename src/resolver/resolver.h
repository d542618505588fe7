/* All of the daemon's policy. It is given events and the time, and says what to send and when to
 * call it again; it does no I/O and reads no clock. Not thread-safe. */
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

/* Borrows the cache and the stats. The secret seeds all randomness. Configure it before any other
 * call. Returns 0 or -ENOMEM. */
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

/* Returns whether the message gets a reply: exactly one, now or within ND_FETCH_MS. */
bool nd_resolver_query(struct nd_resolver *resolver, const struct nd_client *client,
                       const uint8_t *msg, size_t len, uint64_t now_ms);

void nd_resolver_result(struct nd_resolver *resolver, const struct nd_exchange *exchange,
                        const struct nd_result *result, uint64_t now_ms);

/* When to call nd_resolver_tick, or ND_NEVER. Any other call may change it. */
uint64_t nd_resolver_next_ms(const struct nd_resolver *resolver);

/* Does a bounded amount of what is due. */
void nd_resolver_tick(struct nd_resolver *resolver, uint64_t now_ms);

/* Drops the entries of some names and of their aliases, and failures and replies to come for them.
 * They are gone for queries at once; `done`, which may be NULL, is called later. Returns 0 or
 * -ENOMEM. */
int nd_resolver_flush(struct nd_resolver *resolver, const struct nd_selection *names,
                      nd_resolver_flushed_fn *done, void *ctx);

/* While held, flushes take effect but `done` waits: a copy of the cache still has their entries. */
void nd_resolver_hold_flushes(struct nd_resolver *resolver, bool held);

/* Whether entries that are gone for queries are still in the cache. */
bool nd_resolver_is_purging(const struct nd_resolver *resolver);

/* Blocks or pins a name at once, for waiting queries too. It replaces any override of the same name
 * and kind. Returns 0, -ENOSPC if the table is full, or -ENOMEM. */
int nd_resolver_set_override(struct nd_resolver *resolver, const struct nd_override *override,
                             uint64_t now_ms);

/* Accepts an override that is not there. */
void nd_resolver_lift_override(struct nd_resolver *resolver, enum nd_override_kind kind,
                               const uint8_t *name);

/* Replaces all overrides, and takes the table. */
void nd_resolver_take_overrides(struct nd_resolver *resolver, const struct nd_overrides *table,
                                uint64_t now_ms);

const struct nd_overrides *nd_resolver_overrides(const struct nd_resolver *resolver);

/* Counts hits that were answered elsewhere as use of the entry. */
void nd_resolver_note_hits(struct nd_resolver *resolver, struct nd_entry *entry, uint32_t hits,
                           uint64_t now_ms);

/* For reports. The zone is borrowed until the next nd_resolver_configure. */
size_t nd_resolver_zone_count(const struct nd_resolver *resolver);
const struct nd_zone *nd_resolver_zone(const struct nd_resolver *resolver, size_t index);
const struct nd_zone *nd_resolver_zone_for(const struct nd_resolver *resolver,
                                           const struct nd_key *key);

/* What policy makes of an entry. Adds and removes nothing, so it may be called in a walk. */
struct nd_entry_status nd_resolver_entry_status(struct nd_resolver *resolver,
                                                struct nd_entry *entry, uint64_t now_ms);

/* Refreshes are allowed at first. A daemon that is not serving has no use for them. */
void nd_resolver_allow_refresh(struct nd_resolver *resolver, bool allowed);

/* Describes an entry for a snapshot, and returns false if it is not worth keeping. Like
 * nd_resolver_entry_status, it may be called in a walk. */
bool nd_resolver_save(struct nd_resolver *resolver, struct nd_entry *entry,
                      struct nd_saved_entry *out, uint64_t now_ms);

/* Caches a saved entry, unless its zone has another first server now or the cache knows better. */
void nd_resolver_restore(struct nd_resolver *resolver, const struct nd_saved_entry *saved,
                         uint64_t now_ms);

/* Takes over what another daemon knew of a server, if the zone of that name has it too. */
void nd_resolver_inherit(struct nd_resolver *resolver, const uint8_t *zone_name,
                         const struct nd_server_summary *summary, uint64_t now_ms);

/* Asks the servers of the zone with that index for the last question that it had answered. */
void nd_resolver_probe(struct nd_resolver *resolver, size_t index, uint64_t now_ms);

/* Another daemon had `key` answered in a zone of that origin. Returns NULL if our zone for it has
 * shown that it works too. Otherwise returns the zone, after asking its servers if `probe`. */
const struct nd_zone *nd_resolver_unverified_zone(struct nd_resolver *resolver,
                                                  const struct nd_key *key,
                                                  uint32_t first_server_hash, bool probe,
                                                  uint64_t now_ms);
