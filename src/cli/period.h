/* The rates and latencies of a stretch of time, as `status` and `top` both show them. */
#pragma once

#include <jansson.h>

#include "cli/terminal.h"

#define ND_CTL_PERIOD_LINES 9

void nd_ctl_print_period(const json_t *period);

/* Milliseconds in 10 columns, coloured if long. */
void nd_ctl_print_wait(const json_t *object, const char *key);
