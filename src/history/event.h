/* Describes a reply for the parts that observe replies, such as the history and the query log. */
#pragma once

#include "resolver/io.h"

/* One reply from the daemon, or several equal replies from the kernel cache. Every pointer is
 * borrowed. */
struct nd_event {
    const union nd_addr *client;    /* the kernel's hits have no port */
    const char *pod;                /* as NAMESPACE/NAME, or NULL */
    const uint8_t *question;        /* a name in lower case, a type and a class; or NULL */
    const struct nd_answer *answer; /* or NULL */
    enum nd_rcode rcode;
    enum nd_outcome outcome;
    bool by_kernel;

    uint32_t count;
    uint32_t total_us; /* the time that the slowest reply took; 0 for the kernel cache */
    uint64_t first_ms, last_ms;
};
