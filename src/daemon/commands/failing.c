#include "daemon/commands/failing.h"

#include <string.h>

#include "util/macro.h"

#define WAYS 4
#define PERIOD_MS 5000
#define MIN_FAILURES 64        /* eight lookups by a pod, each with four steps for A and for AAAA */
#define FAILURES_PER_SUCCESS 9 /* more than a search list of eight suffixes explains */

static uint64_t failures(const struct nd_failing_counts *counts)
{
    return counts->nxdomain + counts->errors;
}

static struct nd_failing_counts recent(const struct nd_failing_row *row, uint64_t period)
{
    struct nd_failing_counts sum = { 0 };
    for (size_t i = 0; i < ND_FAILING_PERIODS && row->period + ND_FAILING_PERIODS > period + i;
         i++) {
        sum.replies += row->counts[i].replies;
        sum.nxdomain += row->counts[i].nxdomain;
        sum.errors += row->counts[i].errors;
    }
    return sum;
}

/* The hash needs no secret: clients that collide on purpose only compete for the same few rows. */
static struct nd_failing_row *set_of(struct nd_failing *table, const struct in6_addr *client)
{
    const uint32_t *words = client->s6_addr32;
    uint32_t hash = ntohl(words[0] ^ words[1] ^ words[2] ^ words[3]) * UINT32_C(0x9e3779b1);
    return &table->rows[((uint64_t)hash * (ND_FAILING_ROWS / WAYS) >> 32) * WAYS];
}

/* A new client replaces the client in its set that has the fewest failures. In a tie, it replaces
 * the client with the fewest replies. */
static struct nd_failing_row *replace_row(struct nd_failing_row *set, const struct in6_addr *client,
                                          uint64_t period)
{
    struct nd_failing_row *row = set;
    struct nd_failing_counts least = recent(set, period);
    for (size_t way = 1; way < WAYS; way++) {
        struct nd_failing_counts counts = recent(&set[way], period);
        if (failures(&counts) < failures(&least) ||
            (failures(&counts) == failures(&least) && counts.replies < least.replies)) {
            row = &set[way];
            least = counts;
        }
    }
    *row = (struct nd_failing_row){ .client = *client, .period = period };
    return row;
}

static struct nd_failing_row *row_for(struct nd_failing *table, const union nd_addr *addr,
                                      uint64_t period)
{
    struct in6_addr client = nd_addr_mapped(addr);
    struct nd_failing_row *set = set_of(table, &client);
    for (size_t way = 0; way < WAYS; way++)
        if (memcmp(&set[way].client, &client, sizeof(client)) == 0)
            return &set[way];
    return replace_row(set, &client, period);
}

static void begin_period(struct nd_failing_row *row, uint64_t period)
{
    uint64_t age = period - row->period;
    for (size_t i = ND_FAILING_PERIODS; i-- > 0;)
        row->counts[i] = i >= age ? row->counts[i - age] : (struct nd_failing_counts){ 0 };
    row->period = period;
}

/* A name that has most of the failures ends up as the example (Boyer and Moore's majority vote).
 * Names with the same first label count as steps of one search walk, of which the shortest is the
 * one that the application asked for. */
static void keep_example(struct nd_failing_example *example, const uint8_t *name, uint32_t count,
                         bool is_first)
{
    bool is_same_walk = memcmp(example->name.wire, name, 1 + *name) == 0;
    example->lead += is_same_walk ? count : -(int64_t)count;

    bool is_beaten = is_first || example->lead < 0;
    if (is_beaten)
        example->lead = count;
    if (is_beaten || (is_same_walk && nd_name_len(name) < nd_name_len(example->name.wire)))
        nd_name_set(&example->name, name);
}

void nd_failing_note(struct nd_failing *table, const struct nd_event *event)
{
    uint64_t period = event->last_ms / PERIOD_MS;
    struct nd_failing_row *row = row_for(table, event->client, period);
    if (period > row->period)
        begin_period(row, period);

    struct nd_failing_counts *counts = &row->counts[0];
    counts->replies += event->count;
    if (event->rcode == ND_NOERROR)
        return;

    keep_example(&table->examples[row - table->rows],
                 event->question ? event->question : (const uint8_t *)"", event->count,
                 failures(counts) == 0);
    if (event->rcode == ND_NXDOMAIN)
        counts->nxdomain += event->count;
    else
        counts->errors += event->count;
}

static bool mostly_fails(const struct nd_failing_counts *counts, bool blames_errors)
{
    uint64_t errors = blames_errors ? counts->errors : 0, failed = counts->nxdomain + errors;
    uint64_t successes = counts->replies - failures(counts);
    return (failed >= MIN_FAILURES &&
            failed >= FAILURES_PER_SUCCESS * (counts->replies - failed)) ||
           (errors >= MIN_FAILURES && errors > successes);
}

size_t nd_failing_worst(const struct nd_failing *table, uint64_t now_ms, bool blames_errors,
                        struct nd_failing_client *out, size_t most)
{
    size_t count = 0;
    for (size_t i = 0; i < ND_FAILING_ROWS; i++) {
        const struct nd_failing_row *row = &table->rows[i];
        struct nd_failing_counts counts = recent(row, now_ms / PERIOD_MS);
        if (!mostly_fails(&counts, blames_errors) ||
            (count == most && failures(&counts) <= failures(&out[most - 1].counts)))
            continue;

        size_t at = count < most ? count++ : most - 1;
        for (; at > 0 && failures(&out[at - 1].counts) < failures(&counts); at--)
            out[at] = out[at - 1];
        out[at] = (struct nd_failing_client){ nd_addr_unmapped(&row->client), counts,
                                              table->examples[i].name.wire };
    }
    return count;
}
