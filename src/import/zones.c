/* Works out what CoreDNS would do with the names in each zone. A name goes to the block with the
 * longest matching key, and within that block to the first forward that matches. */
#include "import/plan.h"

#include <string.h>

struct nd_plan_zone *nd_plan_zone(struct nd_plan *plan, const char *name, unsigned line)
{
    for (size_t i = 0; i < plan->zone_count; i++)
        if (strcmp(plan->zones[i].name, name) == 0)
            return &plan->zones[i];
    if (plan->zone_count == ND_LEN(plan->zones))
        nd_job_fail(plan->job, line, "over %d zones, which is the limit of neardns",
                    ND_PLAN_MAX_ZONES);
    plan->zones[plan->zone_count] = (struct nd_plan_zone){ .name = name, .line = line };
    return &plan->zones[plan->zone_count++];
}

/* Returns the closest zone that encloses the name and for which `counts` is true, or NULL. */
static const struct nd_plan_zone *closest(const struct nd_plan *plan, const char *name,
                                          bool (*counts)(const struct nd_plan_zone *))
{
    const struct nd_plan_zone *best = NULL;
    for (const struct nd_plan_zone *zone = plan->zones; zone < plan->zones + plan->zone_count;
         zone++)
        if (counts(zone) && nd_word_within(name, zone->name) &&
            (!best || nd_word_within(zone->name, best->name)))
            best = zone;
    return best;
}

static bool is_key(const struct nd_plan_zone *zone)
{
    return zone->key_block != NULL;
}

static bool has_own_servers(const struct nd_plan_zone *zone)
{
    return zone->forward && zone->forward->server_count > 0;
}

struct nd_plan_block *nd_plan_block_for(const struct nd_plan *plan, const char *name)
{
    const struct nd_plan_zone *zone = closest(plan, name, is_key);
    return zone ? zone->key_block : NULL;
}

void nd_plan_add_zones(struct nd_plan_block *block, const struct nd_word *zones, unsigned line)
{
    for (; zones; zones = zones->next)
        if (nd_plan_block_for(block->plan, zones->text) == block)
            nd_plan_zone(block->plan, zones->text, line);
}

void nd_plan_filter_aaaa(struct nd_plan_block *block, const struct nd_word *zones, unsigned line)
{
    nd_plan_add_zones(block, zones, line);
    for (; zones; zones = zones->next)
        nd_words_push(block->job, &block->without_aaaa, zones->text);
    nd_job_note(block->job, line,
                "filter-aaaa: local records and queries with the DO bit are not filtered");
}

bool nd_plan_asks_cluster(const struct nd_plan_forward *forward)
{
    return forward && forward->server_count == 1 &&
           strcmp(forward->servers[0], ND_PLAN_CLUSTER_DNS) == 0;
}

struct nd_plan_forward *nd_plan_forward_in(const struct nd_plan_block *block, const char *name)
{
    struct nd_plan_forward *forward = block ? block->forwards : NULL;
    while (forward &&
           (!nd_words_cover(forward->zones, name) || nd_words_cover(forward->except, name)))
        forward = forward->next;
    return forward;
}

static struct nd_plan_forward *forward_for(const struct nd_plan *plan, const char *name)
{
    return nd_plan_forward_in(nd_plan_block_for(plan, name), name);
}

static const char *only_server(const struct nd_plan *plan, const char *name)
{
    const struct nd_plan_forward *forward = forward_for(plan, name);
    return forward && forward->server_count == 1 ? forward->servers[0] : "";
}

/* Guesses the cluster's domain when the Corefile does not name it. It is the first zone that goes
 * to the cluster's DNS, or to the same single server as both reverse zones, as in NodeLocal
 * DNSCache's Corefile. */
static const char *guess_cluster_domain(const struct nd_plan *plan)
{
    for (size_t i = 1; i < plan->zone_count; i++) {
        const struct nd_plan_zone *zone = &plan->zones[i];
        const char *server = only_server(plan, zone->name);
        if (nd_word_within(zone->name, "arpa"))
            continue;
        if (strcmp(server, ND_PLAN_CLUSTER_DNS) == 0) {
            nd_job_note(plan->job, zone->line, "%.64s: taken to be the cluster's domain",
                        zone->name);
            return zone->name;
        }
        if (*server && strcmp(server, only_server(plan, "in-addr.arpa")) == 0 &&
            strcmp(server, only_server(plan, "ip6.arpa")) == 0) {
            nd_job_leftover(
                plan->job, zone->line,
                "%.64s: taken to be the cluster's domain; if %.64s is the DNS Service's "
                "ClusterIP, which neardns takes over, write %s in its place",
                zone->name, server, ND_PLAN_CLUSTER_DNS);
            return zone->name;
        }
    }
    if (nd_plan_asks_cluster(forward_for(plan, ND_USUAL_CLUSTER_DOMAIN))) {
        nd_job_note(plan->job, 0, "the cluster's domain is taken to be " ND_USUAL_CLUSTER_DOMAIN);
        return ND_USUAL_CLUSTER_DOMAIN;
    }
    nd_job_leftover(
        plan->job, 0,
        "no block is for the cluster's domain; give it a section with kubernetes = true, "
        "and write " ND_PLAN_CLUSTER_DNS " for the cluster's DNS");
    return NULL;
}

/* Under IPVS, NodeLocal DNSCache forwards to the ClusterIP of the DNS Service. neardns answers on
 * that address itself, so the address is replaced by the upstream Service's variable. */
static void replace_cluster_ip(const struct nd_plan *plan, const struct nd_plan_zone *domain)
{
    const char *address = only_server(plan, domain->name);
    if (!*address || address[strspn(address, "0123456789abcdef.:")] ||
        (strchr(address, '.') && strchr(address, ':')))
        return;

    nd_job_note(plan->job, domain->line,
                "%s: taken to be the cluster's DNS, which the DaemonSet reaches at %s", address,
                ND_PLAN_CLUSTER_DNS);
    for (const struct nd_plan_block *block = plan->blocks; block; block = block->next)
        for (struct nd_plan_forward *each = block->forwards; each; each = each->next)
            for (size_t i = 0; i < each->server_count; i++)
                if (strcmp(each->servers[i], address) == 0)
                    each->servers[i] = ND_PLAN_CLUSTER_DNS;
}

static void mark_cluster_domain(struct nd_plan *plan)
{
    const char *known = plan->cluster_domain;
    for (size_t i = 0; i < plan->zone_count && !known; i++)
        if (strcmp(plan->zones[i].name, ND_USUAL_CLUSTER_DOMAIN) == 0)
            known = ND_USUAL_CLUSTER_DOMAIN;

    const char *name = known ?: guess_cluster_domain(plan);
    if (!name)
        return;
    struct nd_plan_zone *domain = nd_plan_zone(plan, name, 0);
    domain->is_cluster_domain = true;
    if (known)
        replace_cluster_ip(plan, domain);
}

static void settle_zone(const struct nd_plan *plan, struct nd_plan_zone *zone)
{
    const struct nd_plan_block *block = nd_plan_block_for(plan, zone->name);
    struct nd_plan_forward *forward = forward_for(plan, zone->name);
    if (forward)
        forward->is_used = true;
    if (!block || !forward || (!forward->server_count && !forward->uses_resolv_conf)) {
        nd_job_leftover(
            plan->job, zone->line,
            "zone \"%.64s\": has no servers, so its names go to %s; give it an upstream, "
            "or add it to local-zone to deny them",
            zone->name,
            zone == plan->zones ? "the cluster's DNS" : "the servers of the enclosing zone");
        return;
    }

    zone->forward = forward;
    zone->filters_aaaa = nd_words_cover(block->without_aaaa, zone->name);
    zone->rotates = block->rotates;
    if (!zone->rotates)
        nd_job_note(plan->job, zone->line,
                    "a block without loadbalance keeps the server's order of addresses; to spread "
                    "clients over them, remove rotate = false");
    if (nd_words_cover(block->cache.zones, zone->name))
        zone->cache = &block->cache;
    else
        nd_job_note(plan->job, zone->line,
                    "a zone without cache is not cached here either, and its answers have TTL 0");
}

/* Only the root can follow resolv.conf. Another zone gets those servers only if it inherits them
 * from the root. */
static void check_resolv_conf(const struct nd_plan *plan, const struct nd_plan_zone *zone)
{
    if (zone->forward && zone->forward->uses_resolv_conf &&
        (!plan->zones->forward || closest(plan, zone->name, has_own_servers)))
        nd_job_leftover(
            plan->job, zone->forward->line,
            "zone \"%.64s\": cannot follow resolv.conf within a zone that has other "
            "servers, so it inherits that zone's servers; write the node's servers in its upstream",
            zone->name);
}

static void settle_blocks(struct nd_plan *plan)
{
    plan->udp_size = plan->blocks ? plan->blocks->udp_size : 0;
    for (const struct nd_plan_block *block = plan->blocks; block; block = block->next)
        if (block->udp_size != plan->udp_size)
            plan->udp_size = 0;

    for (const struct nd_plan_block *block = plan->blocks; block; block = block->next) {
        if (block->udp_size && !plan->udp_size)
            nd_job_leftover(
                plan->job, block->udp_size_line,
                "bufsize: the blocks differ; set max-udp-size, which applies to all zones");
        for (const struct nd_plan_forward *each = block->forwards; each; each = each->next)
            if (!each->is_used && each->zones)
                nd_job_leftover(
                    plan->job, each->line,
                    "forward: left out, because another block or an earlier forward gets its "
                    "names first; remove it, or give its zone a block");
    }
}

void nd_plan_settle(struct nd_plan *plan)
{
    mark_cluster_domain(plan);
    for (size_t i = 0; i < plan->zone_count; i++)
        settle_zone(plan, &plan->zones[i]);
    for (size_t i = 1; i < plan->zone_count; i++)
        check_resolv_conf(plan, &plan->zones[i]);
    settle_blocks(plan);
}
