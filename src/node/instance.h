/* A running neardns-node: keeps the node set up, and holds the lease while the daemon answers. */
#pragma once

#include "node/probe.h"

struct nd_instance_options {
    struct nd_addresses addresses;
    struct nd_name probe_name;
    const char *cni_results; /* a directory */
    bool ignores_egress_policy;
    bool expects_install; /* for the doctor */
    union nd_addr http;   /* all zeroes for none */
};

/* Runs until SIGTERM or SIGINT. Logs its failure, and returns 0 or a negative errno. */
int nd_instance_run(const struct nd_instance_options *options);
