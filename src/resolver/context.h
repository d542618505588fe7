/* What the parts of the resolver work on. docs/architecture.md shows how the parts call each other.
 */
#pragma once

#include "resolver/connections.h"
#include "resolver/io.h"
#include "resolver/known.h"
#include "resolver/overrides.h"
#include "resolver/purge.h"
#include "resolver/zones.h"
#include "util/random.h"

struct nd_context {
    struct nd_cache *cache;
    struct nd_stats *stats;
    struct nd_resolver_io io;
    struct nd_random random;
    uint64_t now_ms; /* set by each call from outside */

    struct nd_zones zones;
    const struct nd_records *records; /* or NULL */
    struct nd_overrides overrides;
    uint64_t overrides_end_ms; /* when the first of them ends, or ND_NEVER */
    struct nd_purges purges;
    struct nd_known known;
    bool has_derived_entries; /* perhaps */

    struct nd_connection_table connections;
    uint64_t next_check_ms; /* no server's check_ms is earlier */

    /* Room for the answer and the message that are being worked on. */
    union nd_answer_buffer parsed;
    uint8_t message[ND_MESSAGE_MAX];
    struct {
        union nd_answer_buffer aliases, emptied, joined;
    } derived;
    struct {
        union nd_answer_buffer end, joined;
    } overridden; /* apart from `parsed`, which other waiters may still be given */
};

/* A query carries the time when it was read, which may be before that of the last call. */
static inline void nd_set_time(struct nd_context *cx, uint64_t now_ms)
{
    cx->now_ms = ND_MAX(cx->now_ms, now_ms);
}

static inline void nd_notify(struct nd_context *cx, struct nd_notice notice)
{
    cx->io.notice(cx->io.ctx, &notice);
}
