/* The commands of neardnsctl. One table drives both dispatch and help. */
#pragma once

#include <jansson.h>

struct nd_ctl_command {
    const char *name; /* on the command line and in the protocol */
    const char *summary, *description;

    /* Prints the reply for people. */
    void (*print)(const json_t *reply);
};

/* Ends with a NULL name. */
extern const struct nd_ctl_command nd_ctl_commands[];

/* Returns NULL if there is none of that name. */
const struct nd_ctl_command *nd_ctl_find_command(const char *name);
