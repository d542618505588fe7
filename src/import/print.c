/* Writes the plan as a neardns.conf. Every name and address in it has been checked, so none needs
 * escaping. */
#include "import/plan.h"

#include <errno.h>
#include <string.h>

enum {
    COMMENT_WIDTH = 96,
    MAX_CONF_BYTES = 1 << 20,
};

/* These are the settings of docker/kubernetes/neardns.conf. A system test checks that they
 * match. */
static const char daemonset_settings[] =
    "\n# The kubelet sets the *_SERVICE_HOST variables to the ClusterIPs of kube-system's "
    "Services.\n"
    "listen = {\"169.254.20.10\",\n"
    "          \"${KUBE_DNS_SERVICE_HOST:-}\",\n"
    "          \"${COREDNS_SERVICE_HOST:-}\",\n"
    "          \"${RKE2_COREDNS_RKE2_COREDNS_SERVICE_HOST:-}\",\n"
    "          \"${KUBE_DNS_SECOND_IP:-}\"}\n"
    "\n# Pods may have any address. The addresses above cannot be reached from outside the node.\n"
    "allow = {\"0.0.0.0/0\", \"::/0\"}\n"
    "\nhttp = \"[${NODE_IP}]:9253\"\n"
    "state-dir = \"/var/lib/neardns\"\n"
    "\n# The kube-dns ConfigMap gives servers to zones that have no upstream below.\n"
    "kube-dns-dir = \"/etc/kube-dns\"\n"
    "\n# The DaemonSet's memory limit leaves room for a cache of this size.\n"
    "cache-size = 32M\n"
    "\n# This applies to zones without a section below, such as the ConfigMap's stubDomains.\n"
    "max-ttl = 30s\n";

static void print_messages(FILE *out, const char *heading, const struct nd_import_message *message)
{
    if (message)
        fprintf(out, "\n# %s\n", heading);
    for (; message; message = message->next) {
        int column =
            message->line ? fprintf(out, "# - line %u:", message->line) : fprintf(out, "# -");
        for (const char *word = message->text; *word; word += strspn(word, " ")) {
            int len = (int)strcspn(word, " ");
            if (column + len > COMMENT_WIDTH)
                column = fprintf(out, "\n#  ");
            column += fprintf(out, " %.*s", len, word);
            word += len;
        }
        fputc('\n', out);
    }
}

static void print_servers(FILE *out, const struct nd_plan_forward *forward)
{
    for (size_t i = 0; i < forward->server_count; i++)
        fprintf(out, "%s\"%s\"", i ? ", " : "    upstream = {", forward->servers[i]);
    fputs("}\n", out);
}

static void print_cache(FILE *out, const struct nd_plan_cache *cache)
{
    static const struct nd_plan_cache uncached = { 0 };
    cache = cache ?: &uncached;
    fprintf(out, "    max-ttl = %lds\n    max-negative-ttl = %lds\n", cache->ttl_s,
            cache->negative_ttl_s);
    if (cache->min_ttl_s > 0)
        fprintf(out, "    min-ttl = %lds\n", cache->min_ttl_s);
    if (cache->stale_s >= 0)
        fprintf(out, "    max-stale = %lds\n", cache->stale_s);
}

static void print_zone(FILE *out, const struct nd_plan_zone *zone, bool has_cluster_dns)
{
    const struct nd_plan_forward *forward = zone->forward;
    fprintf(out, "\n# From the directive on line %u.\nzone \"%s\" {\n", forward->line, zone->name);
    if (forward->uses_resolv_conf)
        fputs("    # No upstream is set, because the Corefile uses the node's resolv.conf.\n", out);
    else if (!has_cluster_dns)
        print_servers(out, forward);
    if (zone->is_cluster_domain)
        fputs("    kubernetes = true\n", out);
    if (forward->tcp)
        fputs("    tcp = true\n", out);
    if (forward->max_pending)
        fprintf(out, "    max-pending = %ld\n", forward->max_pending);
    print_cache(out, zone->cache);
    if (zone->filters_aaaa)
        fputs("    filter-aaaa = true\n", out);
    if (!zone->rotates)
        fputs("    rotate = false\n", out);
    fputs("}\n", out);
}

static void print_log(FILE *out, const struct nd_plan_log *log)
{
    fputs("\n# From log.\nquery-log = \"-\"\n", out);
    const struct nd_word *names = nd_words_cover(log->names, ".") ? NULL : log->names;
    for (; names; names = names->next)
        fprintf(out, "query-log-filter += {\"name=%s\"}\n", names->text);
    for (size_t i = 0; i < ND_PLAN_LOG_CLASSES && log->classes != ND_PLAN_LOG_ALL; i++)
        if (log->classes & 1U << i)
            fprintf(out, "query-log-filter += {\"result=%s\"}\n", nd_plan_log_classes[i]);
}

static void print_settings(FILE *out, const struct nd_plan *plan)
{
    fputs("# The DaemonSet's settings, made from a Corefile. See neardns.conf(5).\n", out);
    print_messages(out, "NOT CARRIED OVER:", plan->job->result->leftovers);
    if (plan->job->result->form == ND_IMPORT_WHOLE)
        fputs(daemonset_settings, out);
    if (plan->udp_size)
        fprintf(out, "\n# From bufsize.\nmax-udp-size = %ld\n", plan->udp_size);
    if (plan->log.classes)
        print_log(out, &plan->log);

    bool has_cluster_dns = !plan->zones->forward || nd_plan_asks_cluster(plan->zones->forward);
    if (has_cluster_dns)
        fputs("\n# Other names go to the cluster's DNS, unless there are upstreamNameservers.\n"
              "cluster-dns = {\"" ND_PLAN_CLUSTER_DNS "\"}\n",
              out);

    if (plan->records)
        fputs("\n# From hosts, rewrite and template.\n", out);
    for (const struct nd_word *record = plan->records; record; record = record->next)
        fprintf(out, "record += {\"%s\"}\n", record->text);

    for (size_t i = 0; i < plan->zone_count; i++)
        if (plan->zones[i].forward)
            print_zone(out, &plan->zones[i], i == 0 && has_cluster_dns);
    print_messages(out, "What needs no setting, what differs, and what was assumed:",
                   plan->job->result->notes);
}

const char *nd_plan_print(const struct nd_plan *plan)
{
    char *text = nd_job_alloc(plan->job, MAX_CONF_BYTES + 1);
    FILE *out = fmemopen(text, MAX_CONF_BYTES, "w");
    if (!out)
        longjmp(plan->job->failed, ENOMEM);
    print_settings(out, plan);
    fclose(out);
    if (strlen(text) >= MAX_CONF_BYTES - 1)
        nd_job_fail(plan->job, 0, "the settings would be over 1 MiB; import the blocks in parts");
    return text;
}
