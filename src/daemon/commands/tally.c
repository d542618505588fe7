#include "daemon/commands/tally.h"

#include <string.h>

#include "daemon/commands/steps.h"

/* The key of a row in `denials`. The hash is there because another name may have taken over the
 * name's row since. */
struct denial {
    struct in6_addr client;
    uint32_t name_row, name_hash;
};

static struct nd_busy_row *add(struct nd_tally *tally, struct nd_busiest *table, const void *key,
                               size_t len, const struct nd_event *event)
{
    struct nd_busy_row *row = nd_busiest_add(table, &tally->secret, key, len, event->count);
    if (event->outcome >= ND_OUTCOME_FETCHED)
        row->misses += event->count;
    if (event->rcode == ND_NXDOMAIN)
        row->nxdomain += event->count;
    else if (event->rcode != ND_NOERROR)
        row->errors += event->count;
    row->max_us = ND_MAX(row->max_us, event->total_us);
    return row;
}

void nd_tally_count(struct nd_tally *tally, const struct nd_event *event)
{
    struct in6_addr client = nd_addr_mapped(event->client);
    add(tally, &tally->clients, &client, sizeof(client), event);
    if (!event->question)
        return;

    const struct nd_busy_row *name =
        add(tally, &tally->names, event->question, nd_name_len(event->question), event);
    if (event->rcode == ND_NXDOMAIN) {
        struct denial denial = { client, name - tally->names.rows, name->hash };
        add(tally, &tally->denials, &denial, sizeof(denial), event);
    }
}

void nd_tally_mention(struct nd_tally *tally, const struct nd_event *event)
{
    if (!event->question)
        return;
    struct nd_busy_row *row = nd_busiest_add(&tally->names, &tally->secret, event->question,
                                             nd_name_len(event->question), 1);
    row->queries--;
}

static struct nd_busy_row *find_name(struct nd_tally *tally, const uint8_t *name)
{
    return nd_busiest_find(&tally->names, &tally->secret, name, nd_name_len(name));
}

static bool is_denied(const struct nd_busy_row *row)
{
    return row->nxdomain > 0 && row->nxdomain >= row->queries;
}

/* A folded row has no queries left, but keeps `nxdomain`, so that the earlier steps of a walk can
 * still be followed through it. */
static bool is_folded(const struct nd_busy_row *row)
{
    return row->nxdomain > 0 && row->queries == 0;
}

static void fold(struct nd_busy_row *step, struct nd_busy_row *end)
{
    end->steps += step->queries;
    end->max_us = ND_MAX(end->max_us, step->max_us);
    step->queries = 0;
}

static struct nd_busy_row *next_step(struct nd_tally *tally, const struct nd_busy_row *row,
                                     const uint8_t *domain)
{
    struct nd_name names[ND_NEXT_STEPS_MAX];
    size_t count = is_denied(row) ? nd_next_steps(row->key, domain, names) : 0;

    struct nd_busy_row *next = NULL;
    for (size_t i = 0; i < count && !next; i++)
        next = find_name(tally, names[i].wire);
    return next;
}

static void fold_cluster_step(struct nd_tally *tally, struct nd_busy_row *row,
                              const uint8_t *domain)
{
    struct nd_busy_row *end = row;
    for (struct nd_busy_row *next; (next = next_step(tally, end, domain));)
        end = next;
    if (end != row)
        fold(row, end);
}

/* After the cluster's suffixes, a pod's search list has the suffixes of its node, which can be
 * anything. So a step with such a suffix is recognised by its first labels, which must be a name at
 * which a walk has ended. */
static void fold_node_step(struct nd_tally *tally, struct nd_busy_row *row, const uint8_t *domain)
{
    const uint8_t *name = row->key;
    if (!is_denied(row) || is_folded(row) || row->steps || !*name || nd_name_within(name, domain))
        return;

    struct nd_busy_row *end = NULL;
    struct nd_name stem;
    for (size_t len = 1 + *name; name[len]; len += 1 + name[len]) {
        nd_name_join(name, len, ND_ROOT_NAME, &stem);
        struct nd_busy_row *found = find_name(tally, stem.wire);
        if (found && found->steps)
            end = found;
    }
    if (end)
        fold(row, end);
}

static void fold_for_client(struct nd_tally *tally, const struct nd_busy_row *row)
{
    struct denial denial;
    memcpy(&denial, row->key, sizeof(denial));
    const struct nd_busy_row *name = &tally->names.rows[denial.name_row];
    if (!row->queries || name->hash != denial.name_hash || !is_folded(name))
        return;

    struct nd_busy_row *client =
        nd_busiest_find(&tally->clients, &tally->secret, &denial.client, sizeof(denial.client));
    if (!client)
        return;
    uint32_t steps = ND_MIN(row->queries, client->nxdomain);
    client->steps += steps;
    client->queries -= steps;
    client->nxdomain -= steps;
    client->misses -= ND_MIN(row->misses, client->misses);
}

void nd_tally_fold(struct nd_tally *tally, const uint8_t *cluster_domain)
{
    for (size_t i = 0; i < ND_BUSIEST_ROWS; i++)
        fold_cluster_step(tally, &tally->names.rows[i], cluster_domain);
    for (size_t i = 0; i < ND_BUSIEST_ROWS; i++)
        fold_node_step(tally, &tally->names.rows[i], cluster_domain);
    for (size_t i = 0; i < ND_BUSIEST_ROWS; i++)
        fold_for_client(tally, &tally->denials.rows[i]);
}

void nd_tally_clear(struct nd_tally *tally)
{
    struct nd_secret secret = tally->secret;
    memset(tally, 0, sizeof(*tally));
    tally->secret = secret;
}
