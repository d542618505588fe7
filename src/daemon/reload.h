/* Loads the settings at the start, on request, and when one of their files changes. Once the loop
 * runs, only the thread pool touches those files, because any of them may be slow to read. */
#pragma once

#include <stdbool.h>
#include <uv.h>

#include "config/config.h"
#include "control/control.h"
#include "stats/stats.h"
#include "upstream/tls.h"

/* Puts settings into effect. On success it takes ownership of `config` and `trust`, and releases
 * the old settings. A NULL `trust` means that TLS is unused, or that the current certificates stay
 * in use. Returns 0, or a negative errno with *error filled in. */
typedef int nd_reload_apply_fn(void *ctx, struct nd_config *config, struct nd_trust *trust,
                               struct nd_config_error *error);

enum nd_reload_state {
    ND_RELOAD_STOPPED,
    ND_RELOAD_HELD, /* reloads are not allowed */
    ND_RELOAD_IDLE,

    /* In the remaining states, a job is running on the thread pool. */
    ND_RELOAD_CHECKING,  /* checking whether a file has changed */
    ND_RELOAD_LOADING,   /* loading all the files */
    ND_RELOAD_FOLLOWING, /* the new settings were refused, so rereading the old settings' files */
    ND_RELOAD_HOLDING,   /* reloads are not allowed, so the job's result will be dropped */
    ND_RELOAD_RESUMING,  /* reloads are allowed again, but the result will still be dropped */
};

enum nd_reload_event {
    ND_RELOAD_ALLOW,
    ND_RELOAD_HOLD,
    ND_RELOAD_POLL,
    ND_RELOAD_DUE,     /* a load is wanted; repeated after each event until one starts */
    ND_RELOAD_DONE,    /* the job has ended */
    ND_RELOAD_REFUSED, /* the job has ended, and its settings cannot be used */
    ND_RELOAD_STOP,
};

/* Returns the next state, or the same state if the event does not apply to it. */
enum nd_reload_state nd_reload_next(enum nd_reload_state state, enum nd_reload_event event);

struct nd_reload {
    int argc;
    char **argv;
    uv_loop_t *loop; /* NULL unless started */
    struct nd_stats *stats;
    struct nd_config *const *current;
    nd_reload_apply_fn *apply;
    void *ctx;

    uv_timer_t timer;
    enum nd_reload_state state;
    bool due, passed_on;
    char refusal[ND_CONFIG_MESSAGE_BYTES]; /* the reason for stats->settings_refused */

    /* The control clients that are waiting for a reload. The load in progress answers the first
     * `served` of them; the others asked after it began. */
    struct nd_control_call *calls[ND_CONTROL_MAX_CLIENTS];
    size_t call_count, served;

    /* While a job runs, only the pool's thread may touch the remaining fields. */
    uv_work_t work;
    enum nd_reload_state job; /* the state that started the job */
    const struct nd_config *old;
    uint64_t seen_stamp;
    bool changed, failed;
    struct nd_config *loaded; /* new settings, or those they replaced; the next job frees them */
    struct nd_trust *trust;
    struct nd_config_error error;
};

/* Loads the settings for the first time, and blocks meanwhile. The caller takes ownership of
 * reload->trust. Returns 0, or a negative errno with reload->error filled in. */
int nd_reload_load(struct nd_reload *reload, int argc, char **argv, struct nd_config **out);

/* `*current` must always be the settings in effect. Nothing is reloaded until nd_reload_allow
 * permits it. */
void nd_reload_start(struct nd_reload *reload, uv_loop_t *loop, struct nd_stats *stats,
                     struct nd_config *const *current, nd_reload_apply_fn *apply, void *ctx);

/* While reloads are not allowed, requests wait. This function never calls `apply` before it
 * returns. */
void nd_reload_allow(struct nd_reload *reload, bool allowed);

/* Reports that another daemon has taken over. Until reloads are allowed again, control clients are
 * told to repeat their request. Call it before pausing the control socket, which closes the
 * connections of waiting clients. */
void nd_reload_pass_on(struct nd_reload *reload);

/* The loop must run afterwards, so that a job in progress can end. */
void nd_reload_stop(struct nd_reload *reload);

/* Requests a reload. If `call` is not NULL, it is ended with the outcome. */
void nd_reload_request(struct nd_reload *reload, struct nd_control_call *call);
