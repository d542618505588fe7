/* What a client was told, in the form in which the daemon's observers get it. */
#pragma once

#include "resolver/io.h"

/* One reply of the daemon, or several equal replies of the kernel cache. All of it is borrowed. */
struct nd_event {
    const union nd_addr *client;    /* the kernel's hits have no port */
    const char *pod;                /* as NAMESPACE/NAME, or NULL */
    const uint8_t *question;        /* a name in lower case, a type and a class; or NULL */
    const struct nd_answer *answer; /* or NULL */
    enum nd_rcode rcode;
    enum nd_outcome outcome;
    bool by_kernel;

    uint32_t count;
    uint32_t total_us; /* the longest that one of them took; 0 for the kernel */
    uint64_t first_ms, last_ms;
};
