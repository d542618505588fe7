/* The clock on which the daemon measures all lifetimes and timeouts. The core never reads it: its
 * callers pass in the time. */
#pragma once

#include <stdint.h>
#include <time.h>

/* The clock reads this value at boot, rather than 0, so that times before boot can be represented
 * too. */
#define ND_CLOCK_START_MS (UINT64_C(365) * 24 * 3600 * 1000)

/* This uses CLOCK_BOOTTIME, which keeps running during a suspend and ignores steps of the wall
 * clock. */
static inline uint64_t nd_now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return ND_CLOCK_START_MS * 1000 + (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

static inline uint64_t nd_now_ms(void)
{
    return nd_now_us() / 1000;
}

/* How far the wall clock is ahead of nd_now_ms at this moment. */
int64_t nd_clock_wall_offset_ms(void);

/* How far nd_now_us is ahead of the host's boot clock, also in a time namespace. Reads /proc. */
int64_t nd_clock_host_offset_us(void);
