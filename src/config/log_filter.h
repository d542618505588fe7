/* Parses the setting query-log-filter, whose terms select the replies that go to the query log. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "util/addr.h"
#include "wire/name.h"

#define ND_LOG_FILTER_MAX_TERMS 32

/* Every reply has exactly one of these results. */
enum nd_log_result {
    ND_LOG_SUCCESS = 1 << 0, /* NOERROR, with records of the type that was asked for */
    ND_LOG_DENIAL = 1 << 1,  /* NXDOMAIN, or NOERROR without such records */
    ND_LOG_ERROR = 1 << 2,   /* any other rcode */
};

/* A reply must match one term of each kind that is given. A zeroed filter matches every reply. */
struct nd_log_filter {
    struct nd_name zones[ND_LOG_FILTER_MAX_TERMS]; /* each also matches the names below it */
    size_t zone_count;
    struct nd_cidr clients[ND_LOG_FILTER_MAX_TERMS];
    size_t client_count;
    uint32_t rcodes;  /* 1 << rcode for each rcode that matches */
    unsigned results; /* bits of enum nd_log_result */
    uint32_t slower_than_ms;
};

struct nd_config;

/* Fills config->query_log_filter. Returns 0, or -EINVAL with config->error set. */
int nd_log_filter_build(struct nd_config *config);
