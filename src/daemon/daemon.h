/* neardnsd: its parts, connected on one loop. No part knows this struct; each has the pointers that
 * it needs. */
#pragma once

#include "daemon/commands/commands.h"
#include "daemon/pod_watch.h"
#include "upstream/upstream.h"

/* All zeroes, apart from the settings, until nd_daemon_start. */
struct nd_daemon {
    struct nd_config *config;
    struct nd_reload reload;

    uv_loop_t loop;
    struct nd_stats stats;
    struct nd_cache *cache;
    struct nd_resolver *resolver;
    struct nd_listen *listener;
    struct nd_upstream *upstream;

    struct nd_sockets sockets;
    struct nd_publisher publisher;
    struct nd_monitor monitor;
    struct nd_recorder recorder;
    struct nd_web web;
    struct nd_restart restart;
    struct nd_pod_watch pod_watch;
    struct nd_commands commands;

    /* These run the resolver and the life, which have no timers of their own. */
    uv_prepare_t before_sleep;
    uv_timer_t heartbeat, alarm;
    uv_idle_t busy;
    uint64_t alarm_ms;

    uv_signal_t signals[3];
};

/* Returns 0, or a negative errno once logged. After success, run the loop until it stops. */
int nd_daemon_start(struct nd_daemon *daemon);

/* Frees all but the cache and the settings. Freeing a large cache takes long, and in a restart
 * queries wait meanwhile. */
void nd_daemon_deinit(struct nd_daemon *daemon);
