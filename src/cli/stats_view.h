/* The daemon's statistics, for people. */
#pragma once

#include <jansson.h>

/* Leaves out what the reply lacks, as the daemon may be of another version. */
void nd_ctl_print_stats(const json_t *stats);
