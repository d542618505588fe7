/* One request to the daemon, and the lines that come back. Failures are reported on stderr. */
#pragma once

#include <jansson.h>
#include <stdio.h>

struct nd_ctl_connection {
    const char *path, *command;
    unsigned timeout_s; /* for each step */
    FILE *replies;
};

/* Connects and sends the command. Returns 0 or a negative errno. */
int nd_ctl_send(struct nd_ctl_connection *conn);

/* Returns the next line, which the caller owns, or NULL if there is none or it is an error. */
json_t *nd_ctl_receive(struct nd_ctl_connection *conn);

void nd_ctl_close(struct nd_ctl_connection *conn);
