/* Reads one file of the CNI's result cache. The container runtime writes such a file, through
 * libcni, for each network of a pod: after it has set the network up, and before it starts any of
 * the pod's containers. It removes the file once the network is torn down. */
#pragma once

#include "pods/names.h"

/* The limit is generous because the file also holds the network's settings, and the pod's
 * annotations of up to 256 KiB. */
#define ND_CNI_RESULT_MAX_BYTES (1024 * 1024)
#define ND_CNI_ADDRESSES_MAX 8

struct nd_cni_result {
    char pod[ND_POD_NAME_MAX + 1];
    union nd_addr addresses[ND_CNI_ADDRESSES_MAX]; /* none is a loopback address */
    size_t address_count;
};

/* Returns 0, or -EINVAL if the bytes are not a complete result with a valid pod name and at least
 * one address. */
int nd_cni_result_parse(const char *bytes, size_t len, struct nd_cni_result *out);
