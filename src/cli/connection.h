/* One request to the daemon, and the lines that come back. Failures are reported on stderr. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "cli/arguments.h"
#include "control/protocol.h"

/* All zeroes, apart from the arguments. It stays open until the process exits. */
struct nd_ctl_connection {
    const struct nd_ctl_arguments *args;
    unsigned pace_s;  /* set this to the time that a line takes when all is well */
    bool endless;     /* set this to wait for lines without a time-out */
    uint64_t stop_ms; /* set this to give up waiting, without a message, at that time */
    bool timed_out;   /* the reason for the last failure */

    int fd;
    size_t start, end;
    char input[ND_CONTROL_REPLY_MAX];
};

/* Makes the request that the arguments describe, and returns the first line as nd_ctl_receive.
 * Asks again for a while if the daemon says to. */
json_t *nd_ctl_ask(struct nd_ctl_connection *conn);

/* Returns the next line, which the caller owns, or NULL if there is none or it is an error. With
 * --json, also prints it. Flushes stdout before it waits. */
json_t *nd_ctl_receive(struct nd_ctl_connection *conn);

bool nd_ctl_is_time_to_stop(const struct nd_ctl_connection *conn);

/* Whether a line has been read already, so that polling fd would miss it. */
bool nd_ctl_has_line(const struct nd_ctl_connection *conn);
