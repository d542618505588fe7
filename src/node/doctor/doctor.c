#include "node/doctor/doctor.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include "node/bounce.h"
#include "node/doctor/survey.h"
#include "node/doctor/traffic.h"
#include "node/ipvs.h"
#include "node/nodelocal.h"
#include "node/shared.h"
#include "node/sources.h"

#define CILIUM_LINK "cilium_host"
#define USUAL_SERVICE "kube-dns"

#define ALLOW_REMEDY                                                               \
    "Allow port 53 of the DNS address in the pods' NetworkPolicy, as the chart's " \
    "networkPolicy.namespaces does, and then run \"neardns-node resume\"."
#define CILIUM_REMEDY "With Cilium, install with --set cilium.enabled=true."

enum grade {
    OK,
    NOTE, /* worth knowing, but neardns works */
    PROBLEM,
};

struct doctor {
    const struct nd_instance_options *options;
    struct nd_shared_state shared;
    struct nd_addresses service;   /* the ClusterIPs */
    struct nd_addresses ours;      /* the ClusterIPs and 169.254.20.10 */
    struct nd_addresses listeners; /* where any program listens on UDP port 53 */
    const char *topic;
    unsigned problems;
};

/* Prints one finding. `remedy` is NULL if nothing needs doing. */
static ND_PRINTF(4) void report(struct doctor *doctor, enum grade grade, const char *remedy,
                                const char *format, ...)
{
    static const char *const grades[] = { [OK] = "ok", [NOTE] = "note", [PROBLEM] = "PROBLEM" };
    doctor->problems += grade == PROBLEM;
    printf("%-8s %s: ", grades[grade], doctor->topic);

    va_list args;
    va_start(args, format);
    vprintf(format, args);
    va_end(args);
    putchar('\n');
    if (remedy)
        printf("%-8s Next: %s\n", "", remedy);
}

static bool has_instance(const struct doctor *doctor)
{
    return doctor->shared.instances > 0;
}

/* In the Cilium layout the daemon listens on the node's own address, and nothing is intercepted. */
static bool has_cilium_layout(const struct doctor *doctor)
{
    ND_ADDRESSES_FOR_EACH (addr, &doctor->listeners)
        if (!nd_addr_is_wildcard(addr) && !nd_addresses_is_link_local(addr) &&
            !nd_addresses_have(&doctor->ours, addr))
            return !has_instance(doctor) && if_nametoindex(CILIUM_LINK);
    return false;
}

/* Whether neardns runs on this node, with interception or in the Cilium layout. */
static bool is_running(const struct doctor *doctor)
{
    return has_instance(doctor) || has_cilium_layout(doctor);
}

static void judge_service(struct doctor *doctor, const struct nd_service *service)
{
    struct nd_addr_text address = nd_addr_host_text(&service->address);
    char remedy[sizeof(service->name) + 64];
    snprintf(remedy, sizeof(remedy), "If pods use it, give the chart --set dns.service=%s.",
             service->name);

    if (has_instance(doctor) && !nd_shared_has_address(&service->address))
        report(doctor, NOTE, remedy, "%s is at %s, which is not intercepted.", service->name,
               address.s);
    else if (!is_running(doctor) && strcmp(service->name, USUAL_SERVICE) != 0)
        report(doctor, NOTE, remedy, "%s is at %s, and is not called " USUAL_SERVICE ".",
               service->name, address.s);
    else
        report(doctor, OK, NULL, "%s is at %s.", service->name, address.s);
}

static void check_services(struct doctor *doctor)
{
    struct nd_service services[ND_NODE_MAX_ADDRESSES];
    size_t count = nd_survey_services(services, ND_LEN(services));
    for (size_t i = 0; i < count; i++) {
        judge_service(doctor, &services[i]);
        nd_addresses_add(&doctor->service, &services[i].address);
    }
    ND_ADDRESSES_FOR_EACH (addr, &doctor->options->addresses)
        if (!nd_addresses_is_link_local(addr))
            nd_addresses_add(&doctor->service, addr);

    doctor->ours = doctor->service;
    nd_nodelocal_add_address(&doctor->ours);
    if (doctor->service.count == 0)
        report(
            doctor, PROBLEM,
            "Run this in the namespace of the DNS Service, or give its ClusterIP with --address.",
            "No Service with UDP port 53 is known.");
}

static void check_proxy(struct doctor *doctor)
{
    static const char *const modes[] = {
        [ND_PROXY_IPTABLES] = "iptables",
        [ND_PROXY_NFTABLES] = "nftables",
        [ND_PROXY_IPVS] = "IPVS",
    };
    enum nd_proxy proxy = nd_survey_proxy();
    if (proxy == ND_PROXY_NONE)
        report(doctor, NOTE, CILIUM_REMEDY,
               "kube-proxy has no rules here, so something else translates ClusterIPs.");
    else
        report(doctor, OK, NULL, "kube-proxy is in %s mode.", modes[proxy]);

    if (nd_ipvs_skips_policy(&doctor->service))
        report(doctor, doctor->options->ignores_egress_policy ? NOTE : PROBLEM,
               "To accept that, install with --set ignoreEgressPolicy=true. Or move kube-proxy to "
               "nftables mode.",
               "Under IPVS, Calico applies no egress policy to intercepted queries, so denied pods "
               "could ask neardns. By default the node is therefore not intercepted.");
}

static void check_other_caches(struct doctor *doctor)
{
    bool any = nd_nodelocal_is_elsewhere(&doctor->ours);
    if (any)
        report(
            doctor, NOTE,
            "To have those pods use neardns, set the kubelet's clusterDNS to the ClusterIP.",
            "NodeLocal DNSCache has an address of its own, such as 169.254.25.10. neardns leaves "
            "it alone, and pods that ask it go on doing so.");

    ND_ADDRESSES_FOR_EACH (addr, &doctor->listeners) {
        if (is_running(doctor) ||
            !(nd_addr_is_wildcard(addr) || nd_addresses_have(&doctor->ours, addr)))
            continue;
        any = true;
        report(doctor, PROBLEM,
               "If it is NodeLocal DNSCache, move from it as kubernetes.md describes. Otherwise "
               "make it listen on other addresses.",
               "Another program listens on %s, which neardns needs.", nd_addr_text(addr).s);
    }
    if (!any)
        report(doctor, OK, NULL, "No other cache is in the way.");
}

static void check_kernel(struct doctor *doctor)
{
    static const char *const newer = "For a lower latency on busy nodes, use a newer node image.";

    if (!nd_survey_kernel_is_at_least(5, 12))
        report(doctor, PROBLEM, "Use a newer node image, or a sidecar.",
               "Interception needs Linux 5.12.");
    else if (!nd_survey_kernel_is_at_least(6, 1) || !nd_survey_kernel_has_btf())
        report(doctor, NOTE, newer,
               "The kernel cache needs Linux 6.1 with BTF, so the daemon answers every query.");
    else if (!nd_bounce_is_supported())
        report(doctor, NOTE, "Add the kernel modules nft_dup_ipv4, nft_dup_ipv6 and nft_socket.",
               "nftables lacks dup or socket, so the daemon answers every pod's query.");
    else if (!nd_survey_kernel_is_at_least(6, 6))
        report(doctor, OK, NULL,
               "The kernel cache can answer pods. Linux 6.6 would add a second, faster stage.");
    else
        report(doctor, OK, NULL, "The kernel cache can answer pods, with both of its stages.");
}

static void check_drops(struct doctor *doctor, const struct nd_sources *sources)
{
    for (size_t i = 0; i < sources->left_count; i++)
        report(doctor, PROBLEM, i + 1 == sources->left_count ? ALLOW_REMEDY : NULL,
               "Packets between %s and neardns are dropped, so that pod is left to the Service.",
               nd_addr_host_text(&sources->left[i]).s);

    if (nd_survey_routes_before_local())
        report(doctor, NOTE, "On EKS, set POD_SECURITY_GROUP_ENFORCING_MODE=standard in aws-node.",
               "A routing rule comes before the node's own addresses, as for EKS's security groups "
               "for pods. Each pod that it matches loses one packet, and is left to the Service.");
    if (!is_running(doctor))
        report(
            doctor, NOTE, ALLOW_REMEDY,
            "A pod whose NetworkPolicy allows DNS only to the Service's pods will lose one "
            "packet, and be left to the Service. Run this again after the install to list them.");
}

static void judge_arrival(struct doctor *doctor, const struct nd_traffic *traffic, bool pods_ask)
{
    if (doctor->options->expects_install && !is_running(doctor))
        report(doctor, PROBLEM, "Read the events and the log of this node's neardns pod.",
               "neardns is not running on this node, so no pod is being served.");
    else if (doctor->shared.paused)
        report(doctor, PROBLEM, "Run \"neardns-node resume\".",
               "The node is paused, so no pod is being served.");
    else if (has_cilium_layout(doctor))
        report(doctor, NOTE, "Check that \"neardnsctl top\" shows pods among its clients.",
               "Cilium redirects the pods' queries, so the doctor cannot see them.");
    else if (pods_ask)
        report(doctor, OK, NULL, "Pods' queries arrive at neardns.");
    else if (traffic->pods_ask_service && has_instance(doctor))
        report(doctor, PROBLEM, "Read the log of neardns-node.",
               "Pods ask the ClusterIP, but none of their queries is intercepted.");
    else if (traffic->pods_ask_service)
        report(doctor, OK, NULL, "Pods' queries pass where neardns can intercept them.");
    else if (traffic->pods_ask_endpoints || if_nametoindex(CILIUM_LINK))
        report(
            doctor, PROBLEM, CILIUM_REMEDY,
            "The network plugin translates the ClusterIP before netfilter sees it, so no pod can "
            "be served by interception.");
    else
        report(doctor, NOTE, "Run this again while a pod on this node resolves names.",
               "No pod asked the cluster's DNS during the check.");
}

static void check_pods(struct doctor *doctor)
{
    struct nd_traffic traffic;
    struct nd_sources sources = { 0 };
    if (doctor->service.count == 0)
        return;
    if (nd_traffic_watch(&doctor->service, &doctor->options->probe_name, &traffic) < 0) {
        report(doctor, PROBLEM, "Use a node with nftables and Linux 5.12, or a sidecar.",
               "nftables refuses the kind of rules that interception needs.");
        return;
    }

    if (!traffic.service_answers)
        report(doctor, PROBLEM,
               "Check the cluster's DNS. If its domain is not cluster.local, give --probe.",
               "The DNS Service does not resolve %s",
               nd_name_text(doctor->options->probe_name.wire).s);
    if (has_instance(doctor))
        nd_sources_read(&sources);
    judge_arrival(doctor, &traffic, sources.pods_ask);
    check_drops(doctor, &sources);
}

int nd_doctor_run(const struct nd_instance_options *options)
{
    static const struct {
        const char *topic;
        void (*run)(struct doctor *doctor);
    } checks[] = {
        { "DNS Service", check_services },
        { "Proxy", check_proxy },
        { "Caches", check_other_caches },
        { "Kernel", check_kernel },
        { "Pods", check_pods },
    };
    struct doctor doctor = { .options = options, .listeners = nd_survey_listeners() };
    int ret = nd_shared_read_state(&doctor.shared);
    if (ret < 0)
        return ret;

    for (size_t i = 0; i < ND_LEN(checks); i++) {
        doctor.topic = checks[i].topic;
        checks[i].run(&doctor);
    }
    printf("\n%u problem%s.\n", doctor.problems, doctor.problems == 1 ? "" : "s");
    return doctor.problems ? -EAGAIN : 0;
}
