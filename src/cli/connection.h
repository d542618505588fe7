/* Sends one request to the daemon, and reads the lines of its reply. These functions report their
 * own failures on standard error. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "cli/arguments.h"
#include "control/protocol.h"

/* Start with all zeroes, and set `args`. The socket stays open until the process exits. */
struct nd_ctl_connection {
    const struct nd_ctl_arguments *args;

    /* A command may set these three. */
    unsigned pace_s;  /* the usual time between lines, which is added to the time-out */
    bool endless;     /* wait for lines without a time-out */
    uint64_t stop_ms; /* stop waiting at this time, without an error message */

    bool timed_out; /* whether the last failure was a time-out */

    int fd;
    size_t start, end;
    char input[ND_CONTROL_REPLY_MAX];
};

/* Sends the request that the arguments describe, and returns the first line of the reply as
 * nd_ctl_receive does. If the daemon asks for a retry, as it does in a hand-over, this sends the
 * request again for up to 30 s. */
json_t *nd_ctl_ask(struct nd_ctl_connection *conn);

/* Returns the next line of the reply, which the caller owns. Returns NULL if no line comes, or if
 * the line is an error. With --json, it also prints the line. It flushes stdout before it waits. */
json_t *nd_ctl_receive(struct nd_ctl_connection *conn);

/* For a reply that is a list of rows followed by a summary, which has the key "shown". Sends the
 * request, and calls `print_row` for each row unless --json is given. Returns the summary, which
 * the caller owns, or NULL after a failure. */
typedef void nd_ctl_print_row_fn(void *ctx, const json_t *row);
json_t *nd_ctl_ask_for_listing(struct nd_ctl_connection *conn, nd_ctl_print_row_fn *print_row,
                               void *ctx);

bool nd_ctl_is_time_to_stop(const struct nd_ctl_connection *conn);

/* Returns whether a whole line is already in the buffer, where a poll of `fd` would not notice
 * it. */
bool nd_ctl_has_line(const struct nd_ctl_connection *conn);
