/* Which replies a command or the query log is about. */
#pragma once

#include "config/config.h"
#include "control/control.h"
#include "history/event.h"
#include "pods/names.h"

#define ND_FILTER_POD_BYTES (ND_POD_NAME_MAX + 1)

/* An event must meet every condition. All zeroes has none. It points to nothing, so it may be
 * copied. */
struct nd_filter {
    /* The question, a name on the answer's chain of aliases, or the name for which the question is
     * a step of a search walk in `cluster_domain`, is this name or lies below it. */
    struct nd_name name, cluster_domain;

    struct nd_cidr clients;   /* any, if it has no family */
    struct nd_cidr addresses; /* in the answer section; likewise */

    /* [NAMESPACE/]NAME, where NAME may stop before any hyphen of the pod's name; or NAMESPACE/. */
    char pod[ND_FILTER_POD_BYTES];

    uint32_t rcodes; /* a bit for each that is wanted, or 0 for any */
    uint64_t min_us;
};

/* Reads the keys "name", "client", "pod", "address", "rcode" and "slower_than_ms". Returns the rest
 * of the request, which the caller owns and checks with nd_request_read, or NULL once it has failed
 * the call. */
json_t *nd_filter_read(struct nd_control_call *call, const json_t *request,
                       const struct nd_config *config, struct nd_filter *out);

bool nd_filter_matches(const struct nd_filter *filter, const struct nd_event *event);
bool nd_filter_matches_any_rcode(const struct nd_filter *filter, const struct nd_event *event);

/* The same conditions as the query log's setting gives them, where each may have alternatives. */
bool nd_filter_terms_match(const struct nd_log_filter *terms, const uint8_t *cluster_domain,
                           const struct nd_event *event);
