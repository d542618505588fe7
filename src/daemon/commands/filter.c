#include "daemon/commands/filter.h"

#include <string.h>

#include "daemon/commands/json.h"
#include "daemon/commands/steps.h"
#include "wire/text.h"

static bool read_range(struct nd_control_call *call, const char *text, struct nd_cidr *out)
{
    if (!text || nd_cidr_parse(text, out) == 0)
        return true;
    nd_control_fail(call, "\"%s\" is not an address or a range", text);
    return false;
}

static bool read_pod(struct nd_control_call *call, const char *text, struct nd_filter *out)
{
    if (!text || (*text && snprintf(out->pod, sizeof(out->pod), "%s", text) < ND_FILTER_POD_BYTES))
        return true;
    nd_control_fail(call, "\"%s\" is not the name of a pod", text);
    return false;
}

static bool read_rcode(struct nd_control_call *call, const char *text, struct nd_filter *out)
{
    int rcode = text ? nd_rcode_parse(text) : -1;
    if (rcode >= 0)
        out->rcodes = 1U << rcode;
    if (!text || out->rcodes)
        return true;
    nd_control_fail(call, "\"%s\" is not an rcode, such as NOERROR, NXDOMAIN, SERVFAIL or REFUSED",
                    text);
    return false;
}

json_t *nd_filter_read(struct nd_control_call *call, const json_t *request,
                       const struct nd_config *config, struct nd_filter *out)
{
    const char *name = ".", *client = NULL, *pod = NULL, *address = NULL, *rcode = NULL;
    double min_ms = 0;
    struct nd_filter filter = { 0 };

    if (!nd_request_read(call, request, "{s?s s?s s?s s?s s?s s?F *}", "name", &name, "client",
                         &client, "pod", &pod, "address", &address, "rcode", &rcode,
                         "slower_than_ms", &min_ms) ||
        !nd_request_name(call, name, &filter.name) || !read_range(call, client, &filter.clients) ||
        !read_range(call, address, &filter.addresses) || !read_pod(call, pod, &filter) ||
        !read_rcode(call, rcode, &filter))
        return NULL;
    filter.min_us = ND_CLAMP(min_ms, 0, 1e9) * 1000;
    nd_name_set(&filter.cluster_domain, nd_cluster_domain(config));

    static const char *const keys[] = {
        "name", "client", "pod", "address", "rcode", "slower_than_ms",
    };
    json_t *rest = json_copy((json_t *)request);
    for (size_t i = 0; i < ND_LEN(keys); i++)
        json_object_del(rest, keys[i]);
    if (rest)
        *out = filter;
    else
        nd_control_reply(call, NULL);
    return rest;
}

static bool pod_matches(const char *wanted, const char *pod)
{
    if (!pod)
        return false;
    const char *slash = strchr(pod, '/');
    if (slash && !strchr(wanted, '/'))
        pod = slash + 1;

    size_t len = strlen(wanted);
    return strncmp(pod, wanted, len) == 0 &&
           (pod[len] == '\0' || pod[len] == '-' || strchr("/-", wanted[len - 1]));
}

/* Whether the first `len` bytes of the question, as a name, are the wanted one or lie below it. */
static bool stem_within(const uint8_t *question, size_t len, const uint8_t *wanted)
{
    struct nd_name stem;
    return len > 0 && nd_name_join(question, len, ND_ROOT_NAME, &stem) &&
           nd_name_within(stem.wire, wanted);
}

/* Whether the pod's search list can have this namespace. It has only the pod's own namespace. */
static bool may_search(const char *pod, const uint8_t *namespace)
{
    return !pod || (strcspn(pod, "/") == *namespace && memcmp(pod, namespace + 1, *namespace) == 0);
}

static bool walk_matches(const uint8_t *wanted, const uint8_t *domain, const struct nd_event *event)
{
    const uint8_t *question = event->question;
    struct nd_stems stems = nd_stems_of(question, domain);
    return stem_within(question, stems.before_domain, wanted) ||
           stem_within(question, stems.before_svc, wanted) ||
           (stem_within(question, stems.before_namespace, wanted) &&
            may_search(event->pod, question + stems.before_namespace));
}

static bool chain_matches(const uint8_t *wanted, const struct nd_answer *answer)
{
    struct nd_chain chain;
    nd_chain_start(&chain, answer);
    while (nd_chain_step(&chain, answer))
        if (nd_name_within(chain.key.question, wanted))
            return true;
    return false;
}

static bool name_matches(const uint8_t *wanted, const uint8_t *domain, const struct nd_event *event)
{
    return !*wanted ||
           (event->question &&
            (nd_name_within(event->question, wanted) || walk_matches(wanted, domain, event) ||
             (event->answer && chain_matches(wanted, event->answer))));
}

static bool has_address(const struct nd_answer *answer, const struct nd_cidr *range)
{
    int family = range->base.sa.sa_family;
    uint16_t type = family == AF_INET ? ND_TYPE_A : ND_TYPE_AAAA;
    size_t len = family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr);

    struct nd_reader reader = nd_answer_reader(answer);
    struct nd_record record;
    for (size_t i = 0; i < answer->counts[ND_SECTION_ANSWER] && nd_read_record(&reader, &record);
         i++) {
        if (record.type != type || nd_read_left(&record.data) != len)
            continue;
        union nd_addr address = nd_addr_from_bytes(family, nd_read_bytes(&record.data, len));
        if (nd_cidr_contains(range, &address))
            return true;
    }
    return false;
}

static bool is_any(const struct nd_cidr *range)
{
    return range->base.sa.sa_family == AF_UNSPEC;
}

static bool rcode_matches(uint32_t wanted, enum nd_rcode rcode)
{
    return !wanted || (rcode < 32 && wanted >> rcode & 1);
}

bool nd_filter_matches_any_rcode(const struct nd_filter *filter, const struct nd_event *event)
{
    return event->total_us >= filter->min_us &&
           (is_any(&filter->clients) || nd_cidr_contains(&filter->clients, event->client)) &&
           (!filter->pod[0] || pod_matches(filter->pod, event->pod)) &&
           name_matches(filter->name.wire, filter->cluster_domain.wire, event) &&
           (is_any(&filter->addresses) ||
            (event->answer && has_address(event->answer, &filter->addresses)));
}

bool nd_filter_matches(const struct nd_filter *filter, const struct nd_event *event)
{
    return rcode_matches(filter->rcodes, event->rcode) &&
           nd_filter_matches_any_rcode(filter, event);
}

static enum nd_log_result result_of(const struct nd_event *event)
{
    if (event->rcode != ND_NOERROR)
        return event->rcode == ND_NXDOMAIN ? ND_LOG_DENIAL : ND_LOG_ERROR;
    return event->answer && nd_answer_has_data(event->answer) ? ND_LOG_SUCCESS : ND_LOG_DENIAL;
}

bool nd_filter_terms_match(const struct nd_log_filter *terms, const uint8_t *cluster_domain,
                           const struct nd_event *event)
{
    if (!rcode_matches(terms->rcodes, event->rcode) ||
        event->total_us < terms->slower_than_ms * 1000)
        return false;

    bool has_client = terms->client_count == 0, has_name = terms->zone_count == 0;
    for (size_t i = 0; i < terms->client_count && !has_client; i++)
        has_client = nd_cidr_contains(&terms->clients[i], event->client);
    for (size_t i = 0; i < terms->zone_count && !has_name; i++)
        has_name = name_matches(terms->zones[i].wire, cluster_domain, event);
    return has_client && has_name && (!terms->results || terms->results & result_of(event));
}
