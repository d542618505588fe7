#include "daemon/daemon.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <string.h>

#include "daemon/notices.h"
#include "daemon/observers.h"
#include "daemon/query_log.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/random.h"

static bool on_probe(struct nd_daemon *daemon, struct nd_client client, const uint8_t *msg,
                     size_t len)
{
    const struct nd_config *config = daemon->config;
    if (config->kernel_cache)
        nd_publisher_serve_pods(&daemon->publisher, &client, config->allow, config->allow_count);
    nd_pod_watch_expect(&daemon->pod_watch);
    client.is_probe = true;
    return nd_resolver_query(daemon->resolver, &client, msg, len, client.received_us / 1000);
}

static void reply_to_probe(struct nd_daemon *daemon, const struct nd_reply *reply)
{
    uint8_t msg[ND_PROBE_REPLY_SIZE];
    bool has_kernel_cache = daemon->config->kernel_cache && daemon->publisher.kernel;
    nd_node_watch_reply(daemon->resolver, has_kernel_cache, reply, msg);
    nd_listen_reply(daemon->listener, reply->client, msg, sizeof(msg));
}

static bool on_query(void *ctx, const struct nd_client *client, const uint8_t *msg, size_t len)
{
    struct nd_daemon *daemon = ctx;
    if (nd_publisher_is_echo(&daemon->publisher, msg, len))
        return false;
    if (nd_probe_may_be(msg, len) && nd_node_watch_note(&daemon->commands.node, client, msg, len))
        return on_probe(daemon, *client, msg, len);

    /* A TCP query may wait in its connection's buffer long after it was read, so read the clock. */
    uint64_t now_ms = client->tcp ? nd_now_ms() : client->received_us / 1000;
    return nd_resolver_query(daemon->resolver, client, msg, len, now_ms);
}

static void on_reply(void *ctx, const struct nd_reply *reply)
{
    struct nd_daemon *daemon = ctx;
    if (reply->client->is_probe) {
        reply_to_probe(daemon, reply);
        return;
    }
    nd_listen_reply(daemon->listener, reply->client, reply->msg, reply->len);
    nd_publisher_note_reply(&daemon->publisher, reply);
    nd_observe_reply(&daemon->commands, reply, nd_monitor_reply(&daemon->monitor, reply));
}

static void on_send(void *ctx, const struct nd_exchange *exchange)
{
    struct nd_daemon *daemon = ctx;
    nd_upstream_send(daemon->upstream, exchange);
}

static void on_result(void *ctx, const struct nd_exchange *exchange, const struct nd_result *result)
{
    struct nd_daemon *daemon = ctx;
    nd_resolver_result(daemon->resolver, exchange, result, nd_now_ms());
}

static void on_notice(ND_UNUSED void *ctx, const struct nd_notice *notice)
{
    nd_notice_log(notice);
}

static void on_stored(void *ctx, struct nd_entry *entry, uint64_t servable_until_ms)
{
    struct nd_daemon *daemon = ctx;
    nd_publisher_tell(&daemon->publisher, entry, servable_until_ms);
    nd_life_stored(&daemon->restart.life, entry);
}

static void tick(struct nd_daemon *daemon)
{
    daemon->alarm_ms = ND_NEVER;
    uv_idle_stop(&daemon->busy);
    nd_resolver_tick(daemon->resolver, nd_now_ms());
}

static void on_alarm(uv_timer_t *timer)
{
    tick(timer->loop->data);
}

static void on_busy(uv_idle_t *idle)
{
    tick(idle->loop->data);
}

/* Work that is already due runs from an idle handle, because a timer of 0 ms can starve I/O. An
 * alarm that fires too early does no harm, so an alarm is only ever moved to an earlier time. After
 * a suspend the alarm is overdue, because libuv's clock stood still. */
static void set_alarm(struct nd_daemon *daemon, uint64_t next_ms, uint64_t now_ms)
{
    if (next_ms >= daemon->alarm_ms && now_ms < daemon->alarm_ms)
        return;

    daemon->alarm_ms = ND_MIN(next_ms, daemon->alarm_ms);
    if (daemon->alarm_ms <= now_ms)
        uv_idle_start(&daemon->busy, on_busy);
    else
        uv_timer_start(&daemon->alarm, on_alarm, next_ms - now_ms, 0);
}

/* `trace` must see every query, so the kernel cache does not answer while a trace is running. */
static void review_lease(struct nd_daemon *daemon, uint64_t now_ms)
{
    bool may_answer = nd_phase_tasks[daemon->restart.life.phase].answers &&
                      daemon->config->kernel_cache && nd_list_empty(&daemon->commands.traces);
    nd_publisher_review(&daemon->publisher, may_answer, now_ms);
}

/* Runs at the end of each turn of the loop, and acts on whatever changed during that turn. The
 * parts therefore do not have to report their changes. */
static void before_sleep(uv_prepare_t *prepare)
{
    struct nd_daemon *daemon = prepare->loop->data;
    uint64_t now_ms = nd_now_ms();
    if (nd_recorder_is_due(&daemon->recorder)) {
        /* End the lease first, so that no kernel hit comes after the last collection. */
        review_lease(daemon, now_ms);
        nd_publisher_collect_all(&daemon->publisher);
    }
    nd_recorder_step(&daemon->recorder, now_ms);
    bool is_busy = nd_life_step(&daemon->restart.life, now_ms);
    review_lease(daemon, now_ms);
    set_alarm(daemon, is_busy ? 0 : nd_resolver_next_ms(daemon->resolver), now_ms);
}

static void on_heartbeat(uv_timer_t *timer)
{
    struct nd_daemon *daemon = timer->loop->data;
    nd_monitor_beat(&daemon->monitor);
    nd_restart_beat(&daemon->restart);
    nd_query_log_beat();
    if (daemon->restart.life.phase != ND_TAKING_OVER)
        nd_pod_watch_beat(&daemon->pod_watch);
}

static void on_signal(uv_signal_t *handle, int signal)
{
    struct nd_daemon *daemon = handle->loop->data;
    if (signal == SIGHUP)
        nd_reload_request(&daemon->reload, NULL);
    else
        nd_life_stop(&daemon->restart.life, nd_now_ms());
}

/* Applies the settings that cannot make a reload fail. The parts keep pointers into `config`. */
static void lend_settings(struct nd_daemon *daemon, const struct nd_config *config,
                          struct nd_trust *trust)
{
    nd_listen_allow(daemon->listener, config->allow, config->allow_count);
    nd_listen_limit_udp(daemon->listener, config->max_udp_size, config->private_ranges,
                        config->private_range_count);
    nd_cache_resize(daemon->cache, config->cache_bytes);
    if (nd_history_resize(daemon->recorder.history, config->history_bytes, nd_now_ms()) < 0)
        nd_log("not enough memory for the new history-size; the history keeps its old size");
    nd_resolver_use_records(daemon->resolver, &config->records);
    if (trust || !config->uses_tls)
        nd_upstream_trust(daemon->upstream, trust);
}

static int apply(void *ctx, struct nd_config *config, struct nd_trust *trust,
                 struct nd_config_error *error)
{
    struct nd_daemon *daemon = ctx;
    struct nd_config *old = daemon->config;
    int ret = nd_sockets_listen(&daemon->sockets, daemon->listener, config, old, error);
    if (ret < 0)
        return ret;

    ret = nd_resolver_configure(daemon->resolver, config->zones, config->zone_count, nd_now_ms());
    if (ret < 0) {
        nd_sockets_unlisten(&daemon->sockets, daemon->listener, config, old);
        snprintf(error->text, sizeof(error->text), "%s", strerror(-ret));
        return ret;
    }

    lend_settings(daemon, config, trust);
    nd_query_log_apply(config);
    nd_notice_log_changes(config, old);
    if (config->kernel_cache && !old->kernel_cache && !daemon->publisher.kernel)
        nd_log("kernel-cache: auto takes effect at the next start");
    nd_sockets_unlisten(&daemon->sockets, daemon->listener, old, config);

    struct nd_saver *saver = &daemon->restart.life.saver;
    saver->has_disk = config->state_dir;
    if (strcmp(config->state_dir ?: "", old->state_dir ?: "") != 0) {
        nd_saver_restart(saver);
        daemon->restart.life.override_store.is_outdated = true;
    }

    nd_config_free(old);
    daemon->config = config;
    nd_publisher_forget_clients(&daemon->publisher);
    return 0;
}

static int create_parts(struct nd_daemon *daemon)
{
    const struct nd_config *config = daemon->config;
    struct nd_secret secrets[3];
    nd_random_fill(secrets, sizeof(secrets));
    struct nd_resolver_io io = {
        .ctx = daemon,
        .reply = on_reply,
        .send = on_send,
        .notice = on_notice,
        .stored = on_stored,
    };

    daemon->recorder = (struct nd_recorder){
        .history = nd_history_new(&secrets[2]),
        .life = &daemon->restart.life,
    };
    int ret = daemon->recorder.history ? uv_loop_init(&daemon->loop) : -ENOMEM;
    if (ret == 0)
        ret = nd_cache_new(config->cache_bytes, &secrets[0], &daemon->cache);
    if (ret == 0)
        ret = nd_resolver_new(daemon->cache, &daemon->stats, &secrets[1], &io, &daemon->resolver);
    if (ret == 0)
        ret =
            nd_resolver_configure(daemon->resolver, config->zones, config->zone_count, nd_now_ms());
    if (ret == 0)
        ret = nd_upstream_new(&daemon->loop, on_result, daemon, &daemon->upstream);
    if (ret == 0)
        ret = nd_listen_new(&daemon->loop, &daemon->stats, on_query, daemon, &daemon->listener);
    if (ret == 0)
        lend_settings(daemon, config, ND_MOVE(daemon->reload.trust));
    else
        nd_log("cannot start: %s", strerror(-ret));
    return ret;
}

static void connect_parts(struct nd_daemon *d)
{
    d->publisher = (struct nd_publisher){
        .cache = d->cache,
        .resolver = d->resolver,
        .listener = d->listener,
        .stats = &d->stats,
        .on_hits = nd_observe_kernel_hits,
        .on_hits_lost = nd_observe_lost_hits,
        .ctx = &d->commands,
    };
    d->monitor = (struct nd_monitor){
        .stats = &d->stats,
        .cache = d->cache,
        .resolver = d->resolver,
        .listener = d->listener,
        .publisher = &d->publisher,
    };
    d->commands = (struct nd_commands){
        .loop = &d->loop,
        .config = &d->config,
        .cache = d->cache,
        .resolver = d->resolver,
        .monitor = &d->monitor,
        .reload = &d->reload,
        .restart = &d->restart,
        .recorder = &d->recorder,
    };
    d->restart = (struct nd_restart){
        .loop = &d->loop,
        .config = &d->config,
        .listener = d->listener,
        .sockets = &d->sockets,
        .publisher = &d->publisher,
        .reload = &d->reload,
        .web = &d->web,
        .recorder = &d->recorder,
        .commands = nd_command_table,
        .commands_ctx = &d->commands,
    };
    nd_list_init(&d->commands.tops);
    nd_list_init(&d->commands.traces);
    nd_web_init(&d->web, &d->loop, &d->monitor, &d->sockets);
}

static void start_handles(struct nd_daemon *daemon)
{
    uv_loop_t *loop = &daemon->loop;
    loop->data = daemon;
    uv_update_time(loop);
    uv_timer_init(loop, &daemon->alarm);
    uv_idle_init(loop, &daemon->busy);
    uv_timer_init(loop, &daemon->heartbeat);
    uv_timer_start(&daemon->heartbeat, on_heartbeat, ND_HEARTBEAT_MS, ND_HEARTBEAT_MS);
    uv_prepare_init(loop, &daemon->before_sleep);
    uv_prepare_start(&daemon->before_sleep, before_sleep);
    daemon->alarm_ms = ND_NEVER;

    static const int signals[ND_LEN(daemon->signals)] = { SIGHUP, SIGINT, SIGTERM };
    for (size_t i = 0; i < ND_LEN(signals); i++) {
        uv_signal_init(loop, &daemon->signals[i]);
        uv_signal_start(&daemon->signals[i], on_signal, signals[i]);
    }
}

int nd_daemon_start(struct nd_daemon *daemon)
{
    int ret = create_parts(daemon);
    if (ret < 0)
        return ret;
    connect_parts(daemon);
    start_handles(daemon);

    if (daemon->config->kernel_cache)
        nd_publisher_load(&daemon->publisher);
#ifdef __GLIBC__
    malloc_trim(0); /* libbpf has read, and freed, megabytes of the kernel's type information */
#endif
    nd_reload_start(&daemon->reload, &daemon->loop, &daemon->stats, &daemon->config, apply, daemon);
    nd_monitor_start(&daemon->monitor);
    nd_pod_watch_start(&daemon->pod_watch, &daemon->loop, &daemon->commands.pods,
                       &daemon->publisher);
    struct nd_life_context cx = {
        .resolver = daemon->resolver,
        .cache = daemon->cache,
        .stats = &daemon->stats,
        .now_ms = nd_now_ms(),
    };
    nd_restart_start(&daemon->restart, cx);
    return 0;
}

void nd_daemon_deinit(struct nd_daemon *daemon)
{
    uv_close((uv_handle_t *)&daemon->before_sleep, NULL);
    uv_close((uv_handle_t *)&daemon->heartbeat, NULL);
    uv_close((uv_handle_t *)&daemon->alarm, NULL);
    uv_close((uv_handle_t *)&daemon->busy, NULL);
    for (size_t i = 0; i < ND_LEN(daemon->signals); i++)
        uv_close((uv_handle_t *)&daemon->signals[i], NULL);

    nd_publisher_deinit(&daemon->publisher);
    nd_pod_watch_stop(&daemon->pod_watch);
    nd_web_deinit(&daemon->web);
    nd_monitor_deinit(&daemon->monitor);
    nd_reload_stop(&daemon->reload);
    nd_resolver_free(daemon->resolver);
    nd_restart_deinit(&daemon->restart);
    nd_listen_free(daemon->listener);
    nd_upstream_free(daemon->upstream);
    nd_sockets_prune(&daemon->sockets, NULL);
    uv_run(&daemon->loop, UV_RUN_DEFAULT);
    uv_loop_close(&daemon->loop);
    nd_recorder_deinit(&daemon->recorder);
    nd_history_free(daemon->recorder.history);
    nd_query_log_stop();
}
