/* Filters, which select the replies that `top`, `trace`, `history` and the query log show. */
#pragma once

#include "config/config.h"
#include "control/control.h"
#include "history/event.h"
#include "pods/names.h"

#define ND_FILTER_POD_BYTES (ND_POD_NAME_MAX + 1)

/* An event matches if it meets every condition. A filter of all zeroes matches every event. The
 * struct has no pointers, so it may be copied. */
struct nd_filter {
    /* One of these must be `name` or lie below it: the question; a name on the answer's chain of
     * aliases; or the question without a search suffix of `cluster_domain`. */
    struct nd_name name, cluster_domain;

    struct nd_cidr clients;   /* the client is in this range, unless it has no family */
    struct nd_cidr addresses; /* the answer has an address in this range; likewise */

    /* Either [NAMESPACE/]NAME, or NAMESPACE/ for all pods of a namespace. NAME may stop before any
     * hyphen of the pod's name, so a Deployment's name selects its pods. */
    char pod[ND_FILTER_POD_BYTES];

    uint32_t rcodes; /* a bit for each rcode that is wanted, or 0 for any */
    uint64_t min_us;
};

/* Reads the keys "name", "client", "pod", "address", "rcode" and "slower_than_ms". Returns the rest
 * of the request, which the caller owns and checks with nd_request_read, or NULL once it has failed
 * the call. */
json_t *nd_filter_read(struct nd_control_call *call, const json_t *request,
                       const struct nd_config *config, struct nd_filter *out);

bool nd_filter_matches(const struct nd_filter *filter, const struct nd_event *event);

/* As nd_filter_matches, but ignores the condition on the rcode. */
bool nd_filter_matches_any_rcode(const struct nd_filter *filter, const struct nd_event *event);

/* Matches an event against the query log's filter. That has the same kinds of condition, but each
 * condition may list alternatives. */
bool nd_filter_terms_match(const struct nd_log_filter *terms, const uint8_t *cluster_domain,
                           const struct nd_event *event);
