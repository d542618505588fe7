/* Converts a socket address to the form in which the BPF program keeps addresses. */
#pragma once

#include <string.h>

#include "kernel/shared.h"
#include "util/addr.h"

static inline struct nd_kernel_address nd_kernel_address_of(const union nd_addr *addr)
{
    struct in6_addr mapped = nd_addr_mapped(addr);
    struct nd_kernel_address address;
    memcpy(&address, &mapped, sizeof(address));
    return address;
}
