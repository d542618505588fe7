/* Whether an instance intercepts, and if not, the reason. neardns-node(8) explains each reason
 * under METRICS. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "node/sources.h"

enum nd_state {
    ND_INTERCEPTING,
    ND_SETUP,
    ND_PAUSED,
    ND_FIREWALL,
    ND_NO_DAEMON,
    ND_NO_REPLY,
    ND_BAD_REPLY,
    ND_UPSTREAM,
    ND_POLICY,
    ND_STATE_COUNT
};

/* Written by the main thread, and read by the HTTP thread. */
struct nd_status {
    _Atomic enum nd_state state;
    atomic_uint fail_opens, setup_errors;
    atomic_bool bounces;

    pthread_mutex_t lock; /* protects `sources` */
    struct nd_sources sources;
};
