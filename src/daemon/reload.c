/* Files are polled with stat rather than watched with inotify. That follows any chain of links and
 * mounts, and so covers a file that is rewritten, replaced, re-linked or not there yet. */
#include "daemon/reload.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "daemon/daemon.h"
#include "util/hash.h"
#include "util/log.h"

#define POLL_MS 250
#define LOAD_TRIES 3

/* Changes when any of the settings' files does. */
static uint64_t stamp_of(const struct nd_config *config)
{
    uint64_t stamp = 0;
    for (size_t i = 0; config && i < config->file_count; i++) {
        struct stat file = { 0 };
        stat(config->files[i], &file);
        uint64_t facts[] = { file.st_dev, file.st_ino, file.st_size, file.st_ctim.tv_sec,
                             file.st_ctim.tv_nsec };
        stamp = nd_hash(&(struct nd_secret){ .k0 = stamp }, facts, sizeof(facts));
    }
    return stamp;
}

static int load_trust(struct nd_reload *reload)
{
    const char *file = reload->loaded->tls_ca_file;
    nd_trust_free(ND_MOVE(reload->trust));
    int ret = reload->loaded->uses_tls ? nd_trust_new(file, &reload->trust) : 0;
    if (ret < 0) {
        reload->error.usage = false;
        snprintf(reload->error.text, sizeof(reload->error.text), "%.256s: %s", file ? file : "TLS",
                 ret == -EINVAL ? "no certificate in PEM form" : strerror(-ret));
        nd_config_free(ND_MOVE(reload->loaded));
    }
    return ret;
}

/* Only a load tells which files matter, so it is repeated until they were the same before and
 * after it. Otherwise a change made during the load could be missed for good. */
static int load(struct nd_reload *reload)
{
    reload->loaded_stamp = stamp_of(reload->watched);

    for (int tries = 1;; tries++) {
        int ret = nd_config_load(reload->argc, reload->argv, &reload->loaded, &reload->error);
        if (ret < 0)
            return ret;

        uint64_t stamp = stamp_of(reload->loaded);
        if (stamp == reload->loaded_stamp || tries == LOAD_TRIES)
            return load_trust(reload);
        reload->loaded_stamp = stamp;
        nd_config_free(ND_MOVE(reload->loaded));
    }
}

int nd_reload_load(struct nd_reload *reload, int argc, char **argv, struct nd_config **out)
{
    reload->argc = argc;
    reload->argv = argv;
    int ret = load(reload);
    *out = ND_MOVE(reload->loaded);
    return ret;
}

/* A changed file is read once it has stayed the same for a poll, so not while half written. */
static void run_job(uv_work_t *work)
{
    struct nd_reload *reload = ND_CONTAINER(work, struct nd_reload, work);
    uint64_t stamp = stamp_of(reload->watched);
    bool settled = stamp == reload->seen_stamp && stamp != reload->loaded_stamp;

    reload->seen_stamp = stamp;
    reload->failed = (reload->forced || settled) && load(reload) < 0;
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

/* The error may quote a file's bytes, and JSON takes only UTF-8. */
static void keep_refusal(struct nd_reload *reload)
{
    snprintf(reload->refusal, sizeof(reload->refusal), "%s", reload->error.text);
    for (char *c = reload->refusal; *c; c++)
        if (*c < ' ' || *c > '~')
            *c = '?';
}

static void start_job(struct nd_reload *reload);

static void end_job(uv_work_t *work, ND_UNUSED int status)
{
    struct nd_reload *reload = ND_CONTAINER(work, struct nd_reload, work);
    struct nd_daemon *daemon = reload->daemon;
    ND_AUTO(nd_config_freep) struct nd_config *config = ND_MOVE(reload->loaded);
    reload->working = false;
    if (!daemon)
        return;

    if (!nd_daemon_is_in_charge(daemon)) {
        reload->requested |= config || reload->forced;
    } else if (config && nd_daemon_apply(daemon, config, &reload->error) == 0) {
        config = NULL;
        daemon->stats.reloads++;
        daemon->stats.settings_refused = false;
        ND_LOG_LIMITED("reloaded the settings");
        answer_calls(reload, reload->served, NULL);
    } else if (config || reload->failed) {
        daemon->stats.failed_reloads++;
        daemon->stats.settings_refused = true;
        keep_refusal(reload);
        ND_LOG_LIMITED("%s; keeping the old settings", reload->error.text);
        answer_calls(reload, reload->served, reload->error.text);
    }

    if (reload->requested)
        start_job(reload);
}

static void start_job(struct nd_reload *reload)
{
    if (reload->working || !nd_daemon_is_in_charge(reload->daemon))
        return;

    reload->working = true;
    reload->forced = reload->requested;
    reload->requested = false;
    reload->served = reload->call_count;
    reload->watched = reload->daemon->config;
    uv_queue_work(&reload->daemon->loop, &reload->work, run_job, end_job);
}

static void on_poll(uv_timer_t *timer)
{
    start_job(ND_CONTAINER(timer, struct nd_reload, timer));
}

void nd_reload_start(struct nd_reload *reload, struct nd_daemon *daemon)
{
    reload->daemon = daemon;
    uv_timer_init(&daemon->loop, &reload->timer);
    uv_timer_start(&reload->timer, on_poll, POLL_MS, POLL_MS);
}

void nd_reload_stop(struct nd_reload *reload)
{
    if (!ND_MOVE(reload->daemon))
        return;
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
    reload->requested = true;
    start_job(reload);
}
