/* The resolver's entry points. Each records the time, and passes the event to the module that
 * handles it. */
#include "resolver/resolver.h"

#include <errno.h>
#include <stdlib.h>

#include "resolver/background.h"
#include "resolver/client.h"
#include "resolver/derived.h"
#include "resolver/fetch.h"
#include "resolver/local.h"
#include "resolver/send.h"
#include "resolver/witness.h"

/* The most timers of each kind that one tick handles, so that queries are read in between. */
#define TICK_WORK 256

struct nd_resolver {
    bool refresh_paused;
    struct nd_context cx;
    struct nd_pending pending;
};

int nd_resolver_new(struct nd_cache *cache, struct nd_stats *stats, const struct nd_secret *secret,
                    const struct nd_resolver_io *io, struct nd_resolver **out)
{
    struct nd_resolver *r = calloc(1, sizeof(*r));
    if (!r)
        return -ENOMEM;

    r->cx.cache = cache;
    r->cx.stats = stats;
    r->cx.io = *io;
    r->cx.random.secret = *secret;
    r->cx.known.secret = *secret;
    r->cx.next_check_ms = r->cx.overrides_end_ms = ND_NEVER;
    nd_purges_init(&r->cx.purges, cache);
    nd_connections_init(&r->cx.connections);
    r->pending.cx = &r->cx;
    *out = r;
    return 0;
}

void nd_resolver_free(struct nd_resolver *r)
{
    if (!r)
        return;
    nd_pending_deinit(&r->pending);
    nd_purges_deinit(&r->cx.purges);
    nd_overrides_deinit(&r->cx.overrides);
    nd_connections_prune(&r->cx.connections, NULL, NULL);
    nd_zones_deinit(&r->cx.zones, &(struct nd_zones){ 0 });
    free(r);
}

static bool is_configured(const void *zones, const union nd_addr *server)
{
    return nd_zones_have_server(zones, server);
}

int nd_resolver_configure(struct nd_resolver *r, const struct nd_zone_options *zones, size_t count,
                          uint64_t now_ms)
{
    struct nd_context *cx = &r->cx;
    nd_set_time(cx, now_ms);

    struct nd_zones old = cx->zones, new;
    struct nd_suffixes moved;
    if (nd_zones_prepare(&old, zones, count, cx->now_ms, &new) < 0 ||
        nd_zones_find_moved(&old, &new, &moved) < 0 ||
        nd_purges_drop_moved(&cx->purges, &moved) < 0) {
        nd_zones_deinit(&new, &old);
        return -ENOMEM;
    }

    bool altered_answers = nd_zones_alter_answers(&old);
    cx->zones = new;
    nd_zones_adopt(&cx->zones, zones, count);
    if (altered_answers || nd_zones_alter_answers(&cx->zones))
        nd_entries_revise(cx);
    for (size_t i = 0; i < old.table.count; i++)
        nd_fetches_rehome(nd_zones_at(&old, i));
    nd_zones_deinit(&old, &new);
    nd_connections_prune(&cx->connections, is_configured, &cx->zones);
    return 0;
}

void nd_resolver_use_records(struct nd_resolver *r, const struct nd_records *records)
{
    r->cx.records = records;
    nd_purges_drop_local(&r->cx.purges, records, &r->cx.zones);
    if (r->cx.has_derived_entries)
        nd_entries_revise(&r->cx);
}

bool nd_resolver_query(struct nd_resolver *r, const struct nd_client *client, const uint8_t *msg,
                       size_t len, uint64_t now_ms)
{
    nd_set_time(&r->cx, now_ms);
    return nd_client_query(&r->pending, client, msg, len);
}

/* Tells the zone's fetches, the other zones and the log about a change in a server's health. */
static void react(struct nd_context *cx, struct nd_zone *zone, size_t rank,
                  enum nd_server_change change)
{
    const struct nd_server *server = &zone->servers[rank];
    if (change == ND_SERVER_UNCHANGED)
        return;

    if (server->health == ND_SERVER_UP)
        nd_fetches_note_recovery(zone, rank);
    nd_fetches_wake(zone, cx->now_ms);

    if (change != ND_SERVER_NOW_DOWN && change != ND_SERVER_RECOVERED)
        return;
    nd_zones_share_outage(&cx->zones, &server->addr);
    nd_notify(cx, (struct nd_notice){ .kind = nd_server_is_down(server) ? ND_NOTICE_SERVER_DOWN
                                                                        : ND_NOTICE_SERVER_UP,
                                      .zone = zone->options.name.wire,
                                      .addr = &server->addr,
                                      .error = server->last_error });
}

void nd_resolver_result(struct nd_resolver *r, const struct nd_exchange *exchange,
                        const struct nd_result *result, uint64_t now_ms)
{
    struct nd_context *cx = &r->cx;
    nd_set_time(cx, now_ms);
    if (result->error)
        cx->stats->upstream_errors++;
    else
        nd_histogram_add(&cx->stats->latency_us.upstream, result->elapsed_us, 1);
    if (exchange->tcp)
        nd_connections_note_result(&cx->connections, exchange, result, cx->now_ms);

    struct nd_zone *zone = nd_zones_find_sender(&cx->zones, exchange);
    struct nd_server *server = zone ? nd_zone_server_at(zone, &exchange->server) : NULL;
    if (!server)
        return;

    if (!result->error)
        nd_histogram_add(&zone->upstream_us, result->elapsed_us, 1);

    size_t rank = server - zone->servers;
    bool usual_transport = exchange->tcp == zone->options.tcp;
    react(cx, zone, rank,
          nd_server_note_result(server, exchange, result, usual_transport, cx->now_ms));
    if (!exchange->is_probe)
        nd_fetch_result(&r->pending, rank, exchange, result);
    else if (!result->error)
        nd_loop_probe_note_reply(cx, zone, exchange);
}

static void check_servers(struct nd_context *cx)
{
    cx->next_check_ms = ND_NEVER;
    for (size_t i = 0; i < cx->zones.table.count; i++) {
        struct nd_zone *zone = nd_zones_at(&cx->zones, i);
        for (size_t rank = 0; rank < zone->options.server_count; rank++) {
            struct nd_server *server = &zone->servers[rank];
            bool probe = false;
            if (cx->now_ms >= server->check_ms)
                react(cx, zone, rank, nd_server_check(server, cx->now_ms, &probe));
            if (probe)
                nd_send_probe(cx, zone, server, NULL);
            cx->next_check_ms = ND_MIN(cx->next_check_ms, server->check_ms);
        }
    }
}

static void note_overrides(struct nd_context *cx)
{
    const struct nd_override *next = nd_overrides_next_to_end(&cx->overrides);
    cx->overrides_end_ms = next ? next->ends_ms : ND_NEVER;
    cx->stats->overrides = cx->overrides.count;
}

static void enforce_overrides(struct nd_resolver *r, uint64_t now_ms)
{
    struct nd_context *cx = &r->cx;
    nd_set_time(cx, now_ms);
    note_overrides(cx);
    nd_purges_drop_overridden(&cx->purges, &cx->overrides, &cx->io);
    nd_clients_apply_overrides(&r->pending);
    nd_probes_forget_overridden(cx);
}

int nd_resolver_set_override(struct nd_resolver *r, const struct nd_override *override,
                             uint64_t now_ms)
{
    int ret = nd_overrides_put(&r->cx.overrides, override);
    if (ret == 0)
        enforce_overrides(r, now_ms);
    return ret;
}

void nd_resolver_lift_override(struct nd_resolver *r, enum nd_override_kind kind,
                               const uint8_t *name)
{
    const struct nd_override *row = nd_overrides_get(&r->cx.overrides, kind, name);
    if (row)
        nd_overrides_remove(&r->cx.overrides, row);
    note_overrides(&r->cx);
}

void nd_resolver_take_overrides(struct nd_resolver *r, const struct nd_overrides *table,
                                uint64_t now_ms)
{
    struct nd_overrides *ours = &r->cx.overrides;
    uint64_t changes = ours->changes + (ours->count || table->count);
    nd_overrides_deinit(ours);
    *ours = (struct nd_overrides){ table->rows, table->count, changes };
    enforce_overrides(r, now_ms);
}

const struct nd_overrides *nd_resolver_overrides(const struct nd_resolver *r)
{
    return &r->cx.overrides;
}

static void end_overrides(struct nd_context *cx)
{
    while (cx->now_ms >= cx->overrides_end_ms) {
        const struct nd_override *row = nd_overrides_next_to_end(&cx->overrides);
        nd_notify(cx, (struct nd_notice){ row->kind == ND_BLOCK ? ND_NOTICE_BLOCK_ENDED
                                                                : ND_NOTICE_PIN_ENDED,
                                          .zone = row->name.wire });
        nd_overrides_remove(&cx->overrides, row);
        note_overrides(cx);
    }
}

uint64_t nd_resolver_next_ms(const struct nd_resolver *r)
{
    if (nd_purges_are_running(&r->cx.purges) || nd_cache_needs_trim(r->cx.cache))
        return 0;

    uint64_t fetch_ms = nd_timers_next_ms(&r->pending.fetch_timers);
    uint64_t deadline_ms = nd_timers_next_ms(&r->pending.deadlines);
    uint64_t refresh_ms = r->refresh_paused ? ND_NEVER : nd_cache_next_due_ms(r->cx.cache);
    uint64_t own_ms = ND_MIN(r->cx.next_check_ms, r->cx.overrides_end_ms);
    return ND_MIN(ND_MIN(fetch_ms, deadline_ms), ND_MIN(refresh_ms, own_ms));
}

void nd_resolver_tick(struct nd_resolver *r, uint64_t now_ms)
{
    struct nd_context *cx = &r->cx;
    nd_set_time(cx, now_ms);
    end_overrides(cx);
    if (cx->now_ms >= cx->next_check_ms)
        check_servers(cx);

    for (int n = 0; n < TICK_WORK && nd_fetch_run_timer(&r->pending); n++)
        continue;
    for (int n = 0; n < TICK_WORK && nd_fetch_run_deadline(&r->pending); n++)
        continue;

    struct nd_entry *entry;
    for (int n = 0;
         n < TICK_WORK && !r->refresh_paused && (entry = nd_cache_due(cx->cache, now_ms)); n++)
        nd_background_refresh(&r->pending, entry);

    nd_purges_step(&cx->purges);
    nd_cache_trim(cx->cache, now_ms);
}

int nd_resolver_flush(struct nd_resolver *r, const struct nd_selection *names,
                      nd_resolver_flushed_fn *done, void *ctx)
{
    struct nd_context *cx = &r->cx;
    int ret = nd_purges_flush(&cx->purges, names, done, ctx);
    if (ret < 0)
        return ret;

    for (size_t i = 0; i < cx->zones.table.count; i++)
        nd_fetches_flush(nd_zones_at(&cx->zones, i), names);
    return 0;
}

void nd_resolver_hold_flushes(struct nd_resolver *r, bool held)
{
    nd_purges_hold(&r->cx.purges, held);
}

bool nd_resolver_is_purging(const struct nd_resolver *r)
{
    return nd_purges_are_running(&r->cx.purges);
}

void nd_resolver_note_hits(struct nd_resolver *r, struct nd_entry *entry, uint32_t hits,
                           uint64_t now_ms)
{
    nd_set_time(&r->cx, now_ms);
    if (nd_entry_is_derived(entry)) {
        nd_cache_touch(r->cx.cache, entry, r->cx.now_ms);
        entry = nd_derived_source_entry(&r->cx, entry);
        if (!entry)
            return;
    }
    entry->hits = ND_MIN(entry->hits + hits - 1, ND_ENTRY_MAX_HITS);
    nd_witness_note_query(&r->cx, entry);
}

size_t nd_resolver_zone_count(const struct nd_resolver *r)
{
    return r->cx.zones.table.count;
}

const struct nd_zone *nd_resolver_zone(const struct nd_resolver *r, size_t index)
{
    return nd_zones_at(&r->cx.zones, index);
}

const struct nd_zone *nd_resolver_zone_for(const struct nd_resolver *r, const struct nd_key *key)
{
    return nd_zones_find(&r->cx.zones, key->question);
}

struct nd_entry_status nd_resolver_entry_status(struct nd_resolver *r, struct nd_entry *entry,
                                                uint64_t now_ms)
{
    nd_set_time(&r->cx, now_ms);
    nd_witness_revive(&r->cx, entry);
    struct nd_entry_status status = nd_entry_status_of(&r->cx, entry);
    const struct nd_entry *witness = nd_witness_of(&r->cx, entry);
    if (witness && nd_entry_is_fresh(&r->cx, witness))
        status.witness = witness->answer.body;

    struct nd_key key;
    nd_answer_key(&entry->answer, &key);
    const struct nd_fetch *fetch = nd_pending_find(&r->pending, &key);
    if (fetch && fetch->failures && fetch->failed_ms > status.provenance.fetched_ms)
        status.failed_ms = fetch->failed_ms;
    return status;
}

void nd_resolver_allow_refresh(struct nd_resolver *r, bool allowed)
{
    r->refresh_paused = !allowed;
}

bool nd_resolver_save(struct nd_resolver *r, struct nd_entry *entry, struct nd_saved_entry *out,
                      uint64_t now_ms)
{
    nd_set_time(&r->cx, now_ms);
    if (!nd_entry_save(&r->cx, entry, out))
        return false;

    /* If this daemon lets no witness extend the denial, the next daemon must not either. It would
     * not yet have learned the reason. */
    if (out->trusted_periods && !nd_witness_of(&r->cx, entry))
        out->trusted_periods = 0;
    return true;
}

void nd_resolver_restore(struct nd_resolver *r, const struct nd_saved_entry *saved, uint64_t now_ms)
{
    struct nd_context *cx = &r->cx;
    nd_set_time(cx, now_ms);
    struct nd_key key;
    nd_answer_key(saved->answer, &key);
    struct nd_zone *zone = nd_zones_find(&cx->zones, key.question);

    /* At boot, a zone may not have its servers yet. */
    if (!zone->first_server_hash)
        zone->first_server_hash = saved->first_server_hash;

    if (nd_purge_is_local(cx->records, &cx->zones, saved->answer) ||
        nd_overrides_find(&cx->overrides, &key))
        return;
    if (saved->first_server_hash == zone->first_server_hash)
        nd_entry_restore(cx, zone, &key, saved);
    else if (!saved->negative)
        zone->dropped_question = (struct nd_test_question){ key, saved->first_server_hash };
}

void nd_resolver_inherit(struct nd_resolver *r, const uint8_t *zone_name,
                         const struct nd_server_summary *summary, uint64_t now_ms)
{
    struct nd_context *cx = &r->cx;
    nd_set_time(cx, now_ms);
    struct nd_zone *zone = nd_suffixes_find(&cx->zones.table, zone_name);
    for (size_t rank = 0; rank < zone->options.server_count; rank++) {
        struct nd_server *server = &zone->servers[rank];
        if (nd_name_equal(zone->options.name.wire, zone_name) &&
            zone->options.tcp == summary->tcp &&
            nd_server_hash(&server->addr) == summary->addr_hash)
            nd_server_inherit(server, summary, cx->now_ms);
        cx->next_check_ms = ND_MIN(cx->next_check_ms, server->check_ms);
    }
}

static void probe_zone(struct nd_context *cx, struct nd_zone *zone, const struct nd_key *key)
{
    for (size_t rank = 0; rank < zone->options.server_count; rank++)
        nd_send_probe(cx, zone, &zone->servers[rank], key);
}

void nd_resolver_probe(struct nd_resolver *r, size_t index, uint64_t now_ms)
{
    nd_set_time(&r->cx, now_ms);
    struct nd_zone *zone = nd_zones_at(&r->cx.zones, index);
    probe_zone(&r->cx, zone, zone->answered.len ? &zone->answered : NULL);
}

/* If the zone's first server is the same as in the old daemon, any reply shows that the zone works.
 * If it differs, a server must give records or a denial, because a server that was configured by
 * mistake often replies too, with REFUSED. */
const struct nd_zone *nd_resolver_unverified_zone(struct nd_resolver *r, const struct nd_key *key,
                                                  uint32_t first_server_hash, bool probe,
                                                  uint64_t now_ms)
{
    struct nd_context *cx = &r->cx;
    nd_set_time(cx, now_ms);
    struct nd_zone *zone = nd_zones_find(&cx->zones, key->question);
    bool moved = zone->first_server_hash != first_server_hash;
    if (moved && nd_local_covers(cx->records, key, zone->options.name.wire))
        return NULL;

    for (size_t rank = 0; rank < zone->options.server_count; rank++) {
        const struct nd_server *server = &zone->servers[rank];
        if (moved ? server->answered_ms : server->heard_ms) {
            zone->answered = *key;
            return NULL;
        }
    }
    if (probe)
        probe_zone(cx, zone, key);
    return zone;
}
