/* Creates the parts of neardnsd and connects them on one event loop. No part sees struct nd_daemon;
 * each part is given only the pointers that it needs. */
#pragma once

#include "daemon/commands/commands.h"
#include "daemon/pod_watch.h"
#include "upstream/upstream.h"

/* Before nd_daemon_start, everything is zero except what nd_reload_load has filled in. */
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

    /* These handles drive the resolver and the life cycle, which have no timers of their own. */
    uv_prepare_t before_sleep;
    uv_timer_t heartbeat, alarm;
    uv_idle_t busy;
    uint64_t alarm_ms;

    uv_signal_t signals[3];
};

/* Returns 0, or logs the failure and returns a negative errno. After success, run the loop until it
 * stops. */
int nd_daemon_start(struct nd_daemon *daemon);

/* Frees everything except the cache and the settings. Freeing a large cache is slow, and during a
 * restart queries would wait for it. */
void nd_daemon_deinit(struct nd_daemon *daemon);
