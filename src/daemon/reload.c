/* Files are polled with stat rather than watched with inotify. stat follows any chain of links and
 * mounts, so polling notices a file that is rewritten, replaced, linked elsewhere or newly
 * created. */
#include "daemon/reload.h"

#include <errno.h>
#include <string.h>

#include "config/sources.h"
#include "util/log.h"

#define POLL_MS 250

enum nd_reload_state nd_reload_next(enum nd_reload_state state, enum nd_reload_event event)
{
    static const struct {
        enum nd_reload_state from;
        enum nd_reload_event event;
        enum nd_reload_state to;
    } moves[] = {
        { ND_RELOAD_HELD, ND_RELOAD_ALLOW, ND_RELOAD_IDLE },
        { ND_RELOAD_IDLE, ND_RELOAD_HOLD, ND_RELOAD_HELD },
        { ND_RELOAD_IDLE, ND_RELOAD_POLL, ND_RELOAD_CHECKING },
        { ND_RELOAD_IDLE, ND_RELOAD_DUE, ND_RELOAD_LOADING },
        { ND_RELOAD_LOADING, ND_RELOAD_REFUSED, ND_RELOAD_FOLLOWING },
        { ND_RELOAD_HOLDING, ND_RELOAD_ALLOW, ND_RELOAD_RESUMING },
        { ND_RELOAD_HOLDING, ND_RELOAD_DONE, ND_RELOAD_HELD },
    };

    for (size_t i = 0; i < ND_LEN(moves); i++)
        if (moves[i].from == state && moves[i].event == event)
            return moves[i].to;
    if (state >= ND_RELOAD_CHECKING && event == ND_RELOAD_HOLD)
        return ND_RELOAD_HOLDING;
    if (state >= ND_RELOAD_CHECKING && event == ND_RELOAD_DONE)
        return ND_RELOAD_IDLE;
    return event == ND_RELOAD_STOP ? ND_RELOAD_STOPPED : state;
}

static int load_trust(struct nd_reload *reload)
{
    struct nd_config *config = reload->loaded;
    const char *file = config->tls_ca_file;
    int ret = file ? nd_sources_read(file, ND_CONFIG_MAX_FILE_BYTES, NULL, config) : 0;
    if (ret == 0 && config->uses_tls && (ret = nd_trust_new(file, &reload->trust)) < 0)
        nd_config_fail(config, (struct nd_place){ .file = file ? file : "TLS" }, "%s",
                       ret == -EINVAL ? "no certificate in PEM form" : strerror(-ret));
    reload->error = config->error;
    return ret;
}

static int load(struct nd_reload *reload)
{
    int ret =
        nd_config_reload(reload->argc, reload->argv, reload->old, &reload->loaded, &reload->error);
    return ret < 0 ? ret : load_trust(reload);
}

int nd_reload_load(struct nd_reload *reload, int argc, char **argv, struct nd_config **out)
{
    reload->argc = argc;
    reload->argv = argv;
    int ret = load(reload);
    if (ret < 0)
        nd_config_free(ND_MOVE(reload->loaded));
    *out = ND_MOVE(reload->loaded);
    return ret;
}

static void run_job(uv_work_t *work)
{
    struct nd_reload *reload = work->data;
    struct nd_config *last = ND_MOVE(reload->loaded);

    if (reload->job == ND_RELOAD_FOLLOWING)
        reload->loaded = nd_config_follow(reload->old, last);
    nd_config_free(last);

    if (reload->job == ND_RELOAD_CHECKING) {
        /* Wait until the files are the same at two polls in a row, so that a half-written file is
         * not loaded. */
        uint64_t stamp = nd_config_stamp(reload->old);
        reload->changed = stamp == reload->seen_stamp && stamp != reload->old->stamp;
        reload->seen_stamp = stamp;
    } else if (reload->job == ND_RELOAD_LOADING) {
        reload->failed = load(reload) < 0;
    } else {
        /* If the certificates cannot be loaded, keep the current certificates, if there are any. */
        reload->failed = !reload->loaded || (load_trust(reload) < 0 && !reload->old->uses_tls);
    }
}

static void answer_calls(struct nd_reload *reload, size_t count, const char *error)
{
    for (size_t i = 0; i < count; i++) {
        if (error)
            nd_control_fail(reload->calls[i], "%s", error);
        else
            nd_control_reply(reload->calls[i], json_pack("{sb}", ND_CONTROL_KEY_RELOADED, true));
    }
    reload->call_count -= count;
    memmove(reload->calls, reload->calls + count, reload->call_count * sizeof(void *));
}

/* Sets the error that `status` shows. An empty text clears it. */
static void show_error(struct nd_reload *reload, const char *text)
{
    reload->stats->settings_refused = *text != '\0';
    snprintf(reload->refusal, sizeof(reload->refusal), "%s", text);
}

static bool apply(struct nd_reload *reload)
{
    if (reload->failed)
        return false;

    /* Keep the old settings for the next job to free. With many local records, freeing them here
     * would stall the loop. */
    struct nd_config *old = nd_config_hold(*reload->current);
    if (reload->apply(reload->ctx, reload->loaded, reload->trust, &reload->error) < 0) {
        nd_config_free(old);
        return false;
    }
    reload->loaded = old;
    reload->trust = NULL;
    return true;
}

static enum nd_reload_event end_load(struct nd_reload *reload)
{
    if (apply(reload)) {
        reload->stats->reloads++;
        show_error(reload, (*reload->current)->source_error);
        ND_LOG_LIMITED("reloaded the settings");
        answer_calls(reload, reload->served, NULL);
        return ND_RELOAD_DONE;
    }
    reload->stats->failed_reloads++;
    show_error(reload, reload->error.text);
    ND_LOG_LIMITED("%s; keeping the old settings", reload->error.text);
    answer_calls(reload, reload->served, reload->error.text);
    return reload->loaded ? ND_RELOAD_REFUSED : ND_RELOAD_DONE;
}

static void advance(struct nd_reload *reload, enum nd_reload_event event);

static void end_job(uv_work_t *work, ND_UNUSED int status)
{
    struct nd_reload *reload = work->data;
    enum nd_reload_event event = ND_RELOAD_DONE;

    if (reload->state == ND_RELOAD_CHECKING)
        reload->due |= reload->changed;
    else if (reload->state == ND_RELOAD_LOADING)
        event = end_load(reload);
    else if (reload->state == ND_RELOAD_FOLLOWING)
        apply(reload);
    else /* The job's result is dropped, so a load must be repeated. */
        reload->due |= reload->job != ND_RELOAD_CHECKING;

    nd_trust_free(ND_MOVE(reload->trust));
    if (reload->state == ND_RELOAD_STOPPED)
        nd_config_free(ND_MOVE(reload->loaded));
    advance(reload, event);
}

/* Every change of state goes through this function. */
static void enter(struct nd_reload *reload, enum nd_reload_state state)
{
    if (state == reload->state)
        return;

    reload->state = state;
    if (state == ND_RELOAD_LOADING) {
        reload->due = false;
        reload->served = reload->call_count;
    }
    if (state >= ND_RELOAD_CHECKING && state <= ND_RELOAD_FOLLOWING) {
        reload->job = state;
        reload->old = *reload->current;
        uv_queue_work(reload->loop, &reload->work, run_job, end_job);
    }
}

static void advance(struct nd_reload *reload, enum nd_reload_event event)
{
    enter(reload, nd_reload_next(reload->state, event));
    if (reload->due)
        enter(reload, nd_reload_next(reload->state, ND_RELOAD_DUE));
}

static void on_poll(uv_timer_t *timer)
{
    advance(ND_CONTAINER(timer, struct nd_reload, timer), ND_RELOAD_POLL);
}

void nd_reload_start(struct nd_reload *reload, uv_loop_t *loop, struct nd_stats *stats,
                     struct nd_config *const *current, nd_reload_apply_fn *apply_fn, void *ctx)
{
    reload->loop = loop;
    reload->stats = stats;
    reload->current = current;
    reload->apply = apply_fn;
    reload->ctx = ctx;
    reload->work.data = reload;
    show_error(reload, (*current)->source_error);
    enter(reload, ND_RELOAD_HELD);
    uv_timer_init(loop, &reload->timer);
    uv_timer_start(&reload->timer, on_poll, POLL_MS, POLL_MS);
}

void nd_reload_allow(struct nd_reload *reload, bool allowed)
{
    reload->passed_on &= !allowed;
    advance(reload, allowed ? ND_RELOAD_ALLOW : ND_RELOAD_HOLD);
}

void nd_reload_pass_on(struct nd_reload *reload)
{
    reload->passed_on = true;
    advance(reload, ND_RELOAD_HOLD);
    while (reload->call_count)
        nd_control_retry(reload->calls[--reload->call_count], "another daemon has taken over");
}

void nd_reload_stop(struct nd_reload *reload)
{
    if (!ND_MOVE(reload->loop))
        return;
    if (reload->state < ND_RELOAD_CHECKING) /* otherwise end_job frees the loaded settings */
        nd_config_free(ND_MOVE(reload->loaded));
    advance(reload, ND_RELOAD_STOP);
    uv_close((uv_handle_t *)&reload->timer, NULL);
    answer_calls(reload, reload->call_count, "the daemon is stopping");
}

void nd_reload_request(struct nd_reload *reload, struct nd_control_call *call)
{
    if (call && reload->call_count == ND_LEN(reload->calls)) {
        nd_control_fail(call, "too many reloads are waiting");
        return;
    }
    if (call)
        reload->calls[reload->call_count++] = call;
    reload->due = true;
    if (reload->passed_on)
        nd_reload_pass_on(reload);
    advance(reload, ND_RELOAD_DUE);
}
