/* The state that all parts of the resolver share. docs/architecture.md shows which part calls
 * which. */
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
    uint64_t now_ms; /* set by the entry points in resolver.c */

    struct nd_zones zones;
    const struct nd_records *records; /* or NULL */
    struct nd_overrides overrides;
    uint64_t overrides_end_ms; /* when the next override ends, or ND_NEVER */
    struct nd_purges purges;
    struct nd_known known;
    bool has_derived_entries; /* false only if the cache is sure to have none */

    struct nd_connection_table connections;
    uint64_t next_check_ms; /* no server's check_ms is earlier */

    /* Scratch space for the answer and the message that are being worked on. */
    union nd_answer_buffer parsed;
    uint8_t message[ND_MESSAGE_MAX];
    struct {
        union nd_answer_buffer aliases, emptied, joined;
    } derived;
    struct {
        union nd_answer_buffer end, joined;
    } overridden; /* separate from `parsed`, whose answer other waiters may still need */
};

/* The time never goes back. A query carries the time at which it was read, which may be earlier
 * than the time of the previous call. */
static inline void nd_set_time(struct nd_context *cx, uint64_t now_ms)
{
    cx->now_ms = ND_MAX(cx->now_ms, now_ms);
}

static inline void nd_notify(struct nd_context *cx, struct nd_notice notice)
{
    cx->io.notice(cx->io.ctx, &notice);
}
