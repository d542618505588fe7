/* Prints the rates and latencies of a period of time, which `status` and `top` both show. */
#pragma once

#include <jansson.h>

#include "cli/terminal.h"

/* How many lines nd_ctl_print_period prints. */
#define ND_CTL_PERIOD_LINES 9

void nd_ctl_print_period(const json_t *period);

/* Prints a time in milliseconds, 10 columns wide, and colours it if it is long. */
void nd_ctl_print_wait(const json_t *object, const char *key);
