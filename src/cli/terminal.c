#include "cli/terminal.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>

#define DEFAULT_LINES 24

/* ENTER switches to the alternate screen, hides the cursor and turns wrapping off. LEAVE undoes
 * it. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"

static volatile sig_atomic_t entered, has_keyboard;
static struct termios keyboard;

bool nd_ctl_is_terminal(void)
{
    const char *kind = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(kind && strcmp(kind, "dumb") == 0);
}

static bool has_colour(void)
{
    static int known = -1;
    if (known < 0) {
        const char *refusal = getenv("NO_COLOR");
        known = nd_ctl_is_terminal() && !(refusal && *refusal);
    }
    return known;
}

void nd_ctl_print(enum nd_ctl_style style, const char *format, ...)
{
    bool styled = style != ND_CTL_PLAIN && has_colour();
    if (styled)
        printf("\033[%dm", style);

    va_list args;
    va_start(args, format);
    vprintf(format, args);
    va_end(args);

    if (styled)
        fputs("\033[m", stdout);
}

/* Safe in a signal handler. */
static void take_screen(void)
{
    has_keyboard = tcgetattr(STDIN_FILENO, &keyboard) == 0;
    if (has_keyboard) {
        struct termios keys = keyboard;
        keys.c_lflag &= ~(ICANON | ECHO);
        keys.c_cc[VMIN] = 1;
        tcsetattr(STDIN_FILENO, TCSANOW, &keys);
    }
    entered = write(STDOUT_FILENO, ENTER, strlen(ENTER)) > 0;
}

void nd_ctl_screen_leave(void)
{
    if (has_keyboard)
        tcsetattr(STDIN_FILENO, TCSANOW, &keyboard);
    if (entered)
        entered = write(STDOUT_FILENO, LEAVE, strlen(LEAVE)) < 0;
}

static void on_signal(int number)
{
    int error = errno;
    nd_ctl_screen_leave();
    if (number == SIGTSTP) {
        raise(SIGSTOP);
        take_screen();
    } else {
        signal(number, SIG_DFL);
        raise(number);
    }
    errno = error;
}

void nd_ctl_screen_enter(void)
{
    static const int signals[] = { SIGINT, SIGQUIT, SIGTERM, SIGTSTP };
    for (size_t i = 0; i < ND_LEN(signals); i++)
        sigaction(signals[i], &(struct sigaction){ .sa_handler = on_signal }, NULL);

    /* The buffer holds a whole frame, because a frame that is written in one piece does not
     * flicker. */
    static char frame[64 * 1024];
    setvbuf(stdout, frame, _IOFBF, sizeof(frame));
    take_screen();
}

int nd_ctl_screen_clear(void)
{
    struct winsize size = { 0 };
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    fputs("\033[H\033[J", stdout);
    return size.ws_row ? size.ws_row : DEFAULT_LINES;
}
