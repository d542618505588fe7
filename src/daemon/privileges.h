/* Drops the privileges that the daemon needs only while it starts. */
#pragma once

#include "config/config.h"

/* The user that a daemon switches to if it was started as root. */
struct nd_user {
    const char *name;
    uid_t uid; /* 0 means that the user does not change */
    gid_t gid;
};

/* Does the steps that can be slow, while an old daemon may still be serving. It looks up the
 * configured user, joins that user's groups, and gives the user access to the state directory and
 * the control socket. Returns 0, or logs the failure and returns a negative errno. */
int nd_privileges_prepare(const struct nd_config *config, bool has_control, struct nd_user *out);

/* Switches to the user, and drops the capabilities that serving does not need. Each thread has its
 * own capabilities, so call this while the process has only one thread. Returns 0, or logs the
 * failure and returns a negative errno. */
int nd_privileges_drop(const struct nd_config *config, const struct nd_user *user);
