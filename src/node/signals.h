/* The signals that stop neardns-node. */
#pragma once

#include <signal.h>

/* Blocks SIGTERM and SIGINT, and returns them as a set for the caller to wait on. Call it before
 * any thread starts, so that every thread inherits the mask. */
static inline sigset_t nd_block_stop_signals(void)
{
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    sigaddset(&stop, SIGINT);
    sigprocmask(SIG_BLOCK, &stop, NULL);
    return stop;
}
