/* What a zone can take, and who gets it when there is too little.
 *
 * A zone holds at most max-pending fetches. Up to half of that is for anyone; past it, only clients
 * under their share are admitted. Refreshes stop at five eighths, and fetches past three quarters
 * queue. So one noisy client cannot make another queue, nor stop the refreshes. */
#include "resolver/internal.h"

#define WAITERS_PER_FETCH 2
#define CLIENT_SHARE 16 /* one part in this many */
#define RESEND_BURST 100

/* Never 0, which stands for no client. */
uint32_t nd_client_id(const struct nd_resolver *r, const struct nd_client *client)
{
    size_t len;
    const uint8_t *bytes = nd_addr_bytes(&client->addr, &len);
    return nd_hash(&r->random.secret, bytes, len) | 1U << 31;
}

/* A client counts in two places, and the lower count is believed. So it is blamed for a noisy
 * neighbour only if both places collide. */
static size_t counter_of(uint32_t client_id, size_t which)
{
    size_t half = ND_SHARE_COUNTERS / 2;
    return which * half + (client_id >> (16 * which)) % half;
}

void nd_shares_add(struct nd_shares *shares, uint32_t client_id, int change)
{
    shares->total += change;
    for (size_t which = 0; client_id && which < 2; which++)
        shares->by_client[counter_of(client_id, which)] += change;
}

static bool is_over_share(const struct nd_shares *shares, uint32_t client_id, uint32_t limit)
{
    uint32_t held = ND_MIN(shares->by_client[counter_of(client_id, 0)],
                           shares->by_client[counter_of(client_id, 1)]);
    return shares->total >= limit / 2 && held > limit / CLIENT_SHARE;
}

bool nd_load_admits(struct nd_resolver *r, struct nd_zone *zone, struct nd_request request,
                    uint32_t client_id, bool needs_fetch)
{
    uint32_t max_fetches = zone->options.max_pending, max_waiters = max_fetches * WAITERS_PER_FETCH;
    struct nd_notice notice = { .zone = zone->options.name.wire, .addr = &request.client->addr };

    if (zone->waiters.total >= max_waiters || (needs_fetch && zone->fetches.total >= max_fetches)) {
        notice.kind = ND_NOTICE_ZONE_FULL;
        r->stats->overload_refusals++;
        zone->stats.overload_refusals++;
    } else if (is_over_share(&zone->waiters, client_id, max_waiters) ||
               (needs_fetch && is_over_share(&zone->fetches, client_id, max_fetches))) {
        notice.kind = ND_NOTICE_CLIENT_OVER_SHARE;
        r->stats->client_refusals++;
        zone->stats.client_refusals++;
        zone->noisy_client = request.client->addr;
    } else {
        return true;
    }
    nd_notify(r, notice);
    return false;
}

bool nd_load_has_slot(const struct nd_zone *zone)
{
    return zone->active_count < zone->options.max_pending * 3 / 4;
}

void nd_load_init(struct nd_zone *zone)
{
    zone->resend_credit = 2 * RESEND_BURST;
}

/* What the fetches under way have earned is kept on top of the burst. */
void nd_load_note_first_send(struct nd_zone *zone)
{
    zone->resend_credit = ND_MIN(zone->resend_credit + 1, 2 * RESEND_BURST + zone->active_count);
}

/* A first re-send most often mends a loss, while later ones more often chase a slow name, so those
 * leave some credit. */
bool nd_load_take_resend(struct nd_zone *zone, bool is_first)
{
    if (zone->resend_credit < (is_first ? 2 : RESEND_BURST / 2))
        return false;
    zone->resend_credit -= 2;
    return true;
}

/* A bucket that holds one second's refreshes. The fewer hits an entry has had, the more it must
 * leave in the bucket, so when they are scarce the busiest get them. */
bool nd_load_take_refresh(struct nd_zone *zone, unsigned hits, uint64_t now_ms)
{
    uint64_t rate = zone->options.refresh_rate, full = rate * 1000;
    uint64_t earned = ND_MIN(now_ms - zone->refresh_credit_ms, 1000) * rate;
    zone->refresh_credit = ND_MIN(zone->refresh_credit + earned, full);
    zone->refresh_credit_ms = now_ms;

    uint64_t reserve = (full - 1000) / 2 * (ND_ENTRY_MAX_HITS - hits) / ND_ENTRY_MAX_HITS;
    if (zone->refresh_credit < reserve + 1000 ||
        zone->fetches.total >= zone->options.max_pending * 5 / 8)
        return false;
    zone->refresh_credit -= 1000;
    return true;
}
