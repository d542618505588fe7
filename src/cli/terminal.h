/* Colour and full-screen output, for when standard output is a terminal. */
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

/* Between these two calls, the process has the whole screen: keys arrive as they are pressed, and
 * long lines are cut instead of wrapped. SIGINT, SIGQUIT, SIGTERM and SIGTSTP restore the terminal
 * too. It is safe to leave twice. */
void nd_ctl_screen_enter(void);
void nd_ctl_screen_leave(void);

/* Clears the screen for the next frame, and returns how many lines fit on it. */
int nd_ctl_screen_clear(void);
