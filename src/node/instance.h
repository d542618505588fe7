/* An instance, which is a running `neardns-node run`. It keeps the node's routes and rules in
 * place, probes the daemon, and holds the lease for as long as the daemon answers. */
#pragma once

#include "node/probe.h"

struct nd_instance_options {
    struct nd_addresses addresses;
    struct nd_name probe_name;
    const char *cni_results; /* the directory of the CNI's results */
    bool ignores_egress_policy;
    bool expects_install; /* --installed, which only the doctor uses */
    union nd_addr http;   /* where to serve metrics, or all zeroes for nowhere */
};

/* Runs until SIGTERM or SIGINT. Logs its failure, and returns 0 or a negative errno. */
int nd_instance_run(const struct nd_instance_options *options);
