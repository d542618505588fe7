/* Reading the settings: at the start, on request, and when one of their files changes. Once the
 * loop runs, files are only touched from the thread pool, since any of them may be slow. */
#pragma once

#include <stdbool.h>
#include <uv.h>

#include "config/config.h"
#include "control/control.h"
#include "upstream/tls.h"

struct nd_daemon;

struct nd_reload {
    int argc;
    char **argv;
    struct nd_daemon *daemon; /* NULL unless started */
    uv_timer_t timer;
    bool requested;
    bool needs_refresh; /* after a refusal, resolv.conf and hosts are still followed */
    char refusal[ND_CONFIG_MESSAGE_BYTES]; /* why the last one failed */

    /* Control clients that wait for the outcome. The job in hand answers the first `served`. */
    struct nd_control_call *calls[ND_CONTROL_MAX_CLIENTS];
    size_t call_count, served;

    /* The rest belongs to the pool's thread while `working`. */
    bool working, forced, refreshing;
    uv_work_t work;
    const struct nd_config *watched;
    char culprit[PATH_MAX]; /* of the last refusal, which `watched` may not name; or empty */
    uint64_t loaded_stamp, seen_stamp;
    struct nd_config *loaded;
    struct nd_trust *trust; /* for the settings last loaded; NULL keeps the one in use */
    bool failed;
    struct nd_config_error error;
};

/* The first load, which blocks. Returns 0, or a negative errno with reload->error filled in. */
int nd_reload_load(struct nd_reload *reload, int argc, char **argv, struct nd_config **out);

void nd_reload_start(struct nd_reload *reload, struct nd_daemon *daemon);

/* The loop must still run, for a job in hand to end. */
void nd_reload_stop(struct nd_reload *reload);

/* call, which may be NULL, is ended with the outcome. */
void nd_reload_request(struct nd_reload *reload, struct nd_control_call *call);
