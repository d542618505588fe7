#include "util/clock.h"

#include <inttypes.h>
#include <string.h>

#include "util/macro.h"

int64_t nd_clock_host_offset_us(void)
{
    /* The file is absent if the kernel has no time namespaces. */
    ND_AUTO(nd_fclosep) FILE *file = fopen("/proc/self/timens_offsets", "re");
    int64_t offset_us = ND_CLOCK_START_MS * 1000;

    for (char line[128]; file && fgets(line, sizeof(line), file);) {
        if (strncmp(line, "boottime", strlen("boottime")) == 0) {
            char *rest;
            offset_us += strtoll(line + strlen("boottime"), &rest, 10) * 1000000;
            offset_us += strtoll(rest, NULL, 10) / 1000;
        }
    }
    return offset_us;
}

int64_t nd_clock_wall_offset_ms(void)
{
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    return (wall.tv_sec * INT64_C(1000000) + wall.tv_nsec / 1000 - (int64_t)nd_now_us()) / 1000;
}
