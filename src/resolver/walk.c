#include "resolver/walk.h"

#include "resolver/background.h"
#include "resolver/witness.h"

static bool is_denied(struct nd_context *cx, const uint8_t *namespace)
{
    struct nd_key key;
    nd_witness_key(&key, namespace);
    const struct nd_entry *entry = nd_entry_peek(cx, &key);
    return entry && nd_answer_denies_name(&entry->answer) && !nd_known_has(&cx->known, namespace);
}

/* The walk for a name of two labels can end at its first step, with a StatefulSet's pod. The second
 * step could then name an ExternalName Service, and guessing it would make CoreDNS look up a target
 * outside the cluster that no client asked for. So the second step is guessed only if its namespace
 * is known not to exist. If that is unknown, this asks, for the benefit of the next walk. */
static bool lacks_namespace(struct nd_pending *table, struct nd_zone *zone,
                            const uint8_t *namespace)
{
    struct nd_key key;
    nd_witness_key(&key, namespace);
    if (!nd_known_has(&table->cx->known, namespace) && !nd_entry_peek(table->cx, &key))
        nd_background_guess(table, zone, &key);
    return is_denied(table->cx, namespace);
}

/* A guess is made in place of the client's query, so it counts as use of an expired entry. */
static void fetch_step(struct nd_pending *table, struct nd_zone *zone, const struct nd_key *step)
{
    struct nd_context *cx = table->cx;
    struct nd_entry *entry = nd_entry_find(cx, step);
    if (entry && nd_witness_is_fresh(cx, entry))
        return;
    if (nd_background_guess(table, zone, step) && (entry = nd_entry_find(cx, step))) {
        nd_witness_note_query(cx, entry);
        nd_background_witness(table, zone, step);
    }
}

void nd_walk_fetch_ahead(struct nd_pending *table, struct nd_zone *zone, const struct nd_key *key)
{
    /* A name of one label is most likely a Service in the pod's own namespace. */
    struct nd_context *cx = table->cx;
    size_t labels = nd_name_labels(key->question) - nd_name_labels(zone->options.name.wire);
    if (labels < 4)
        return;

    /* A walk's second step has the same form as a first step, but the label in the namespace's
     * position is not a namespace. */
    const uint8_t *last_label = nd_name_skip(key->question, labels - 3);
    const uint8_t *namespace = nd_name_skip(last_label, 1);
    const uint8_t *services = nd_name_skip(namespace, 1);
    if (!nd_is_services_label(services) || is_denied(cx, namespace))
        return;

    /* The walk is likely to end at a step whose last label is known to exist under that suffix. */
    struct nd_key second, third;
    size_t own_len = namespace - key->question, last_at = last_label - key->question;
    nd_key_with_suffix(key, own_len, services, &second);
    nd_key_with_suffix(key, own_len, zone->options.name.wire, &third);
    if (nd_known_has(&cx->known, last_label) ||
        (labels == 4 && !lacks_namespace(table, zone, second.question + last_at)))
        return;

    fetch_step(table, zone, &second);
    if (!nd_known_has(&cx->known, second.question + last_at))
        fetch_step(table, zone, &third);
}
