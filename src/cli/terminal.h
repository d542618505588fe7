/* Colour, and the whole screen, where standard output is a terminal. */
#pragma once

#include <stdbool.h>

#include "util/macro.h"

/* The values are those of the terminal's SGR sequence. */
enum nd_ctl_style {
    ND_CTL_PLAIN = 0,
    ND_CTL_BOLD = 1,
    ND_CTL_FAINT = 2,
    ND_CTL_BAD = 31,
    ND_CTL_GOOD = 32,
    ND_CTL_ODD = 33,
};

/* Whether standard output understands escape sequences. */
bool nd_ctl_is_terminal(void);

/* As printf. The style shows only on a terminal, and not if NO_COLOR is set. */
void nd_ctl_print(enum nd_ctl_style style, const char *format, ...) ND_PRINTF(2);

/* Between these, keys come as they are pressed, and long lines are cut. A signal that ends or stops
 * the process gives the screen back too. Leaving twice does no harm. */
void nd_ctl_screen_enter(void);
void nd_ctl_screen_leave(void);

/* Starts a new picture, and returns how many lines fit. */
int nd_ctl_screen_clear(void);
