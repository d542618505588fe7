#include "resolver/alias.h"

#include "resolver/local.h"

/* The joined answer will be cached and given to every client, so it must hold only what a remote
 * client may see. */
size_t nd_alias_local_reply(struct nd_context *cx, const struct nd_key *target)
{
    const struct nd_zone *zone = nd_zones_find(&cx->zones, target->question);
    return nd_local_reply(cx->records, target, zone->options.name.wire, true, cx->message);
}

static bool has_own_servers(const struct nd_context *cx, const struct nd_zone *zone)
{
    const struct nd_zone *root = nd_suffixes_find(&cx->zones.table, (const uint8_t *)"");
    return zone->first_server_hash != root->first_server_hash;
}

bool nd_alias_find_exit(struct nd_context *cx, const struct nd_zone *zone,
                        const struct nd_found *found, struct nd_chain *chain)
{
    /* A client that sets DO checks signatures, so it must get one server's answer unchanged. */
    const struct nd_answer_facts *facts = &found->facts;
    if (!facts->has_alias || found->answer->flags & ND_KEY_DO)
        return false;

    const struct nd_zone *entered = zone;
    for (nd_chain_start(chain, found->answer); nd_chain_step(chain, found->answer);) {
        entered = nd_zones_find(&cx->zones, chain->key.question);
        if ((entered->first_server_hash != zone->first_server_hash &&
             has_own_servers(cx, entered)) ||
            nd_alias_local_reply(cx, &chain->key) ||
            nd_local_alias_leads_out(cx->records, &chain->key, entered->options.name.wire,
                                     &(struct nd_key){ 0 }))
            return true;
    }

    /* Asking the same recursive server for the rest of the chain would bring nothing new. */
    bool unfinished = facts->rcode == ND_NOERROR && facts->negative && !facts->has_soa;
    return unfinished && chain->aliases > 0 && chain->aliases < ND_CHAIN_MAX &&
           (entered->first_server_hash != zone->first_server_hash || !facts->recursive);
}
