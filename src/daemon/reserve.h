/* libuv aborts when it cannot grow its table of descriptors or start its pool of threads. Both are
 * done once here, at the start, so that a later shortage of memory finds nothing left to do. */
#pragma once

#include <uv.h>

/* Starts threads, so call it only once privileges are dropped. */
void nd_reserve_loop(uv_loop_t *loop);
